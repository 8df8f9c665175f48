"""Scenario and vehicle files: what they mean, and what is said when they are wrong."""

import contextlib
import math
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import ROOT, make_case, write
from hil.spec import document
from hil.spec.cases import cases_of, read_cases
from hil.spec.errors import InputError
from hil.spec.rig import read_rig
from hil.spec.vehicle import read_vehicle

SCENARIO = """\
name: 60° roll with 500 g on one leg
vehicle: omav
duration: 10 s
settle: 2 s
trials: 64
baseline: pd
setpoint:
  - {at: 0 s, position: [0, 0, 1.5], roll: 60 deg}
payload: {mass: 500 g, offset: [6 cm, 0, -8 cm]}
expect:
  position_rms: {max: 3 cm, vs_baseline: 0.5}
  attitude_rms: {max: 2 deg}
"""
START = {"position": [0, 0, 2]}
X500 = (ROOT / "fixtures/vehicles/x500.yaml").read_text()


def read(tmp_path, text=SCENARIO, name="scenarios/a/b.yaml"):
    return read_cases(write(tmp_path, name, text))


def test_a_scenario_is_read_into_si(tmp_path):
    (case,) = read(tmp_path)
    assert case.id == "a/b"
    assert case.scenario.setpoint[0].roll == pytest.approx(math.pi / 3)
    assert case.scenario.payload.offset == pytest.approx((0.06, 0, -0.08))
    assert case.scenario.expect["position_rms"].max == pytest.approx(0.03)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "---\n" + text.replace("\n", "  \n\n") + "...\n",
        lambda text: text.replace("500 g,", '"500g",').replace("60 deg", "60°").replace(" cm", "\u00a0CM"),
        lambda text: text.replace("{max: 2 deg}", "{<<: {max: 5 deg}, max: 2 deg}"),
        lambda text: re.sub(r"\w+:|\bpd\b|deg", lambda word: word[0].upper(), text),
        lambda text: text.replace("500 g,", "0,5 kg,").replace("0.5}", "0,5}").replace("64", "6.4e1"),
        lambda text: text.replace(": ", ":\t").replace("omav", "“omav”").replace("-8 cm", "\u20138\u202fcm"),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    file = tmp_path / "other.yaml"
    file.write_bytes(saved(SCENARIO).encode())
    assert read_cases(file)[0].scenario == read(tmp_path)[0].scenario


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("duration:", "duraton:", 3, "Did you mean 'duration'"),
        ("vehicle:", "vehical:", 2, "Did you mean 'vehicle'"),
        ("omav", "omva", 2, "Did you mean 'omav'"),
        ("mass: 500 g", "mas: 500 g", 9, "Did you mean 'mass'"),
        ("500 g,", "500 cm,", 9, "takes a mass"),
        ("500 g,", "-500 g,", 9, "at least 0"),
        ("500 g,", "1,500 kg,", 9, "thousands separator"),
        ("[0, 0, 1.5]", "[0, 0, 1,5]", 8, "decimal comma"),
        ("60 deg", "60", 8, "needs its unit"),
        ("max: 2 deg", "max: 2", 12, "needs its unit"),
        ("max: 2 deg", "max: ", 12, "has no value"),
        ("max: 2 deg", "max:2 deg", 12, "space after the colon"),
        ("{max: 2 deg}", "2 deg", 12, "what kind of limit"),
        ("attitude_rms", "attitude_rsm", 12, "Did you mean 'attitude_rms'"),
        ("attitude_rms", "position_rms", 12, "already given on line 11"),
        ("attitude_rms: {max: 2 deg}", "overshoot: {max: 2 %}", 12, "no setpoint steps"),
        ("attitude_rms: {max: 2 deg}", "force_efficiency: {vs_baseline: 1}", 12, "Use 'min'"),
        ("settle: 2 s", "settle: 10 s", 4, "nothing is left to grade"),
        ("settle: 2 s", "tank: {fill: 50 %}", 4, "has no tank"),
        ("settle: 2 s", "tank: {fill: 50}", 4, "add '%'"),
        ("settle: 2 s", "events: [{at: 11 s, drop: payload}]", 4, "flight ends at 10 s"),
        ("settle: 2 s", "events: [{at: 1 s, fan: on}]", 4, "there is no fan"),
        ("settle: 2 s", "vary: {payload.mas: {uniform: [1, 2]}}", 4, "Did you mean 'mass'"),
        ("settle: 2 s", "vary: {payload.mass: {normal: [1, 2]}}", 4, "3 deviations"),
        ("settle: 2 s", "vary: {duration: {uniform: [1, 2]}}", 4, "for_each"),
        ("settle: 2 s", "vary: {latency: {choice: [0]}}\nfor_each: {Latency: [1]}", 4, "'for_each' sets this"),
        ("settle: 2 s", "vary: {payload.offset.x: {choice: [0]}, payload.offset.0: {choice: [1]}}", 4, "sets this"),
        ("settle: 2 s", "vary: {initial.roll: {choice: [0]}}\ninitial: {attitude: random}", 4, "sets this"),
        ("settle: 2 s", "vary: {initial.roll: {choice: [0]}}\ninitial: {on_ground: true}", 4, "sets this"),
        ("settle: 2 s", "for_each: {actual.control_rate: [50 Hz]}", 4, "would do nothing"),
        ("settle: 2 s", "events: [{at: 1, gust: {speed: 9, direction: [1, 0, 0], duration: 4 ms}}]", 4, "least 50 ms"),
        ("attitude_rms: {max: 2 deg}", "saturation: {max: 5}", 12, "a bare 5 is 500 %. Write '5 %'"),
        ("attitude_rms: {max: 2 deg}", "settling_time: {max: 1 s, within: 2}", 12, "Write '2 %'"),
        ("attitude_rms", "Position_RMS", 12, "another letter case"),
        ("[0, 0, 1.5]", "[0; 0; 1.5]", 8, "commas between"),
        ("trials: 64", "trials: 1.25e1", 5, "whole number"),
        ("settle: 2 s", "extends: b.yaml", 4, "extends itself"),
        ("settle: 2 s", "extends: gone.yaml", 4, "cannot read"),
        ("500 g,", "500,", 9, "A bare number is in kg"),
        ("max: 2 deg", "max: 2 deg, min: 3 deg", 12, "nothing could pass"),
        ("settle: 2 s", "initial: {on_ground: true, roll: 9 deg}", 4, "stands level"),
        ("settle: 2 s", "bounds: {room: {low: [1, 1, 1], high: [0, 0, 0]}}", 4, "Swap them"),
        ("settle: 2 s", "events: [{at: 9.999 s, engage: policy}]", 4, "flight ends at 10 s"),
        ("60 deg}", "60 deg, path: {shape: circle, radius: 1, period: 20}}", 8, "before one lap"),
        ("60 deg}", "60 deg, path: {shape: sway, period: 2}}", 8, "a sway takes"),
        ("trials: 64", "trials: 0", 5, "greater than or equal to 1"),
        ("duration: 10 s", "duration: 100 min", 3, "at most 1800 s"),
        ("duration: 10 s\n", "", 1, "'duration' is missing"),
        ("60 deg}", "60 deg", 8, "not valid YAML"),
        ("  attitude_rms", "\tattitude_rms", 12, "not tabs"),
        ("settle: 2 s", "settle: " + "[" * 40 + "]" * 40, 4, "nested more than"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(tmp_path, old, new, line, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, SCENARIO.replace(old, new))
    assert caught.value.place.line == line


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"setpoint": [START, {"at": 1, "yaw": "180 deg"}]}, "no clear way round"),
        ({"setpoint": [START, {"at": 1, "yaw": "360 deg"}]}, "no clear way round"),
        ({"setpoint": [START, {"at": 1.002, "yaw": "9 deg"}, {"at": 1.004, "yaw": 0}]}, "no time to be followed"),
        ({"setpoint": [START, {"at": 1, "position": [1, 0, 2]}], "track": "attitude"}, "only the height"),
        (
            {"events": [{"at": 1.5, "engage": "policy"}], "expect": {"x_rms": {"from": 0, "until": 1, "max": 1}}},
            "grade the baseline",
        ),
    ],
)
def test_what_cannot_be_graded_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_case(**{"expect": {"rise_time": {"max": 3}}, **changes})


