"""What the keeper makes of a rotor's samples."""

import pytest

from hil.devices.bench.driver import Sample
from hil.devices.bench.supervision import Model, Supervisor
from hil.devices.interlock import Stopped
from hil.devices.operator import Operator
from hil.spec.bench import Bench

PERIOD = 0.002


class Watched:
    def __init__(self, channel="speed"):
        settings, self._channel, self.time = Bench(driver="serial", address="x", vehicle="x500"), channel, 100.0
        self.supervisor = Supervisor(Operator().arm("", True), settings, Model(1000, 0.02, 1e-5), {channel: self.time})

    def run(self, throttle, value, duration, noise=1e-3):
        self.supervisor.command(throttle)
        admitted = []
        for number in range(round(duration / PERIOD)):
            self.time += PERIOD
            admitted.append(self.supervisor.admit(Sample(self.time, {self._channel: value + noise * (number % 2)})))
        return [sample.values.get(self._channel) for sample in admitted]


@pytest.mark.parametrize(("channel", "rest", "half"), [("speed", 0, 500), ("thrust", 3.0, 0.5)])
def test_a_stall_latches_and_what_came_just_before_is_suspect(channel, rest, half):
    rotor = Watched(channel)
    rotor.run(0.0, rest, 0.1)
    rotor.run(0.5, rest, 1.0)  # a slow start is no stall
    rotor.run(0.5, half, 1.0)
    stalled_at = rotor.time
    with pytest.raises(Stopped, match="stalled at 50%"):
        rotor.run(0.5, rest, 0.25)
    assert stalled_at - 0.3 < rotor.supervisor.suspect_since < stalled_at
    with pytest.raises(Stopped, match="stalled"):
        rotor.supervisor.command(0.0)


def test_a_motor_that_never_turns_is_not_left_under_power():
    with pytest.raises(Stopped, match="did not start"):
        Watched().run(0.2, 0, 1.6, noise=0)


def test_a_coarse_reading_may_repeat_but_not_while_the_throttle_changes():
    rotor = Watched()
    rotor.run(0.5, 500, 2.0, noise=0)
    with pytest.raises(Stopped, match="sensor is stuck"):
        rotor.run(0.6, 500, 0.25, noise=0)
    assert rotor.supervisor.suspect_since < rotor.time - 2


def test_a_lone_false_speed_is_dropped_and_a_lasting_one_stops_the_motor():
    rotor = Watched()
    rotor.run(0.5, 500, 0.1)
    for false in (0, 8388607):
        assert rotor.run(0.5, false, PERIOD) + rotor.run(0.5, 500, PERIOD) == [None, 500]
    with pytest.raises(Stopped, match="speed was 2000 rad/s, and its limit is 1150 rad/s"):
        rotor.run(0.5, 2000, 2 * PERIOD)


def test_silence_and_nan_stop_the_motor():
    rotor = Watched()
    rotor.supervisor.check_ages(rotor.time + 0.19)
    with pytest.raises(Stopped, match="the age of the last speed"):
        rotor.supervisor.check_ages(rotor.time + 0.21)
    with pytest.raises(Stopped, match="speed was nan"):
        Watched().run(0.5, float("nan"), PERIOD)
    with pytest.raises(Stopped, match="throttle was nan"):
        Watched().supervisor.command(float("nan"))
