"""The compiled exp, log, trigonometry and random numbers."""

import numpy as np
import pytest
from scipy import stats

from hil.maths import scalar
from hil.sim.noise import Key, key_of, normals, threefry, uniforms
from kernel.evaluate import evaluate


def compiled(function, *arguments):
    """Its values, and the arguments as it saw them."""
    rounded = [np.asarray(argument, np.float32).astype(float) for argument in arguments]
    return evaluate(function, *rounded)[0], *rounded


@pytest.mark.parametrize(
    ("name", "arguments", "relative", "absolute"),
    [
        ("exp", np.linspace(-2, 2, 4001), 4e-7, 0),
        ("exp", np.linspace(-80, 80, 4001), 1e-5, 0),
        ("log", np.geomspace(1e-30, 1e30, 4001), 2e-7, 2e-7),
        ("log", np.linspace(0.5, 2, 4001), 0, 2e-7),
        ("sin", np.linspace(-20, 20, 4001), 0, 2e-6),
        ("sin", np.geomspace(1e-20, 1, 4001), 3e-7, 0),
        ("cos", np.linspace(-20, 20, 4001), 0, 2e-6),
        ("tanh", np.linspace(-100, 100, 4001), 0, 3e-7),
        ("sqrt", np.geomspace(1e-30, 1e30, 4001), 1e-7, 0),
        ("floor", np.linspace(-3, 3, 25), 0, 0),
    ],
)
def test_against_numpy(name, arguments, relative, absolute):
    values, seen = compiled(getattr(scalar, name), arguments)
    np.testing.assert_allclose(values, getattr(np, name)(seen), rtol=relative, atol=absolute)


def test_atan2_in_every_octant_on_the_axes_and_at_small_angles():
    rng = np.random.default_rng(5)
    y, x = np.hstack(
        [rng.normal(size=(2, 4000)) * 10 ** rng.uniform(-6, 6, (2, 4000)), np.mgrid[-1:2, -1:2].reshape(2, 9)]
    )
    values, y, x = compiled(scalar.atan2, y, x)
    np.testing.assert_allclose(values, np.arctan2(y, x), rtol=5e-7)


def test_exp_saturates_instead_of_wrapping_round():
    low, high = compiled(scalar.exp, [-1e9, 1e9])[0]
    assert 0 <= low < 1e-37 and high > 1e38


def test_every_function_passes_a_nan_on():
    def everything(x):
        unary = (scalar.exp, scalar.log, scalar.sin, scalar.cos, scalar.tanh, scalar.sqrt, scalar.floor, scalar.wrap)
        return (*(function(x) for function in unary), scalar.atan2(x, 1.0), scalar.atan2(1.0, x))

    assert np.isnan(evaluate(everything, np.nan)).all()


@pytest.mark.parametrize(
    ("word", "answer"), [(0, [0x6B200159, 0x99BA4EFE]), (-1, [0x1CB996FC, 0xBB002BE7])], ids=["zeros", "ones"]
)
def test_threefry_gives_the_known_answers_of_random123(word, answer):
    words = evaluate(lambda key, counter: threefry(key, counter, word), Key(word, word), word)
    assert words.view(np.uint32).ravel().tolist() == answer


def test_draws_have_their_distributions():
    def draws(key, sample):
        return (*uniforms(key, "a", sample, 2), *normals(key, "b", sample, 3))

    table = evaluate(draws, key_of(np.int64(2**47 + 12345)), np.arange(50_000))
    assert table[:2].min() > 0 and table[:2].max() < 1
    for row, law in zip(table, ["uniform"] * 2 + ["norm"] * 3, strict=True):
        assert stats.kstest(row, law).pvalue > 0.001
    np.testing.assert_allclose(np.corrcoef(table), np.eye(5), atol=0.02)


def test_each_of_a_seeds_48_bits_matters():
    draws = evaluate(lambda key, sample: uniforms(key, "a", sample, 1)[0], key_of(np.append(0, 2 ** np.arange(48))), 0)
    assert len(set(draws[0].tolist())) == 49