def test_a_scenario_that_cannot_fail_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing here can fail"):
        read(tmp_path, SCENARIO.split("expect")[0] + "expect: {position_rms: {}}")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"setpoint": [START, *({"at": i / 1000, "yaw": 0} for i in range(1, 1001))]}, "Give at most 1000"),
        ({"events": [{"at": 1, "drain": 0}] * 1001}, "Give at most 1000"),
        ({"events": [{"at": 1, "wall": {"distance": 1}}] * 101}, "more than 100 faults"),
        ({"trials": 10**6 + 1}, "less than or equal to 1000000"),
        ({"setpoint": [{**START, "path": {"shape": "circle", "period": 1, "laps": 10**400}}]}, "laps: .* less than"),
        ({"for_each": {"latency": range(32), "trials": range(32)}}, "more than 1000 scenarios"),
        ({"for_each": {"latency": range(1000)}, "events": [{"at": 1}] * 500}, "values together"),
        ({"for_each": {".".join("a" * 2000): [1]}}, "more than 32 steps"),
    ],
)
def test_past_a_limit_a_scenario_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_case(**changes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.064 kg", "2064", "full thrust is"),
        ("1000 rad/s", "1000 rpm", "full thrust is"),
        ("[0.0239, 0.0239, 0.0440]", "[0.0239, 0.0239, 0.44]", "no body has these moments"),
        ("[0.0239, 0.0239, 0.0440]", "[239, 239, 440]", "radius of gyration"),
        ("lag: 12.5 ms, ", "", "give either 'lag'"),
        ("-0.23]", "0.23]", "feet must be below"),
        ("policy: indi", "controllers: {se3: {rate_integral: 1}}", "se3 has no such gain"),
    ],
)
def test_an_impossible_vehicle_is_refused(tmp_path, old, new, message):
    file = write(tmp_path, "quad.yaml", X500.replace(old, new))
    with pytest.raises(InputError, match=message) as caught:
        read_vehicle(str(file), tmp_path)
    assert caught.value.place.file == file


