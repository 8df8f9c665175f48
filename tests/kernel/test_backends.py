"""One set of equations, four ways to run it."""

from functools import partial

import numpy as np
import pytest

from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.plain import plain
from hil.kernel.recorder import Recorder
from hil.maths.rotation import from_euler
from hil.maths.scalar import clip, exp, maximum, minimum, sqrt, where
from hil.maths.tree import leaves, map_leaves
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Command, State, at_rest, step, still_air
from hil.physics.body import Motion, add_mass
from hil.physics.tank import Slosh, slosh_mode, with_liquid
from kernel.evaluate import evaluate
from physics.shipped import frame

COUNT = 21  # a whole group of lanes and part of another
STEP = partial(step, dt=0.001)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="torch comes with the dev extra")


def arguments_of_step(name):
    """Loaded vehicles in a wind, some with a foot on the ground. Every leaf has one value for each vehicle."""
    rng, airframe = np.random.default_rng(3), frame(name)

    def vector(size):
        return Vec3(*rng.uniform(-size, size, (3, COUNT)))

    def command(spread):
        speeds = tuple(0.3 * airframe.motor.high * (1 + rng.uniform(-spread, spread, COUNT)) for _ in airframe.rotors)
        return Command(
            speeds, tuple(r.tilt_axis and rng.uniform(-2 * spread, 2 * spread, COUNT) for r in airframe.rotors)
        )

    mass = with_liquid(add_mass(airframe.dry, 0.3, vector(0.1)), airframe.tank, 5.0)
    conditions = still_air(airframe, mass)._replace(
        wind_world=vector(3),
        hub_winds_world=tuple(vector(3) for _ in airframe.rotors),
        slosh=airframe.tank and slosh_mode(airframe.tank, 5.0),
    )
    position = vector(0.1) + Vec3(0.0, 0.0, -airframe.feet[0].z)
    motion = Motion(position, ZERO, vector(2), from_euler(*vector(0.5)), vector(2), vector(5), vector(5))
    slosh = airframe.tank and Slosh(vector(0.02).horizontal(), vector(0.1).horizontal())
    arguments = (airframe, conditions, State(motion, at_rest(command(0.3)), slosh), command(0.3))
    return map_leaves(lambda leaf: np.full(COUNT, leaf, np.float32).astype(float), arguments)


def assert_close_in_float32(table, expected):
    """To 1e-4 of the size that each leaf reaches across the vehicles."""
    scale = abs(expected).max(axis=1, keepdims=True)
    assert (abs(table - expected) <= 1e-4 * scale + 1e-7).all()


@pytest.mark.parametrize("name", ["x500", "omav", "sprayer"])
def test_native_and_plain_agree_with_numpy_on_a_whole_step(name):
    arguments = arguments_of_step(name)
    result = STEP(*arguments)
    assert 0 < np.count_nonzero(result[1].impact_speed) < COUNT
    expected = np.array(np.broadcast_arrays(*leaves(result)))
    assert_close_in_float32(evaluate(STEP, *arguments), expected)
    singly = [evaluate(STEP, *map_leaves(lambda leaf, i=i: leaf[i], arguments), backend=plain) for i in range(3)]
    np.testing.assert_allclose(np.hstack(singly), expected[:, :3], rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("name", ["x500", "omav", "sprayer"])
def test_torch_agrees_with_numpy_to_double_precision(torch, name):
    arguments = arguments_of_step(name)
    for ours, expected in zip(
        leaves(STEP(*map_leaves(torch.tensor, arguments))), leaves(STEP(*arguments)), strict=True
    ):
        np.testing.assert_allclose(ours, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", ["x500", "omav", "sprayer"])
def test_torchs_gradient_through_several_steps_is_the_slope(torch, name):
    *fixed, command = arguments_of_step(name)

    def outcome(airframe, conditions, state, command):
        for _ in range(4):
            state, _ = STEP(airframe, conditions, state, command)
        return sum(leaves((state.motion.velocity_world, state.motion.rates_body, state.motion.attitude)))

    variables = map_leaves(lambda leaf: torch.tensor(leaf, requires_grad=True), command)
    outcome(*map_leaves(torch.tensor, tuple(fixed)), variables).sum().backward()
    rng = np.random.default_rng(4)
    nudge = map_leaves(lambda leaf: 1e-5 * leaf * rng.normal(size=COUNT), command)
    ahead, behind = (outcome(*fixed, map_leaves(move, command, nudge)) for move in (np.add, np.subtract))
    predicted = sum(leaves(map_leaves(lambda variable, change: variable.grad.numpy() * change, variables, nudge)))
    assert abs(predicted).min() > 0
    np.testing.assert_allclose(predicted, (ahead - behind) / 2, rtol=1e-4)


def test_the_gradient_is_finite_at_rest_in_still_air(torch):
    """Where every length that the equations divide by is zero."""
    airframe, velocity = frame("x500"), torch.zeros(3, requires_grad=True)
    motion = Motion(Vec3(0.0, 0.0, 0.229), ZERO, Vec3(*velocity), from_euler(0.0, 0.0, 0.0), ZERO, ZERO, ZERO)
    off = Command((0.0,) * 4, (None,) * 4)
    state, _ = STEP(airframe, still_air(airframe, airframe.dry), State(motion, at_rest(off), None), off)
    sum(state.motion.velocity_world).backward()
    assert velocity.grad.isfinite().all() and (velocity.grad > 0.5).all()


def limits(x):
    return clip(x, -1.0, 1.0), minimum(x, 1.0), maximum(x, -1.0), Vec3(x, x, x).limited(1.0).y


def test_no_limit_hides_a_nan(torch):
    assert np.isnan([limits(np.nan), limits(np.array(np.nan)), limits(torch.tensor(np.nan))]).all()
    assert np.isnan([evaluate(limits, np.nan, backend=backend) for backend in (Native, plain)]).all()


@pytest.mark.parametrize("backend", [Native, plain])
def test_an_impossible_operation_in_a_branch_not_taken_does_no_harm(backend):
    def guarded(x):
        return where(x > 0.0, sqrt(x - 1.0) + 1.0 / x + exp(1e3 - x), 7.0)

    assert evaluate(guarded, 0.0, backend=backend).item() == 7


def test_branching_on_a_value_is_refused():
    with pytest.raises(TypeError, match="where"):
        evaluate(lambda x: x if x > 0.0 else -x, 1.0)


def test_a_constant_is_not_mistaken_for_the_operation_of_that_number():
    assert evaluate(lambda x, y: (x + y, x + 1.0), 10.0, 5.0).ravel().tolist() == [15, 11]


@pytest.mark.parametrize("count", [1, 16, 37])
def test_a_block_updated_in_place_is_read_before_it_is_written(count):
    block = Block(Vec3(np.arange(count), 1.0, 2.0), count)
    rotate_twice, recorder = Native(lambda v: (Vec3(v.y, v.z, v.x),), [block], [block], repeats=2), Recorder(block, 3)
    for _ in range(2):
        rotate_twice()
        recorder.add()
    assert recorder.by_field()["y"][0].tolist() == [list(range(count)), [2] * count]
