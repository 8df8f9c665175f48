"""Prints crazyflow's seconds for the batch, on as many JAX devices and with the integrator given."""

import os
import sys

from benchmarks.timing import CONTROL_RATE, PHYSICS_RATE, QUADS, STEPS, fastest


def main(devices: str, integrator: str) -> None:
    os.environ["JAX_NUM_CPU_DEVICES"] = devices
    # crazyflow has to be imported before SciPy, and JAX after the line above.
    from crazyflow.sim import Sim
    from crazyflow.sim.sharding import world_mesh

    # isort: split
    import jax
    import numpy as np

    sim = Sim(
        n_worlds=QUADS,
        dynamics="first_principles",
        control="state",
        integrator=integrator,
        freq=PHYSICS_RATE,
        **{f"{loop}_freq": CONTROL_RATE for loop in ("state", "attitude", "body_rate", "force_torque")},
        mesh=world_mesh(jax.devices()) if int(devices) > 1 else None,
    )
    setpoint = np.zeros((QUADS, 1, 16), np.float32)
    setpoint[..., 2], setpoint[..., 12] = 1.5, 1.0  # the height, and the quaternion's w
    sim.state_control(setpoint)

    def fly() -> None:
        sim.step(STEPS)
        jax.block_until_ready(sim.data)

    seconds = fastest(fly)
    assert abs(np.asarray(sim.data.states.pos) - setpoint[..., :3]).max() < 0.3, "the quads did not hover"
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
