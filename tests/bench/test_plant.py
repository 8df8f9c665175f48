"""The simulator with a rotor from outside, in lockstep."""

from collections import deque
from functools import partial

import numpy as np
import pytest

from helpers import fly, make_case
from hil.devices.bench.supervision import TO_NOTICE
from hil.physics.actuator import Moving, follow
from hil.run.bench.plant import SimulatorWithRotor
from hil.run.clock import Clock
from hil.spec.airframe import airframe_of

TICK = 0.001
STEP = [{"at": 0, "position": [0, 0, 1.5]}, {"at": 0.1, "position": [0.3, 0.2, 1.6], "yaw": "30 deg"}]


def with_outside_rotor(case, delay, start):
    motor, state = airframe_of(case.vehicle, (), TICK).motor, Moving(start, 0.0)
    on_the_way = deque([start] * round(delay / TICK))

    def exchange(wanted):
        nonlocal state
        on_the_way.append(wanted)
        state, _ = follow(motor, state, on_the_way.popleft(), TICK)
        return state.value

    simulator = partial(SimulatorWithRotor, rotor=1, own_delay=case.vehicle.delay, exchange=exchange)
    return fly(case, clock=Clock(TICK), simulator=simulator)


@pytest.mark.parametrize("vehicle", ["x500", "omav"])
def test_a_rotor_that_is_just_like_the_model_changes_nothing_and_a_later_one_does(vehicle):
    """So its delay counts once, the scenario's latency still counts, and the body feels it accelerate."""
    case = make_case(vehicle=vehicle, duration=0.6, setpoint=STEP, latency="7 ms")
    plain = fly(case, clock=Clock(TICK))
    start = float(plain.channels["rotor_speed"][1][1, 0, 0])
    same, later = (
        np.abs(with_outside_rotor(case, delay, start).channels["rates"][1] - plain.channels["rates"][1]).max()
        for delay in (0.01, 0.02)
    )
    assert same < 1e-3
    assert later > 0.02


def test_a_stall_that_crashes_the_vehicle_is_watched_for_long_enough_to_be_noticed():
    commands = []

    def stalled(wanted):
        commands.append(wanted)
        return 0.0

    simulator = partial(SimulatorWithRotor, rotor=0, own_delay=0.01, exchange=stalled)
    flight = fly(make_case(bounds={"tilt": "3 deg"}), clock=Clock(TICK), simulator=simulator)
    assert flight.crashed[0] and flight.end_time[0] < TO_NOTICE < len(commands) * TICK < 0.5
    assert len(set(commands[-250:])) == 1
