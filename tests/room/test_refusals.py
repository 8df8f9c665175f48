"""What keeps a vehicle on the floor."""

import socket
from contextlib import closing

import pytest

from abreast import Desk, listening
from helpers import make_case
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.station import Unfit
from hil.spec.errors import InputError, RigError
from room.rooms import LOW, by_hand, project, trouble


@pytest.fixture(scope="module")
def backwards(tmp_path_factory):
    """A room that sees its vehicle flipped, which is the last thing that is checked."""
    with closing(Desk(tmp_path_factory.mktemp("room"))) as desk:
        emulator, addresses = by_hand(desk, "--fault=flip")
        assert listening(emulator) == {"127.0.0.1"}
        yield addresses
        emulator.kill()
        assert "the motors start" not in emulator.stdout.read()


@pytest.mark.parametrize(
    ("room", "cause"),
    [
        ({}, "matched backwards"),
        ({"origin": [0, 0, -0.5]}, "the rig's 'origin'"),
        ({"limits": {"current": "20 A"}}, "does not report it"),
        ({"subject": "quad"}, "no subject 'quad'. Those that exist: 'x500'"),
    ],
)
def test_what_is_wrong_on_the_floor_stops_it_before_take_off(backwards, tmp_path, room, cause):
    with Harness(Options(str(project(tmp_path, **backwards, **room))), workers=1) as harness:
        match = harness.match(make_case(**LOW))
        with pytest.raises(RigError, match=cause):
            harness.fly(match, "policy", range(1))


def test_a_dead_address_is_the_rigs_error_and_no_flight(backwards, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        rig = project(tmp_path, rig=backwards["rig"], address=f"127.0.0.1:{closed.getsockname()[1]}")
        with Harness(Options(str(rig)), workers=1) as harness:
            result = harness.grade(harness.match(make_case(**LOW)))
    assert ("cannot reach Vicon" in trouble(result), result["wire"]) == (True, [])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"wind": {"speed": 1}}, "no wind"),
        ({"fan": {"position": [0, 2, 1], "direction": [0, -1, 0], "speed": 3}}, "no fan"),
        ({"events": [{"at": 1, "attach": {"mass": 0.1}}]}, "timed 'attach'"),
        ({"latency": "5 ms"}, "latency"),
        ({"actual": {"mass": 2.2}}, "cannot be changed"),
        ({"initial": {"roll": "10 deg"}}, "starts from a hover"),
        ({"setpoint": [{"position": [0.9, 0, 1]}]}, "bounds in x"),
        ({"vary": {"setpoint.0.position.z": {"uniform": [1, 2]}}}, "bounds in z"),
        ({"expect": {"energy": {"max": 1}}}, "does not measure energy"),
        ({"vehicle": "omav"}, "in the room is x500"),
    ],
)
def test_what_a_room_cannot_do_is_deselected_with_the_reason(tmp_path, changes, reason):
    project(tmp_path)
    with (
        Harness(Options(str(tmp_path / "rigs/room.yaml")), flying=False) as harness,
        pytest.raises(Unfit, match=reason),
    ):
        harness.match(make_case(**changes))


@pytest.mark.parametrize(
    ("room", "message"),
    [
        ({"bounds": {"low": [-2000, -2000, 0], "high": [2000, 2000, 2500]}}, "add 'mm'"),
        ({"scenarios": ["any/hovr"]}, "Did you mean 'hover'"),
        ({"address": "127.0.0.1"}, "takes the 'port'"),
    ],
)
def test_a_bad_room_is_refused(tmp_path, room, message):
    project(tmp_path, **room)
    with pytest.raises(InputError, match=message):
        Harness(Options(str(tmp_path / "rigs/room.yaml")), flying=False)
