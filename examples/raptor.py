"""RAPTOR, a published recurrent policy for any quadrotor (`pip install foundation-policy`).

    pytest scenarios/any --policy=examples/raptor.py:Raptor --vehicle=crazyflie

Its manifest is raptor.yaml, beside this file.
"""

import foundation_policy


class Raptor:
    """hil builds a new one for each batch of flights, so the memory starts clear."""

    def __init__(self):
        self.network = foundation_policy.Raptor()
        self.network.reset()

    def __call__(self, observations):
        return self.network.evaluate_step(observations)
