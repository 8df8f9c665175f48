"""The Vicon stream: against Vicon's own client, against bytes written from the format, and gone wrong."""

import json
import math
import random
import struct
import subprocess
import sys
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from hil.devices.vicon import stream
from hil.devices.vicon.clients import OwnClient, SdkClient
from hil.devices.vicon.stream import Frame, Pose
from hil.devices.vicon.tracker import Tracker
from hil.link.ports import LinkError
from hil.maths.rotation import LEVEL, Quat, from_euler
from hil.maths.vector import Vec3
from room.rooms import start

# In a process of its own, because it cannot be interrupted.
VICONS_CLIENT = """
import json, sys, motioncapture
client, seen = motioncapture.connect("vicon", {"hostname": sys.argv[1]}), []
while len(seen) < 100:
    client.waitForNextFrame()
    for name, body in client.rigidBodies.items():
        seen.append([name, *map(float, body.position), *(getattr(body.rotation, part) for part in "wxyz")])
print(json.dumps(seen))
"""


def test_vicons_own_client_reads_the_same_poses_from_the_emulator_as_ours(desk):
    pytest.importorskip("motioncapture", reason="it holds Vicon's SDK client")
    _, (address,) = start(desk, "emulate", "vicon", "--port=0", "--subject=my quad")
    with closing(OwnClient(address)) as client:
        ours = []
        while not ours or ours[-1].attitude.euler().y < 0.05:  # until it leans into its figure of eight
            ours += [frame.poses["my quad"] for frame in client.read(1.0)]
        with subprocess.Popen([sys.executable, "-c", VICONS_CLIENT, address], stdout=subprocess.PIPE) as sdk:
            deadline = time.monotonic() + 120
            while sdk.poll() is None and time.monotonic() < deadline:
                ours += [frame.poses["my quad"] for frame in client.read(0.1)]
            sdk.kill()
            theirs = json.loads(sdk.stdout.read().splitlines()[-1])
        ours += [frame.poses["my quad"] for frame in client.read(0.1)]
    assert len({tuple(row) for row in theirs}) > 50
    for name, *position, w, x, y, z in theirs:
        nearest = min(ours, key=lambda pose: math.dist(pose.position_world, position))
        assert name == "my quad"
        assert position == pytest.approx(nearest.position_world, abs=1e-6)
        assert Quat(w, x, y, z).shortest() == pytest.approx(nearest.attitude.shortest(), abs=1e-6)


def text(name):
    return struct.pack("<I", len(name)) + name


def segment(parent, number):
    return struct.pack("<II6f", parent, number, *[0] * 6) + text(b"s")


SUBJECT = 2, struct.pack("<I", 7) + text(b"quad") + struct.pack("<I", 2) + segment(4, 3) + segment(0, 4) + bytes(8)
QUARTER_TURN = 0, -1, 0, 1, 0, 0, 0, 0, 1
POSED = 9, struct.pack("<III12dI12d", 7, 2, 3, *[0] * 12, 4, 1000, 2000, 300, *QUARTER_TURN)
LATENCY = 26, struct.pack("<I", 2) + text(b"a") + struct.pack("<d", 0.002) + text(b"b") + struct.pack("<d", 0.003)


def numbered(number):
    return 5, struct.pack("<I", number) + b"later versions add fields"


def unchanged(*kinds):
    return 100004, struct.pack(f"<II{len(kinds)}I", 0, len(kinds), *kinds)


def frames_of(*packets, piece=7):
    data, cutter, reader = b"".join(stream.packet(*objects) for objects in packets), stream.Packets(), stream.Reader()
    pieces = (data[at : at + piece] for at in range(0, len(data), piece))
    return [frame for part in pieces for objects in cutter.feed(part) if (frame := reader.frame(objects))]