def test_keywords_may_be_in_any_case(tmp_path):
    file = write(tmp_path, "x500.yaml", X500.replace("spin: ccw", "spin: CCW"))
    assert read_vehicle(str(file), tmp_path)[0] == read_vehicle("x500", ROOT)[0]


def test_the_users_own_names_keep_their_case(tmp_path):
    write(tmp_path, "fixtures/vehicles/OMAV.YML", X500 + "controllers: {Soft: {type: PID}, PD: {lead: 0}}")
    own = "  Jerk: {Metric: 'mine:Jerk', max: 1}\nFor_Each: {Expect.Jerk.Max: [2]}"
    (case,) = read(tmp_path, SCENARIO.replace("pd", "Soft") + own)
    assert (case.scenario.baseline, list(case.vehicle.controllers)) == ("Soft", ["Soft", "pd"])
    assert (case.scenario.expect["Jerk"].metric, case.scenario.expect["Jerk"].max) == ("mine:Jerk", 2)


def test_keys_and_keywords_with_capitals_may_be_typed_without(tmp_path):
    text = f"extends: {ROOT}/rigs/bench.yaml\nbench:\n  unchecked: [c_m]\n  tolerances:\n    c_t: 3 %"
    rig, written = read_rig(str(write(tmp_path, "rig.yaml", text)))
    assert (rig.bench.unchecked, rig.bench.tolerances.C_T) == (("C_M",), 0.03)
    assert document.place_of(written, ["bench", "tolerances", "C_T"]).line == 5


def test_a_name_that_fits_two_files_is_refused(tmp_path):
    for name in ("omav.yaml", "omav.yml"):
        write(tmp_path, f"fixtures/vehicles/{name}", X500)
    with pytest.raises(InputError, match="could be"):
        read(tmp_path)


