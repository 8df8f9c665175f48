import json

import numpy as np
import pytest

from helpers import HOVER, NO_NOISE, NO_VARIATION, latest_record, make_case, run, write
from hil.cli.exploring import find_envelope
from hil.explore.envelope import envelope
from hil.explore.fields import parse_range
from hil.explore.probe import Probe
from hil.report.envelope_figure import envelope_png
from hil.report.explored import envelope_lines
from hil.run.harness import Harness
from hil.run.options import Options
from hil.spec.errors import InputError

HIGH = [{"at": 0, "position": [0, 0, 50]}]
EXACT = {"variation": NO_VARIATION, "delay": 0, "sensors": {**NO_NOISE, "mocap": {**NO_NOISE["mocap"], "latency": 0}}}


@pytest.fixture(scope="module")
def harness():
    with Harness(Options(policy="pd", baseline="se3"), workers=1) as running:
        yield running


def explore(harness, case, *ranges, points=None):
    fields = [parse_range(case, text, None) for text in ranges]
    return envelope(Probe(harness.workers), harness.match(case), fields, harness.options, points)


def omav(**scenario):
    return make_case(**{"vehicle": "omav", "trials": 1, "setpoint": HIGH, **scenario})


def test_it_finds_the_delay_at_which_the_pds_roll_loop_has_no_phase_left(harness):
    # The loop in the frequency domain: the PD on the roll inertia, behind second-order motors and a 100 Hz hold.
    s = 1j * np.linspace(1, 30, 100_000)
    loop = (3 + 0.8 * s) / (0.117 * s**2) * 45**2 / (s**2 + 2 * 0.7 * 45 * s + 45**2) * np.exp(-0.005 * s)
    crossing = np.argmin(abs(abs(loop) - 1))
    limit = np.angle(-loop[crossing]) / s[crossing].imag
    still_air = {**EXACT, "drag_area": 0, "propeller": {"drag": 0, "inflow": 0, "inertia": 0}}
    rocked = {"initial": {"roll": "0.2 deg"}, "expect": {"roll_max": {"from": "17 s", "max": "0.2 deg"}}}
    found = explore(harness, omav(duration=20, actual=still_air, **rocked), "latency=0..200ms", points=11)
    assert limit == pytest.approx(0.11, rel=0.05)
    assert found["passes"]["policy"] == [[0, pytest.approx(limit, rel=0.05)]]


def test_it_finds_the_payload_at_which_thrust_runs_out(harness):
    limit = 6 * 1.8e-5 * (9000 * np.pi / 30) ** 2 / 9.81 - 4.34
    expect = {"saturation": {"from": "18 s", "max": "50 %"}}
    found = explore(
        harness, omav(duration=20, actual=EXACT, bounds={"distance": 45}, expect=expect), "payload.mass=0..8", points=9
    )
    assert found["passes"]["policy"] == [[0, pytest.approx(limit, rel=0.05)]]
    assert f"pd holds to {found['passes']['policy'][0][1]:.3g} kg" in envelope_lines(found)[0]


def test_failure_need_not_be_monotonic(harness):
    fan = {"position": [0, 1, 50], "direction": [0, -1, 0], "speed": 12}
    case = omav(duration=3, actual=EXACT, fan=fan, expect={"position_max": {"max": "1 cm"}})
    found = explore(harness, case, "fan.position.x=-3..3")
    (left, near_left), (near_right, right) = found["passes"]["policy"]
    assert (left, right, near_left) == (-3, 3, pytest.approx(-near_right, abs=0.3))
    assert 0.2 < near_right < 1.5
    assert found["spans"]["policy"][0]["above"]["fails_at"] == pytest.approx(near_left + 0.3 / 25)


def test_two_fields_and_one_that_all_trials_share(harness):
    # A PD sinks by the payload's weight over its stiffness, 40 N/m, once the payload is on.
    events = [{"at": 1, "attach": {"mass": 1}}]
    case = omav(duration=4, actual=EXACT, events=events, expect={"z_max": {"max": "10 cm"}})
    found = explore(harness, case, "events.0.attach.mass=0..1", "events.0.at=0..3.9s", points=4)
    highest = {low[1]: high[0] for low, high in found["passes"]["policy"]}
    assert highest[0] == pytest.approx(0.1 * 40 / 9.81, abs=1 / 15)
    assert highest[3.9] == 1
    assert envelope_png(found).startswith(b"\x89PNG")


def test_the_thrust_gain_has_a_limit_on_each_side(harness):
    # It sinks or floats until its spring makes up the difference: g m (1/k - 1) = 40 N/m × 10 cm.
    found = explore(
        harness, omav(duration=5, actual=EXACT, expect={"z_steady": {"max": "10 cm"}}), "thrust_gain=0.4..2"
    )
    share = 4 / (4.34 * 9.81)
    assert found["passes"]["policy"] == [pytest.approx([1 / (1 + share), 1 / (1 - share)], abs=0.005)]