def test_the_check_vector_and_what_is_carried_over():
    first, carried, occluded, kept, gone = frames_of(
        [SUBJECT, (999, b"unknown"), numbered(41), LATENCY, POSED],
        [numbered(42), unchanged(9)],
        [numbered(43)],
        [(1, bytes(8)), unchanged(2), numbered(44), POSED],
        [(1, bytes(8)), numbered(45), POSED],
    )
    assert (first.number, first.latency, first.emulated) == (42, 0.005, False)
    assert [*first.poses["quad"][0], *first.poses["quad"][1]] == pytest.approx(
        [1, 2, 0.3, 0.70711, 0, 0, 0.70711], abs=1e-5
    )
    assert carried.poses == kept.poses == first.poses
    assert (occluded.poses, gone.poses) == ({"quad": None}, {})


def test_a_room_with_y_up_is_turned_to_z_up():
    about_y = 0, 0, 1, 0, 1, 0, -1, 0, 0
    posed = 9, struct.pack("<III12d", 7, 1, 4, 1000, 300, -2000, *about_y)
    (frame,) = frames_of([SUBJECT, (37, struct.pack("<I", 1)), numbered(0), posed])
    assert frame.poses["quad"].position_world == pytest.approx((1, 2, 0.3))
    assert frame.poses["quad"].attitude.euler() == pytest.approx((0, 0, math.pi / 2), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_any_attitude_survives_and_damage_gives_a_link_error_or_a_rotation(seed):
    draw = random.Random(seed)
    for _ in range(300):
        pose = Pose(
            Vec3(1.0, 2.0, 3.0), Quat(*(draw.gauss(0, 1) * (draw.random() < 0.8) + 1e-6 for _ in range(4))).unit()
        )
        data = stream.packet(*stream.static_objects(100, ["q"]), *stream.frame_objects(Frame(1, 0.01, {"q": pose})))
        (objects,) = stream.Packets().feed(data)
        assert abs(
            sum(a * b for a, b in zip(stream.Reader().frame(objects).poses["q"][1], pose[1], strict=True))
        ) == pytest.approx(1)
        at = draw.randrange(len(data))
        try:
            frames = [
                stream.Reader().frame(objects)
                for objects in stream.Packets().feed(data[:at] + draw.randbytes(4) + data[at + 4 :])
            ]
        except LinkError:
            continue
        for seen in (seen for frame in frames if frame for seen in frame.poses.values() if seen):
            assert math.hypot(*seen.attitude) == pytest.approx(1)
            assert math.isfinite(sum(seen.position_world))


def test_any_objects_give_a_frame_or_a_link_error():
    draw, reader, frames = random.Random(1), stream.Reader(), 0
    words = [struct.pack("<I", word) for word in (0, 0, 1, 1, 2, 5, 9, 2**31, 2**32 - 1)]
    for _ in range(3000):
        objects = [
            (kind, b"".join(draw.choices(words, k=draw.randrange(60)))) for kind in draw.choices(stream.USED, k=2)
        ]
        with suppress(LinkError):
            frames += bool(reader.frame(objects))
    assert frames > 100


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"HTTP/1.1 400 Bad", "not a Vicon DataStream"),
        (struct.pack("<II", 0x1A2B0001, 2**31), "2,147,483,648 bytes"),
        (stream.packet(*[(0, b"")] * 10_001), "over 10,000 objects"),
        (struct.pack("<5I", 0x1A2B0001, 12, 999, 5, 0), "cut short"),
    ],
    ids=["another protocol", "huge", "crowded", "an object that outlasts its packet"],
)
def test_a_packet_that_cannot_be_right_is_refused_at_once(data, reason):
    with pytest.raises(LinkError, match=reason):
        list(stream.Packets().feed(data))


@pytest.mark.parametrize("address", ["", "vicon..pc", "tcp://127.0.0.1:801", "127.0.0.1:65536", "127.0.0.1:"])
def test_a_mistyped_address_is_refused(address):
    with pytest.raises(LinkError, match="write HOST or HOST:PORT"):
        OwnClient(address)