WORDS = re.split(r"(?<=[\s:,\[{])|(?=[\s:,\]}])", SCENARIO + "vary: {latency: {uniform: [0, 1 ms]}}\nactual: {mass: 4}")
SLIPS = [*WORDS, "", "none", "[]", "{}", "~", "-1", "1e999", "for_each", "events", "x.y", "~nobody/x"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    st.dictionaries(
        st.sampled_from([i for i, word in enumerate(WORDS) if word[:1].isalnum()]),
        st.sampled_from(SLIPS),
        min_size=1,
        max_size=2,
    )
)
def test_any_slip_gives_cases_or_a_clear_error(slips):
    text, file = "".join(slips.get(i, word) for i, word in enumerate(WORDS)), ROOT / "slip.yaml"
    with contextlib.suppress(InputError):
        assert len(cases_of(document.parse(text, file), file, "slip")[0].trials(1, range(2))) == 2


def test_the_projects_own_vehicle_comes_before_the_shipped_one(tmp_path):
    write(tmp_path, "fixtures/vehicles/omav.yaml", f"extends: {ROOT}/fixtures/vehicles/omav.yaml\nmass: 5 kg")
    assert read(tmp_path)[0].vehicle.mass == 5


def test_shared_parts_merge_and_keep_their_own_lines(tmp_path):
    base = write(tmp_path, "scenarios/_base.yaml", SCENARIO)
    (case,) = read(tmp_path, "extends: ../_base.yaml\npayload: none\nexpect: {position_rms: {max: 1 cm}}")
    limits = case.scenario.expect["position_rms"]
    assert (case.scenario.payload, limits.max, limits.vs_baseline) == (None, 0.01, 0.5)
    assert case.place("expect", "position_rms", "max").line == 3
    assert case.place("expect", "position_rms", "vs_baseline").file.resolve() == base


def test_for_each_makes_every_combination(tmp_path):
    cases = read(tmp_path, SCENARIO + "for_each: {payload.mass: [100 g, 1 kg], setpoint.0.roll: [0 deg, 90 deg]}")
    assert [case.id for case in cases] == ["a/b[100g-0deg]", "a/b[100g-90deg]", "a/b[1kg-0deg]", "a/b[1kg-90deg]"]
    assert (cases[2].scenario.payload.mass, cases[2].scenario.setpoint[0].roll) == (1, 0)


def test_sizes_scale_with_the_chosen_vehicle():
    small, large = (read_cases(ROOT / "scenarios/any/offset_mass.yaml", name)[0] for name in ("crazyflie", "sprayer"))
    assert [case.scenario.events[0].attach.mass for case in (small, large)] == pytest.approx([0.0027, 0.8])


def test_draws_follow_the_file_and_depend_on_nothing_else(tmp_path):
    varied = SCENARIO + "vary: {payload.mass: {uniform: [1, 2]}, payload.offset.x: {choice: [1 cm, 2 cm]}}"
    (case,) = read(tmp_path, varied)
    values = case.trials(1, range(4000)).values
    assert (values["payload.mass"].min(), values["payload.mass"].max()) == pytest.approx((1, 2), abs=0.01)
    assert set(values["payload.offset.0"]) == {0.01, 0.02}
    assert values["actual.mass"].std() / 4.34 == pytest.approx(0.02, rel=0.05)
    assert values["actual.center_of_mass.1"].std() == pytest.approx(0.002, rel=0.05)
    assert abs(np.corrcoef(values["actual.rotors.0.strength"], values["actual.rotors.1.strength"])[0, 1]) < 0.05

    (moved,) = read(tmp_path, SCENARIO, "elsewhere/scenarios/a/b.yaml")
    np.testing.assert_array_equal(moved.trials(1, range(77, 80)).values["actual.mass"], values["actual.mass"][77:80])
    assert not np.isin(case.trials(2, range(100)).seed, case.trials(1, range(100)).seed).any()