def test_a_scenario_can_assert_on_margins_which_are_those_of_the_envelope(harness):
    limits = {"z_steady": {"max": "10 cm"}, "roll_max": {"from": "4 s", "max": "1 deg"}}
    scenario = {"duration": 5, "actual": EXACT, "initial": {"roll": "1 deg"}}
    margins = {"delay_margin": {"min": "150 ms"}, "gain_margin": {"min": "5 %"}}
    result = harness.grade(harness.match(omav(**scenario, expect={**limits, **margins})))
    ((_, delay),) = explore(harness, omav(**scenario, expect=limits), "latency=0..200ms", points=11)["passes"]["policy"]
    assert result["metrics"]["delay_margin"]["policy"] == pytest.approx(delay, abs=0.002)
    assert result["metrics"]["gain_margin"]["policy"] == pytest.approx(1 - 1 / (1 + 4 / (4.34 * 9.81)), abs=0.005)
    assert [(c["name"], c["source"]) for c in result["checks"] if c["verdict"] != "pass"] == [("delay_margin", "batch")]


def test_a_limit_on_a_margin_is_left_out_of_an_envelope_which_says_so(harness):
    scenario, limits = {"duration": 5, "actual": EXACT}, {"z_steady": {"max": "10 cm"}}
    unreachable = {**limits, "gain_margin": {"min": "50 %"}}
    plain, found = (explore(harness, omav(**scenario, expect=e), "thrust_gain=0.4..2") for e in (limits, unreachable))
    assert found["passes"]["policy"]
    assert (found["passes"], found["flights"]) == (plain["passes"], plain["flights"])
    assert envelope_lines(found) == [*envelope_lines(plain), "The limit on gain_margin is left out."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("latncy=0..1", "Did you mean 'latency'"),
        ("latency=5ms..5ms", "the range is empty"),
        ("latency=-1..1", "out of range"),
        ("latency=0..3kg", "is a mass"),
        ("latency=0-5", "FIELD=LOW..HIGH"),
        ("fan.speed=0..15", "'position' is missing"),
        ("initial.roll=0..30", "needs its unit"),
        ("initial.offset=0..1", "three values"),
        ("actual.rotors.9.strength=0..1", "no entry '9'"),
        ("expect.position_rms.max=0..1", "not a condition"),
    ],
)
def test_a_bad_range_is_said_at_once(text, message):
    with pytest.raises(InputError, match=message):
        parse_range(make_case(), text, None)


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("latency = 10..50 ms", (0.01, 0.05)),
        ("initial.offset.z=-.5..1.", (-0.5, 1)),
        ("actual.rotors.2.strength=50%..1", (0.5, 1)),
        ("actual.center_of_mass.x=-1e-2..2cm", (-1e-4, 0.02)),
    ],
)
def test_ranges_as_people_type_them(text, ends):
    assert parse_range(make_case(), text, None)[1:3] == pytest.approx(ends)


def test_the_command(tmp_path):
    write(tmp_path, "scenarios/a.yaml", {**HOVER, "trials": 2})
    done = run(tmp_path, "hil", "envelope", "scenarios/a.yaml", "--vary", "wind.speed=0..40", "--points=5", "--json")
    said = json.loads(done.stdout)
    assert all(0 == low < high < 40 for side in ("policy", "baseline") for low, high in said["passes"][side])
    assert latest_record(tmp_path)["envelopes"][0]["passes"] == said["passes"]
    assert said["sentences"][0] in (tmp_path / "reports/latest/report.html").read_text()


def test_a_scenario_that_fails_as_written_is_not_explored_but_is_recorded(tmp_path):
    file = write(tmp_path, "a.yaml", {**HOVER, "trials": 2, "expect": {"position_rms": {"max": "0.01 mm"}}})
    with pytest.raises(InputError, match="fails already as it is written"):
        find_envelope(str(file), ["latency=0..1"], None, Options(), tmp_path / "reports", anyway=False, as_json=False)
    assert (latest_record(tmp_path)["verdict"], latest_record(tmp_path)["envelopes"]) == ("fail", [])


def test_a_scan_that_would_never_end_is_refused(tmp_path):
    file, ranges = write(tmp_path, "a.yaml", HOVER), ["latency=0..1", "wind.speed=0..9"]
    with pytest.raises(InputError, match="16,000,000 flights"):
        find_envelope(str(file), ranges, 1000, Options(), tmp_path / "reports", anyway=False, as_json=False)
