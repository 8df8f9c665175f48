from helpers import HOVER

# A PD on position, whose stiffness is in a file of weights beside it.
POLICY = """
    from pathlib import Path

    import numpy as np

    class Policy:
        manifest = {
            "vehicles": "x500",
            "rate": 100,
            "inputs": [{"signal": "position_error"}],
            "outputs": [{"command": "velocity"}],
        }

        def __init__(self):
            self.gain = np.load(Path(__file__).with_name("gain.npy"))

        def __call__(self, error):
            return -self.gain * error
"""
STEP = {**HOVER, "initial": {"offset": [0.3, 0, 0]}, "expect": {"position_rms": {"max": "30 cm"}}}
