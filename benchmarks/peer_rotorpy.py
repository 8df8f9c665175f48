"""Prints RotorPy's seconds for one quad. The argument is how many times a second it calls its integrator."""

import sys

import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.trajectories.hover_traj import HoverTraj
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor

from benchmarks.timing import CONTROL_RATE, DURATION, fastest

_TARGET = np.array([0.0, 0.0, 1.5])


def fly(rate: int) -> None:
    """A bare loop: RotorPy's own adds sensors and logging, and is slower."""
    vehicle, controller, path = Multirotor(quad_params), SE3Control(quad_params), HoverTraj(x0=_TARGET)
    state = {**vehicle.initial_state, "x": _TARGET.copy()}
    for tick in range(DURATION * CONTROL_RATE):
        time = tick / CONTROL_RATE
        command = controller.update(time, state, path.update(time))
        for _ in range(rate // CONTROL_RATE):
            state = vehicle.step(state, command, 1 / rate)
    assert abs(state["x"] - _TARGET).max() < 0.3, "the quad did not hover"


if __name__ == "__main__":
    print(fastest(lambda: fly(int(sys.argv[1]))))
