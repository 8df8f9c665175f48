import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from helpers import ROOT, fly, make_case, write
from hil.cli import app
from hil.control.gains import Gains, gains_of
from hil.grade.measurements import measure_flight
from hil.learn import margins
from hil.learn.population import fly_population
from hil.learn.recipes import recipe_for
from hil.learn.search import Judged, Knob, NoTuning, search
from hil.learn.tuning import Episodes, fastest_pid
from hil.maths.vector import ONES
from hil.spec.cases import read_cases
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle


def recipe_of(name):
    vehicle, written = read_vehicle(str(name), Path.cwd())
    return recipe_for(vehicle, written.place.file.absolute())


def gains(recipe, name):
    return gains_of(name, recipe.nominal)[1]


def ringing(recipe, controller, **keys):
    case = margins.knock_case(recipe, **keys)
    return margins.ringing(case, fly(case, controller, trials=8, seed=0)).max()


def busiest(recipe, controller):
    flight = fly(margins.holding_case(recipe), controller, trials=8, seed=0)
    return max(np.quantile(abs(x), 0.95) for x in margins.command_shares(flight, margins.PAPER_RANGES).values())


def test_search_stops_at_a_limit_that_the_cost_pulls_against():
    def judge(population):
        position, yaw = np.array([(each.position, each.rate.z) for each in population]).T
        return Judged(1 / position + (yaw - 2) ** 2, {"stiffness": position / 3})

    found = search(judge, Gains(1.0, 1.0, ONES, ONES), [Knob("position"), Knob("rate", "z")], 16, 45, seed=0)
    assert 2.9 < found.gains.position <= 3
    assert found.gains.rate == pytest.approx((1, 1, 2), abs=0.05)


@pytest.mark.parametrize("share", [1.01, np.nan, np.inf])
def test_search_never_returns_a_tuning_outside_the_limits(share):
    def judge(population):
        return Judged(np.ones(len(population)), {"limit": np.full(len(population), share)})

    with pytest.raises(NoTuning):
        search(judge, Gains(1.0, 1.0, ONES, ONES), [Knob("position")], 8, 3, seed=0)


def test_each_tuning_of_a_population_flies_as_the_harness_flies_it():
    recipe, names = recipe_of("omav"), ("pid_tuned", "pid")
    case = make_case(vehicle="omav", initial={"offset": [0.1, 0, 0], "roll": "5 deg"})
    together = fly_population(case, case.trials(1, range(3)), "pid", [gains(recipe, name) for name in names])
    alone = [fly(case, name, trials=3).channels["position"].values for name in names]
    assert abs(alone[0] - alone[1]).max() > 0.01
    np.testing.assert_allclose(together.channels["position"].values, np.concatenate(alone, axis=2), atol=1e-3)


def test_tunings_meet_the_same_episodes_and_a_crash_costs_most():
    recipe = recipe_of("omav")
    good = gains(recipe, "indi_tuned")
    population = [good, good._replace(position=0.3), good._replace(rate=ONES * 200.0), good]
    first, slack, unstable, again = Episodes(recipe, "indi", 4, 8, seed=5).error(population)
    assert first == again < slack < unstable


@pytest.mark.parametrize("law", ["indi", "pid"])
def test_the_shipped_tunings_keep_the_limits_that_the_derived_gains_break(law):
    recipe = recipe_of("omav")
    assert ringing(recipe, f"{law}_tuned") < 1.01 * margins.RINGING < ringing(recipe, law)
    assert busiest(recipe, f"{law}_tuned") < 1.01 * margins.GENTLE < busiest(recipe, law)


def test_fastest_pid_keeps_its_overshoot_and_its_delay_margin():
    recipe, case = recipe_of("sprayer"), read_cases(ROOT / "scenarios/sprayer/roll_step.yaml")[2]
    trials = case.trials(1, range(4))
    found = fastest_pid(recipe, case, trials, generations=9)
    values = measure_flight(case, fly_population(case, trials, "pid", [found.gains]), trials.index).values
    assert values["overshoot"].max() <= 0.02
    assert values["settling_time"].mean() == pytest.approx(found.cost, rel=1e-3)
    assert found.cost < 0.4
    knock = margins.knock_case(recipe, tank={"fill": 1})
    flight = fly_population(knock, knock.trials(0, range(8)), "pid", [found.gains])
    assert margins.ringing(knock, flight).max() <= margins.RINGING


def test_the_printed_lines_make_a_controller_within_the_limits(tmp_path):
    result = CliRunner().invoke(app, ["tune", "omav", "--law=pid", "--generations=9", "--episodes=4"])
    assert result.exit_code == 0, result.output
    lines = [line for line in result.stdout.splitlines() if line.startswith(("controllers", "  "))]
    file = write(
        tmp_path, "mine.yaml", "\n".join([f"extends: {json.dumps(str(recipe_of('omav').vehicle_file))}", *lines])
    )
    recipe = recipe_of(file)
    assert gains(recipe, "pid_tuned") != gains(recipe_of("omav"), "pid_tuned")
    assert ringing(recipe, "pid_tuned") < 1.01 * margins.RINGING
    assert busiest(recipe, "pid_tuned") < 1.01 * margins.GENTLE


def test_an_unknown_law_is_refused():
    with pytest.raises(InputError, match=r"Did you mean 'indi'\?"):
        CliRunner().invoke(app, ["tune", "omav", "--law=indy"], catch_exceptions=False)
