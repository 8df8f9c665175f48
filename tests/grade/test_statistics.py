"""The grader as an instrument: how often it is wrong, on data whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from hil.grade.statistics import clean_trials_needed, compare, failure_rate_above, failure_rate_below

LIMIT = 0.8
EXPERIMENTS = 1000


def lognormal(rng, size, sigma):
    """With a mean of 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, size)


# Each gives policy and baseline errors that both have a true mean of 1.
ERRORS = {
    "normal": lambda rng, n: rng.normal(1, 0.2, (2, n)),
    "both skewed": lambda rng, n: lognormal(rng, (2, n), 1.0),
    "policy skewed": lambda rng, n: (lognormal(rng, n, 1.0), rng.normal(1, 0.02, n)),
    "baseline skewed": lambda rng, n: (rng.normal(1, 0.02, n), lognormal(rng, n, 1.0)),
    "shared difficulty": lambda rng, n: lognormal(rng, n, 1.0) * lognormal(rng, (2, n), 0.3),
    "exponential": lambda rng, n: (rng.exponential(1, n), np.ones(n)),
}


def share_decided(errors, trials, true_ratio, verdict, experiments=EXPERIMENTS):
    rng = np.random.default_rng(5)
    pairs = (ERRORS[errors](rng, trials) for _ in range(experiments))
    return np.mean([compare(true_ratio * ours, theirs, LIMIT).at_most_limit is verdict for ours, theirs in pairs])


@pytest.mark.parametrize("trials", [16, 64])
@pytest.mark.parametrize("errors", ERRORS)
def test_a_policy_exactly_at_the_limit_seldom_passes(errors, trials):
    print(f"{errors}, {trials} trials: {(share := share_decided(errors, trials, LIMIT, True)):.1%} pass")
    assert share <= 0.05


def test_a_plain_t_test_would_pass_too_many_of_those():
    rng = np.random.default_rng(5)
    differences = [np.subtract(*ERRORS["policy skewed"](rng, 64)) for _ in range(EXPERIMENTS)]
    assert np.mean(stats.ttest_1samp(differences, 0, axis=1, alternative="less").pvalue < 0.05) > 0.09


def test_a_policy_exactly_at_the_limit_seldom_fails():
    assert share_decided("baseline skewed", 64, LIMIT, False) <= 0.05


@pytest.mark.parametrize(("true_ratio", "verdict"), [(0.6, True), (1.1, False)])
def test_a_clear_difference_is_decided(true_ratio, verdict):
    assert share_decided("normal", 64, true_ratio, verdict, 100) > 0.95


def test_the_interval_agrees_with_the_verdict_and_holds_the_truth():
    rng, covered = np.random.default_rng(2), 0
    for _ in range(300):
        truth = rng.uniform(0.6, 1.0)
        ours, theirs = ERRORS["shared difficulty"](rng, 64)
        result = compare(truth * ours, theirs, LIMIT)
        if result.high is not None and result.low is not None:
            assert result.at_most_limit is (True if result.high <= LIMIT else False if result.low > LIMIT else None)
            covered += result.low <= truth <= result.high
    assert covered >= 0.95 * 300


def test_identical_trials_tie():
    errors = np.linspace(0.1, 1, 20)
    assert compare(errors, errors, 1.0)[:4] == (1, 1, 1, True)
    assert compare(errors, errors, 0.99).at_most_limit is False


def test_means_below_the_resolution_tie():
    ours, theirs = np.linspace(1.5e-3, 1.9e-3, 20), np.linspace(1e-4, 2e-4, 20)
    assert compare(ours, theirs, 1.0, resolution=2e-3).at_most_limit is True
    assert compare(ours, theirs, 1.0, resolution=1e-3).at_most_limit is False
    assert compare(theirs, ours, 0.5, resolution=2e-3).at_most_limit is False


def test_a_zero_baseline_has_no_ratio_and_is_not_beaten():
    result = compare(np.linspace(1, 2, 20), np.zeros(20), 5.0)
    assert (result.ratio, result.at_most_limit) == (None, False)


@pytest.mark.parametrize("factor", [0.01, 1.0])
def test_fewer_than_ten_pairs_decide_nothing(factor):
    errors = np.linspace(1, 2, 9)
    result = compare(factor * errors, errors, 1.0)
    assert (result.at_most_limit, result.trials_needed) == (None, 10)


def test_the_estimate_of_trials_needed_is_enough():
    def experiment(trials):
        spread = stats.norm.ppf((np.arange(trials) + 0.5) / trials)
        return compare(0.77 + 0.2 * spread, np.ones(trials), LIMIT)

    first = experiment(32)
    assert first.at_most_limit is None
    assert experiment(first.trials_needed).at_most_limit is True
    assert experiment(first.trials_needed // 4).at_most_limit is None


@pytest.mark.parametrize(("trials", "bound"), [(10, 0.26), (59, 0.05), (299, 0.01)])
def test_what_clean_trials_prove(trials, bound):
    assert 0.98 * bound < failure_rate_below(0, trials) < bound


def test_rate_bounds_match_scipy():
    for failures, trials in [(0, 20), (3, 64), (64, 64)]:
        interval = stats.binomtest(failures, trials).proportion_ci(0.9)
        assert (failure_rate_above(failures, trials), failure_rate_below(failures, trials)) == pytest.approx(interval)
    assert clean_trials_needed(0.95) == 59
