"""What the harness makes of the cameras and of the flight computer, on a clock that the test turns."""

import sys
from contextlib import closing
from time import monotonic
from types import SimpleNamespace

import pytest
from pymavlink.dialects.v20 import common as mavlink

from helpers import make_case, make_match
from hil.devices.interlock import Stopped
from hil.devices.operator import Operator
from hil.devices.vicon.clients import OwnClient
from hil.devices.vicon.stream import Frame, Pose
from hil.devices.vicon.tracker import Sighting, Tracker
from hil.emulators.vicon import Fault, ViconServer
from hil.kernel.block import Block
from hil.link import protocol
from hil.link.framing import COMPUTER, Framer
from hil.maths.rotation import LEVEL
from hil.maths.vector import Vec3
from hil.run.computers import Connection
from hil.run.loop import schedule, table
from hil.run.room import cameras, guard, relay, sortie, stand_in
from hil.spec.airframe import command_range
from hil.spec.errors import RigError
from hil.spec.rig import Rig
from hil.spec.room import Vicon
from room.rooms import ROOM

TICK = 0.01


@pytest.fixture
def clock(monkeypatch):
    turned = SimpleNamespace(now=100.0, monotonic=lambda: turned.now)
    for module in (cameras, guard, relay, sortie):
        monkeypatch.setattr(module, "time", turned)
    return turned


def pose_at(time, height=1.5):
    return Pose(Vec3(1e-4 * (time - 100), 0.0, height), LEVEL)


class Watch:
    """A relay and its guard, between cameras and a computer that say what they are told to."""

    def __init__(self, clock, **limits):
        self._clock, self._frames, self._said, self.forwarded = clock, [], [], []
        port = SimpleNamespace(read=lambda wait: self._said.pop() if self._said else b"", offer=self.forwarded.append)
        computer, self.room = Connection(port, 1.0), Vicon(**ROOM, limits=limits)
        stream = SimpleNamespace(read=lambda wait: self._frames.pop() if self._frames else [])
        self.relay = relay.Relay(stream, Tracker("quad"), computer)
        self.interlock = guard.room_interlock(Operator().arm("", True), self.room)
        self._guard = guard.Guard(self.interlock, self.relay, make_case().vehicle)

    def step(self, duration, *messages, frames=None):
        self._clock.now += duration
        now = self._clock.now
        self._frames = [[Frame(round(now / TICK), 0.0, {"quad": pose_at(now)})] if frames is None else frames]
        self._said = [Framer(COMPUTER).pack([*messages, protocol.heartbeat(True, True)])]
        self.relay.listen(0.0)
        self.relay.hear()
        self._guard.check()


def served(fault, height=1.5):
    """What the client reads for each of 40 frames, of which the fault spares the first."""
    server = ViconServer("127.0.0.1", 0, "quad", 1 / TICK, [Fault.parse(f"{fault}@5ms")])
    with closing(server), closing(OwnClient(server.address)) as client:
        while True:  # until they have met
            server.publish(pose_at(100, height), 0.0, 0.0)
            if first := client.read(0.01):
                break
        yield first
        for number in range(1, 40):
            server.publish(pose_at(100 + number * TICK, height), 0.0, number * TICK)
            yield client.read(0.0 if fault == "silent" else 60.0)


@pytest.mark.parametrize(
    ("fault", "cause"), [("occlusion", "occluded"), ("frozen", "frozen"), ("silent", "silent"), ("flip", "flipped by")]
)
def test_a_lost_pose_is_not_forwarded_and_stops_the_flight_as_the_rigs_fault(clock, fault, cause):
    watch = Watch(clock)
    with pytest.raises(Stopped, match=f"{cause}.*the pose's age") as stop:
        for frames in served(fault):
            watch.step(TICK, frames=frames)
    assert (len(watch.forwarded), isinstance(stop.value, guard.Breach)) == (1, False)


def test_metres_for_millimetres_show_on_the_floor():
    vehicle = make_case().vehicle
    (*_, right), *_, (*_, wrong) = served("metres", vehicle.stance)
    guard.check_standing(right.poses["quad"], vehicle, Vicon(**ROOM), facing_x=True)
    with pytest.raises(RigError, match="metres for millimetres"):
        guard.check_standing(wrong.poses["quad"], vehicle, Vicon(**ROOM), facing_x=True)