def test_the_tracker_passes_only_poses_that_can_be_true():
    tracker, here = Tracker("quad", Vec3(0.0, 0.0, 0.5)), Vec3(0.0, 0.0, 1.5)

    def see(number, x=0.0, yaw=0.0, pose=True, latency=0.0):
        seen = Pose(here._replace(x=x), from_euler(0.0, 0.0, yaw)) if pose else None
        return "good" if tracker.accept(Frame(number, latency, {"quad": seen}), number / 100) else tracker.complaint

    assert (see(1), tracker.latest.pose.position_world.z) == ("good", 1.0)
    assert "frozen" in see(2)
    assert "frozen" in see(2, x=0.001)
    assert "occluded" in see(3, pose=False)
    assert "flipped by 180" in see(4, yaw=math.pi)
    assert "jumped" in see(5, x=1000.0)
    assert "latency" in see(6, x=0.002, latency=math.nan)
    assert "flipped" in see(500, x=0.003, yaw=math.pi)  # however long it lasts
    assert (see(501, x=0.5, yaw=0.5), tracker.speed) == ("good", pytest.approx(0.1))


def test_an_unknown_subject_lists_those_that_exist():
    with pytest.raises(LinkError, match=r"no subject 'quad'. Those that exist: 'Quad 1', 'wand'"):
        Tracker("quad").accept(Frame(1, 0.0, {"Quad 1": Pose(Vec3(0, 0, 0), LEVEL), "wand": None}), 0.0)


def test_the_sdk_backend_says_where_to_get_the_sdk():
    with pytest.raises(LinkError, match=r"not on PyPI.*installer"):
        SdkClient("127.0.0.1:1")


def test_the_sdk_backend_converts_units_and_order_and_does_not_repeat_a_silent_servers_pose(monkeypatch):
    """Against a stand-in for the SDK's documented calls. The real one cannot be installed here."""

    class Failure(Exception):
        message = "NotConnected"

    class Client:
        AxisMapping, StreamMode = SimpleNamespace(EForward=1, ELeft=2, EUp=3), SimpleNamespace(EServerPush=4)
        answers = iter([True, False, True, True])
        number = 0

        def __getattr__(self, name):
            results = {"GetSubjectNames": ["quad"], "GetLatencyTotal": 0.004, "GetFrameNumber": self.number}
            results["GetLatencySamples"] = {stream.EMULATOR if self.number == 3 else "Network": 0.004}
            results["GetSegmentGlobalTranslation"] = (
                (math.nan if self.number == 4 else 1000, 2000, 300),
                self.number == 3,
            )
            results["GetSegmentGlobalRotationQuaternion"] = (0, 0, 0.6, 0.8), self.number == 3
            return lambda *arguments: results.get(name)

        def GetFrame(self):
            self.number += 1
            if (answer := next(self.answers, None)) is None:
                while len(frames) < 3:
                    time.sleep(0.01)
                raise Failure
            return answer

    frames = []
    monkeypatch.setitem(
        sys.modules, "vicon_dssdk.ViconDataStream", SimpleNamespace(Client=Client, DataStreamException=Failure)
    )
    with closing(SdkClient("127.0.0.1")) as client, pytest.raises(LinkError, match="NotConnected"):
        while True:
            frames += client.read(1.0)
    assert frames == [
        Frame(1, 0.004, {"quad": Pose(Vec3(1, 2, 0.3), Quat(0.8, 0, 0, 0.6))}),
        Frame(3, 0.004, {"quad": None}, emulated=True),
        Frame(4, 0.004, {"quad": None}),
    ]


@pytest.mark.parametrize(("x", "yaw"), [(0.5, 0.0), (0.0, math.pi / 2)])
def test_a_false_pose_that_stays_never_becomes_true(x, yaw):
    tracker = Tracker("quad")

    def see(number, x, yaw):
        pose = Pose(Vec3(x + 1e-5 * number, 0.0, 1.0), from_euler(0.0, 0.0, yaw))
        return bool(tracker.accept(Frame(number, 0.0, {"quad": pose}), number / 100))

    assert see(1, 0.0, 0.0)
    assert not any(see(number, x, yaw) for number in range(2, 300))
    assert see(300, 0.02, 0.05)
