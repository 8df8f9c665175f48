import numpy as np
import pytest

from hil.maths.scalar import GRAVITY
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics import air
from hil.physics.actuator import Moving
from hil.physics.rotor import induced_velocity, inflow_sensitivity, loads, place
from physics.shipped import assert_reads, frame, vehicle

HEIGHTS = np.array([0.5, 1, 2, 4])  # rotor radii
FORWARD = Vec3(1.0, 0.0, 0.0)
FAN = air.Fan(ZERO, FORWARD, 6.0, 0.5)


def neighbours(name):
    first, *others = (rotor.position for rotor in frame(name).rotors)
    return [(first - other).dot(first - other) for other in others]


def omav_rotor_force(airspeed, speed=(4.34 * GRAVITY / 6 / 1.8e-5) ** 0.5):
    airframe = frame("omav")
    rotor = airframe.rotors[0]
    return loads(rotor, airframe.propeller, place(rotor, None), Moving(speed, 0.0), ZERO, ZERO, airspeed).wrench.force


def test_ground_effect_of_a_lone_rotor():
    assert_reads(air.ground_gain(HEIGHTS, 1.0, [], 0.0), "1.3333 1.0667 1.0159 1.0039")
    assert_reads(air.ground_gain(1.0, 1.0, [], 0.0, upness=0.5), "1.0159")


@pytest.mark.parametrize(
    ("name", "ratios"), [("omav", "1.4114 1.1277 1.0544 1.0194"), ("sprayer", "1.4884 1.2015 1.1076 1.0396")]
)
def test_ground_effect_with_neighbours(name, ratios):
    radius = vehicle(name).propeller.radius
    assert_reads(air.ground_gain(HEIGHTS * radius, radius, neighbours(name), vehicle(name).body_lift), ratios)


def test_ground_effect_is_clamped_and_fades_with_speed_and_tilt():
    assert_reads(air.ground_gain(np.array([0.25, 0.0, -1.0]), 1.0, [], 0.0), "1.3333 " * 3)
    assert air.ground_gain(0.5, 1.0, [1.0] * 5, 2.0) == pytest.approx(1 / 0.6)
    assert air.ground_gain(0.5, 1.0, [], 0.0, advance=1.0) == pytest.approx(1 / (1 - 0.125))
    assert air.ground_gain(0.5, 1.0, [], 0.0, upness=-1.0) == 1


def test_rotor_and_body_drag():
    assert_reads(omav_rotor_force(FORWARD * 2.0), "-0.101 0.000 7.096")
    assert_reads(air.body_drag(FORWARD * 5.0, frame("omav").drag_area), "-0.919 0.000 0.000")


@pytest.mark.parametrize(("name", "figures"), [("omav", "6.30 5.33"), ("sprayer", "4.19 6.25")])
def test_induced_velocity_and_inflow_sensitivity(name, figures):
    craft = vehicle(name)
    blades, thrust = craft.propeller, craft.mass * GRAVITY / len(craft.rotors)
    sensitivity = inflow_sensitivity(blades.thrust_coefficient, blades.radius)
    assert_reads([induced_velocity(thrust, blades.radius), sensitivity], figures)


def test_inflow_takes_thrust_within_its_clamps():
    ratios = omav_rotor_force(UP * np.array([1.0, 50.0, -50.0])).z / omav_rotor_force(ZERO).z
    assert_reads(ratios, "0.944 0.500 1.300")
    assert omav_rotor_force(UP * 3.0, speed=0.0) == ZERO


def test_dryden_scales():
    lengths, deviations = air.dryden_scales(10.0, 7.7)
    assert_reads([*lengths, *deviations], "67.37 67.37 10.00 1.454 1.454 0.770")
    assert air.dryden_scales(0.5, 7.7) == air.dryden_scales(3.048, 7.7)
    assert air.dryden_scales(900.0, 7.7)[0] == pytest.approx([304.8] * 3)


@pytest.mark.parametrize("travel", [0.1, 1.0])
def test_dryden_keeps_its_variance_and_has_the_standards_correlation(travel):
    rng, lengths, deviations = np.random.default_rng(1), Vec3(20.0, 20.0, 10.0), Vec3(1.454, 1.454, 0.77)
    state = air.dryden_start(rng.normal(size=(5, 20_000)))
    before = np.array(air.dryden_wind(state, deviations, FORWARD))
    for _ in range(round(20 / travel)):
        state = air.dryden_step(state, lengths, travel, rng.normal(size=(3, 20_000)))
    after = np.array(air.dryden_wind(state, deviations, FORWARD))
    assert before.std(axis=1) == pytest.approx(deviations, rel=0.02)
    assert after.std(axis=1) == pytest.approx(deviations, rel=0.02)
    # At x lengths: exp(-x) along the wind, and (1 - x/2) exp(-x) across it.
    correlations = [np.corrcoef(a, b)[0, 1] for a, b in zip(before, after, strict=True)]
    assert correlations == pytest.approx([np.exp(-1), 0.5 * np.exp(-1), 0], abs=0.025)


def test_fan_jet():
    jet = air.jet(FAN, Vec3(4.0, 0.35, 0.0))
    assert_reads([jet.speed, jet.half_width, 1 / jet.eddy_rate], "2.386 0.376 0.086")
    assert_reads(air.jet(FAN, FORWARD * np.array([4.0, 2.0, -0.1])).speed, "4.35 6.00 0.00")


def test_fan_eddies_have_their_intensity_and_correlate_by_distance():
    hubs = [rotor.position for rotor in frame("omav").rotors]
    eddies = [Vec3(*draws) for draws in np.random.default_rng(2).normal(size=(6, 3, 40_000))]
    mixed = air.correlated(eddies, hubs, 0.376)
    expected = [[np.exp(-(a - b).norm() / 0.376) for a in hubs] for b in hubs]
    np.testing.assert_allclose(np.cov([eddy.y for eddy in mixed]), expected, atol=0.025)
    wind = np.array(air.fan_wind(FAN, Vec3(4.0, 0.35, 0.0), mixed[-1]))
    assert wind.mean(axis=1) == pytest.approx([2.386, 0, 0], abs=0.01)
    assert wind.std(axis=1) == pytest.approx([0.25 * 2.386] * 3, rel=0.02)


def test_a_gust_rises_and_falls_once():
    assert air.gust_shape(np.array([-1, 0, 0.5, 1, 2, 3]), 2.0) == pytest.approx([0, 0, 0.5, 1, 0, 0])