def test_a_silent_imu_is_the_rigs_fault_before_the_vehicle_has_fallen(clock):
    watch = Watch(clock)
    for _ in range(5):  # armed, and waiting for its first setpoint
        watch.step(0.1)
    watch.step(0.1, protocol.outputs(0, [500.0] * 4))
    watch.step(0.1)
    with pytest.raises(Stopped, match="IMU has fallen silent") as stop:
        watch.step(0.1)
    assert not isinstance(stop.value, guard.Breach)


def test_a_lapse_of_the_link_casts_doubt_on_a_failure_unless_the_policy_caused_it(clock):
    watch, match, command = Watch(clock), make_match(make_case()), protocol.outputs(0, [500.0] * 4)
    pilot = sortie.Sortie(match, "policy", match.case.scenario, watch.room, watch.relay, watch.interlock)
    orders, doubts = table(pilot.plan(match.case.scenario).orders)[:, 0], []
    for time, duration, messages in [(1.0, 0.1, [command]), (1.15, 0.15, [command]), (1.45, 0.3, [])]:
        watch.step(duration, *messages)
        pilot.send(time, None, orders, "policy")
        pilot.poll()
        doubts.append(pilot.doubt and (pilot.doubt.time, pilot.doubt.passing))
    assert doubts == [None, None, (pytest.approx(1.15), False)]
    watch.step(0.1, *protocol.fault_report("no answer"), command)
    assert pilot.doubt is None


def test_a_current_that_is_limited_must_go_on_being_reported(clock):
    battery = mavlink.MAVLink_battery_status_message(0, 0, 0, 0, [0] * 10, 1000, -1, -1, -1)
    Watch(clock).step(3.0)
    watch = Watch(clock, current=20.0)
    watch.step(0.1, battery)
    watch.step(2.0)
    with pytest.raises(Stopped, match="the age of the current's last report"):
        watch.step(1.0)


def watched(clock, blind=(0, 0), each_tick=1, latency=0.0, **changes):
    """A flight of 2 s, in which no pose comes between the two times."""
    case = make_case(**changes)
    plan, command = schedule(case.scenario, 1 / TICK, (), True), Block(command_range(case.vehicle)[0], 1)
    plant = cameras.Cameras(plan, guard.room_interlock(Operator().arm("", True), Vicon(**ROOM)))
    plant.note(Sighting(clock.now - latency, pose_at(clock.now)))
    plant.sense()
    for time in plan.times[:-1]:
        plant.advance(command)
        for _ in range(each_tick):
            clock.now += TICK / each_tick
            if not blind[0] <= time < blind[1]:
                plant.note(Sighting(clock.now - latency, pose_at(clock.now)))
    return plant


@pytest.mark.parametrize(
    ("changes", "spoiled", "doubted"),
    [
        ({"latency": 0.08}, False, False),
        ({"blind": (0.5, 0.62)}, False, True),
        ({"blind": (1.76, 2)}, True, False),
        ({"blind": (1.6, 1.72), "settle": 1.5}, True, False),
    ],
    ids=["late poses", "a short gap", "a gap at the end", "a gap in a short window"],
)
def test_gaps_count_wherever_the_flight_is_graded(clock, changes, spoiled, doubted):
    assert tuple(map(bool, watched(clock, **changes).blindness())) == (spoiled, doubted)


def test_cameras_of_any_rate_are_recorded_to_the_end(clock):
    assert watched(clock, each_tick=20).recording()["position"][0, -1, 0] == pytest.approx(2e-4, rel=0.01)


TALKING = """
import time
print("it is on here and they are on there", "0 s: ready", sep="\\n", flush=True)
for number in range(1000):
    time.sleep(1e-4)
    print(number, flush=True)
print("end", flush=True)
input()
"""


def test_reading_what_the_emulator_says_loses_none_of_it(monkeypatch):
    monkeypatch.setattr(stand_in.process, "python_module", lambda name: [sys.executable, "-c", TALKING])
    rig = Rig(name="room", vicon=ROOM, start_timeout=30.0)
    with closing(stand_in.StandIn(rig, make_match(make_case()), "quad")) as emulator:
        deadline = monotonic() + 60
        while "emulator: end" not in (story := emulator.story()):
            assert monotonic() < deadline
    assert story[:-1] == [f"emulator: {number}" for number in range(1000)]
