"""Whole sweeps and flights, against emulators."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from abreast import Desk, abreast
from bench.stands import Emulator, rig_file
from helpers import command, latest_record, make_case, write
from hil.devices.bench.talk import Report
from hil.emulators.bench.rotor import EmulatedRotor
from hil.identify.rotor import fit_rotor
from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.run.bench import sweep
from hil.run.bench.in_the_loop import ThrottleCurve
from hil.run.harness import Harness
from hil.run.options import Options
from hil.spec.bench import Emulation, rotor_values
from hil.spec.errors import RigError

PATIENT = {"longest_stall": "10 s", "timing": dict.fromkeys(("round_trip", "inference_time", "jitter"), "10 s")}
PATIENT["timing"]["missed_deadlines"] = "100 %"


# Without real-time priority these measure the wait for the processor too. The first test needs no clock for them.
with ThreadPoolExecutor(1) as probe:
    UNTIMELY = [] if probe.submit(set_priority, HARNESS_PRIORITY).result() else ["lag", "lag_down", "delay"]


def verdicts(fit):
    return {check["name"]: check["verdict"] for check in fit["checks"]}


def assert_recovered(fit, hidden, names):
    for name in set(names) - set(UNTIMELY):
        slack = {"abs": 0.003} if name == "delay" else {"rel": 0.1 if "lag" in name else 0.02}
        assert fit["values"][name]["measured"] == pytest.approx(hidden[name], **slack), name


def test_a_sweep_gives_the_hidden_parameters_on_a_clock_that_nothing_delays(monkeypatch):
    clock, vehicle, reports = SimpleNamespace(now=0.0, monotonic=lambda: clock.now), make_case().vehicle, []
    monkeypatch.setattr("hil.emulators.bench.rotor.time", clock)
    rotor = EmulatedRotor(vehicle, Emulation(), None)
    for throttle, length in sweep.programme(vehicle.motor, 1.0, 500):
        rotor.command(throttle)
        clock.now += length
        reports.append(Report([(clock.now - length, throttle)], rotor.samples()))
    estimates = fit_rotor(sweep.log_of(sweep.table_of(reports))).estimates
    for name, hidden in rotor_values(rotor.vehicle).items():
        assert estimates[name].value == pytest.approx(
            hidden, rel=0.05 if name in ("lag", "lag_down", "delay") else 0.02
        )


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """One harness for the tests below, of which the last latches it."""
    folder = tmp_path_factory.mktemp("bench")
    (folder / "scenarios").mkdir()
    (folder / "scenarios/case.yaml").write_text(json.dumps(dict(make_case().written)))
    with closing(Desk(folder)) as desk:
        emulator = Emulator(desk, "--fault=spikes")
        rig = rig_file(folder, PATIENT, **emulator.bench, scenarios=["case"], unchecked=UNTIMELY)
        with Harness(Options(str(rig), "indi", "pid", trials=4), workers=1) as harness:
            yield harness, emulator, harness.station.check_rotor(folder), folder


def one_flight(harness, duration=0.5):
    match = harness.match(make_case(duration=duration))
    return harness.station.fly(match, "policy", match.case.trials(1, range(1)), None)


def test_the_hidden_parameters_are_recovered_through_a_spiking_load_cell(bench):
    _, emulator, fit, folder = bench
    assert json.loads(json.dumps(fit, allow_nan=False))["verdict"] == "pass"
    assert_recovered(fit, emulator.hidden, emulator.hidden)
    assert abs(emulator.hidden["C_T"] / fit["values"]["C_T"]["expected"] - 1) > 0.01
    assert fit["values"]["C_T"]["measured"] == pytest.approx(emulator.hidden["C_T"], rel=0.005)
    assert any("thrust: spike" in note for note in fit["notes"])
    assert [(folder / file).read_bytes()[1:4] for file in fit["files"]] == [b"PNG", b"ime"]


def test_the_batch_flies_with_the_rotor_that_was_measured(bench):
    harness, emulator, _, folder = bench
    case = make_case(duration=0.5, initial={"offset": [0.1, 0, 0]})
    result = harness.grade(harness.match(case))
    factors, delay = result["measured_rotor"], result["policy"]["added_delay"]
    assert result["verdict"] == "pass", result["checks"]
    assert UNTIMELY or factors["actual.motor.lag"] * 0.0125 == pytest.approx(emulator.hidden["lag"], rel=0.1)
    actual = {"propeller": {}, "motor": {}}
    for path, factor in factors.items():
        _, part, key = path.split(".")
        actual[part][key] = factor * getattr(getattr(case.vehicle, part), key)
    unwired = write(folder, "unwired.yaml", {"wire_trials": 0})
    with Harness(Options(str(unwired), "indi", "pid", trials=4), workers=1) as plain:
        same, nominal = (
            plain.grade(plain.match(make_case(duration=0.5, initial={"offset": [0.1, 0, 0]}, latency=delay, **changes)))
            for changes in ({"actual": actual}, {})
        )
    rms = [entry["metrics"]["position_rms"]["policy"] for entry in (result, same, nominal)]
    assert rms[0] == pytest.approx(rms[1], rel=1e-5)
    assert rms[0] != pytest.approx(rms[2], rel=1e-4)


def test_what_the_real_rotor_does_changes_the_flight(bench, monkeypatch):
    harness, emulator, *_ = bench
    healthy = one_flight(harness).flight
    # Nothing but the stand sees this throttle, so the simulator can learn of it only from the stand's answer.
    curve, since = ThrottleCurve.__call__, time.monotonic()
    monkeypatch.setattr(ThrottleCurve, "__call__", lambda self, speed: min(curve(self, speed), 0.65))
    starved = one_flight(harness).flight
    speeds, tilts = ([f.channels[name][1][..., 0] for f in (healthy, starved)] for name in ("rotor_speed", "attitude"))
    assert speeds[0][0, :10] == pytest.approx(speeds[0][0, 0], rel=0.02), "it must start at trim"
    assert np.median(speeds[1][0, 5:]) == pytest.approx(0.65 * emulator.hidden["max_speed"], rel=0.005)
    assert np.abs(tilts[1][1:3]).max() > 5 * np.abs(tilts[0][1:3]).max()
    emulator.first(lambda throttle: not throttle, emulator.first(bool, since)[0])


def test_a_pulled_cable_in_flight_is_the_rigs_fault_and_nothing_starts_again(bench, monkeypatch):
    harness, emulator, *_ = bench
    since = time.monotonic()

    def pull():
        while len({throttle for _, throttle, _ in emulator.commands(since)}) < 25:  # the spin-up has ten
            time.sleep(0.02)
        emulator.process.kill()

    threading.Thread(target=pull, daemon=True).start()
    result = harness.grade(harness.match(make_case(duration=3)))
    assert result["verdict"] == "rig_error"
    assert "CUT ITS POWER" in result["wire"][-1]["spoiled"]["cause"]
    with pytest.raises(RigError, match="closed or was unplugged"):
        one_flight(harness)


def test_a_slow_stand_is_refused_before_anything_turns(desk):
    emulator = Emulator(desk, "--rate=80Hz")
    rig = rig_file(desk.folder, **emulator.bench, scenarios=["any/hover"])
    with Harness(Options(str(rig)), workers=1) as harness:
        match = harness.casting.match(make_case(), harness.station)
        with pytest.raises(RigError, match=r"a speed every 1\d.* one every 6.25 ms"):
            harness.station.fly(match, "policy", match.case.trials(1, range(1)), None)
        findings = {finding.subject: finding.ok for finding in harness.station.examine(match)}
    assert (findings["stand"], findings["rotor in the loop"], findings["heartbeat"]) == (True, False, True)
    assert not emulator.commands()


def swept(desk, *options, **bench):
    """By a pytest of its own, while the tests above run."""
    emulator = Emulator(desk, *options)
    done = desk.run(command("pytest", f"--rig={rig_file(desk.folder, **emulator.bench, **bench)}"))
    return done.returncode, latest_record(desk.folder), emulator.hidden


@abreast
def test_a_propeller_10_percent_weak_fails_the_run_on_the_vendors_stubs(desk):
    status, record, hidden = swept(desk, "--driver=flight_stand", "--propeller=90%")
    (fit,) = record["fits"]
    assert (status, record["verdict"], verdicts(fit)["C_T"]) == (1, "fail", "fail")
    assert verdicts(fit)["max_speed" if UNTIMELY else "lag"] == "pass"
    assert record["rig"]["emulated"]
    assert_recovered(fit, hidden, hidden)


@abreast
def test_what_a_stand_cannot_measure_is_said_and_does_not_pass(desk):
    status, record, hidden = swept(desk, "--driver=px4", unchecked=["C_M"])
    (fit,) = record["fits"]
    assert (status, fit["verdict"], verdicts(fit)["C_T"]) == (1, "inconclusive", "inconclusive")
    assert (fit["values"]["C_T"]["measured"], fit["values"]["C_M"]["tolerance"]) == (None, None)
    assert "C_M" not in verdicts(fit) and "leaves unchecked: C_M" in fit["notes"][0]
    assert_recovered(fit, hidden, set(hidden) - {"C_T", "C_M"})


@abreast
def test_a_saturated_load_cell_is_the_rigs_fault_and_does_not_bend_the_fit(desk):
    status, record, hidden = swept(desk, "--fault=saturation", "--rate=200Hz")
    (fit,) = record["fits"]
    assert (status, fit["verdict"]) == (1, "rig_error")
    assert any("may be saturated" in check["measured"] for check in fit["checks"])
    assert_recovered(fit, hidden, ["C_T"])
