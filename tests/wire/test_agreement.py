"""A trial over the wire is the same trial as in the batch, and a computer that differs is caught."""

from contextlib import closing

import numpy as np
import pytest

from helpers import make_case, make_match
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.plain import plain
from hil.maths.scalar import exp, sqrt, where
from hil.run.batch import simulate
from hil.run.computers import LocalComputer, computer_command
from hil.run.wire import WirePilot
from hil.spec.rig import Computer, Rig

MOVE = [{"at": 0, "position": [0, 0, 2]}, {"at": 0.2, "over": 1.5, "position": [0.5, -0.3, 2.2], "yaw": "20 deg"}]
CASES = {
    "omav": {"vehicle": "omav", "setpoint": [MOVE[0], {**MOVE[1], "roll": "30 deg"}]},
    "sprayer": {"vehicle": "sprayer", "setpoint": MOVE, "tank": {"fill": "80 %", "drain": "1 L/s"}},
    "handover": {"setpoint": MOVE, "events": [{"at": 0.8, "engage": "baseline"}], "wind": {"speed": 3}},
}


def gap(one, other, name):
    return np.abs(one.channels[name].values - other.channels[name].values).max()


@pytest.mark.parametrize(
    ("name", "port", "transport"),
    [("omav", "pty", "pseudo-terminal"), ("sprayer", "tcp", "loopback TCP"), ("handover", "pty", "pseudo-terminal")],
)
def test_the_wire_flies_the_trial_of_the_batch(name, port, transport):
    match, rig = make_match(make_case(**CASES[name]), "indi", "pid"), Rig(name="rig", computer=Computer(port=port))
    trials = match.case.trials(1, range(3, 4))
    with closing(LocalComputer(rig, computer_command(rig, match, "indi"))) as computer:
        first, second = (simulate(match, "policy", trials, WirePilot(computer, match, trials)) for _ in range(2))
    batch = simulate(match, "policy", match.case.trials(1, range(5)))

    assert computer.port.kind == transport
    assert not first.crashed.any()
    assert gap(first, batch.trial(3), "position") < 1e-4
    assert gap(first, batch.trial(3), "attitude") < 1e-4
    assert gap(first, batch.trial(2), "position") > 1e-3  # so the limit can tell trials apart
    assert gap(first, second, "rotor_speed_command") == 0  # arming forgets the flight before


def test_the_handover_matters_to_the_flight():
    handed, kept = (make_match(make_case(**CASES["handover"]), "indi", second) for second in ("pid", "indi"))
    flights = [simulate(match, "policy", match.case.trials(1, range(1))) for match in (handed, kept)]
    assert gap(*flights, "position") > 1e-3


@pytest.mark.parametrize(("on_computer", "verdict"), [(0.77, "pass"), (0.7702, "fail")])
def test_other_weights_on_the_computer_fail_the_replay(harness, throttle_policy, on_computer, verdict):
    rig = harness(throttle_policy("tested"), computer={"policy": throttle_policy("flashed", on_computer)})
    result = rig.grade(rig.match(make_case(duration=0.3)))
    assert result["verdict"] == verdict
    assert {check["kind"] for check in result["checks"] if check["verdict"] != "pass"} <= {"replay"}
    assert result["wire"][0]["replay_error"] == pytest.approx(on_computer - 0.77, abs=1e-6)


@pytest.mark.parametrize("value", [0.0, -1.0, 1000.0])
def test_the_computer_does_not_raise_where_the_batch_carries_on(value):
    def guarded(x):
        return ((where(x > 0.0, 1.0 / x + sqrt(x), 5.0), where(x < 10.0, exp(x), 6.0)),)

    results = []
    for backend in (plain, Native):
        result = Block((0.0, 0.0), 1)
        backend(guarded, [Block(value, 1)], [result])()
        results.append(result.read_table()[:, 0].tolist())
    assert results[0] == pytest.approx(results[1], rel=1e-6)
