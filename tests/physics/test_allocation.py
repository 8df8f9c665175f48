import numpy as np
import pytest

from hil.control.allocation import Allocator, effectiveness
from hil.maths.tree import leaves
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics.actuator import Moving
from hil.physics.body import NO_WRENCH, Wrench
from hil.physics.rotor import loads, place
from physics.shipped import RPM, assert_reads, frame, nominal

WEIGHT = 4.34 * 9.81
MATRIX = """
    -1     0     1     0    .5      0      -.5      0      -.5      0       .5      0
     0     0     0     0   -.866    0       .866    0      -.866    0       .866    0
     0     1     0     1    0       1       0       1       0       1       0       1
     .015 -.35   .015  .35 -.0075   .175   -.0075  -.175   -.0075  -.175   -.0075   .175
     0     0     0     0    .013   -.3031   .013    .3031  -.013   -.3031  -.013    .3031
    -.35  -.015 -.35   .015 -.35   -.015   -.35     .015   -.35     .015   -.35    -.015
"""


def rolled(degrees):
    return Wrench(Vec3(0.0, np.sin(np.radians(degrees)), np.cos(np.radians(degrees))) * WEIGHT, ZERO)


def delivered(name, thrusts, tilts):
    """What the simulator's own rotors make of an allocation."""
    airframe, wrench = frame(name), NO_WRENCH
    for rotor, thrust, tilt in zip(airframe.rotors, thrusts, tilts, strict=True):
        speed = Moving(nominal(name).speed_for(thrust), 0.0)
        placed = place(rotor, None if tilt is None else Moving(tilt, 0.0))
        wrench += loads(rotor, airframe.propeller, placed, speed, ZERO, ZERO).wrench
    return wrench


def test_omav_matrix():
    matrix = effectiveness(frame("omav"))
    np.testing.assert_allclose(matrix.ravel(), np.array(MATRIX.split(), float), atol=5e-5)
    np.testing.assert_allclose(matrix @ matrix.T, np.diag([3, 3, 6, 0.36818, 0.36818, 0.73635]), atol=6e-6)


@pytest.mark.parametrize(
    ("wrench", "thrusts", "tilts", "efficiency"),
    [
        (rolled(0), "7.096 " * 6, "0.00 " * 6, "1.000"),
        (rolled(60), "3.548 3.548" + " 11.220" * 4, "0.00 0.00 -71.57 71.57 -71.57 71.57", "0.819"),
        (Wrench(Vec3(-WEIGHT, 0.0, 0.0), ZERO), "14.192 14.192" + " 7.096" * 4, "90 -90 -90 90 90 -90", "0.750"),
        (
            Wrench(Vec3(5.0, 0.0, WEIGHT), Vec3(0.5, 0.0, 0.0)),
            "6.822 7.757 7.380 6.910 6.910 7.380",
            "-13.96 12.56 6.40 -7.01 -7.01 6.40",
            None,
        ),
    ],
    ids=["hover", "roll 60", "pitch 90", "general"],
)
def test_omav_cases(wrench, thrusts, tilts, efficiency):
    allocated = nominal("omav").allocator.allocate(wrench)
    assert_reads(allocated[0], thrusts)
    assert_reads(np.degrees(allocated[1]), tilts)
    assert leaves(delivered("omav", *allocated)) == pytest.approx(leaves(wrench), abs=1e-4)
    if efficiency:
        assert_reads(WEIGHT / sum(allocated[0]), efficiency)


def test_omav_speeds():
    omav = nominal("omav")
    assert_reads([omav.speed_for(thrust) / RPM for thrust in (7.0959, 3.548, 11.220)], "5996 4240 7539")
    assert_reads([omav.thrust_at(1500 * RPM), omav.vehicle.max_thrust], "0.444 15.99")


def test_at_90_degrees_of_roll_two_arms_idle_where_they_are():
    previous = (0.3, -0.2, -1.5, 1.5, -1.5, 1.5)
    thrusts, tilts = nominal("omav").allocator.allocate(rolled(90), previous)
    assert_reads(thrusts, "0.444 0.444" + " 12.290" * 4)
    assert_reads(np.degrees(tilts[2:]), "-90.00 90.00 -90.00 90.00")
    assert tilts[:2] == previous[:2]


def test_those_arms_are_below_idle_from_87_degrees():
    unlimited = Allocator(frame("omav"), 0.0, 15.99)
    assert unlimited.allocate(rolled(87))[0][0] < 0.444 < unlimited.allocate(rolled(86))[0][0]


def test_arms_wind_on_through_a_loop_and_unwind_at_the_end_of_their_travel():
    allocator, path = nominal("omav").allocator, [(0.0,) * 6]
    pitches = np.radians(np.arange(5, 1200, 10))
    for pitch in pitches:
        path.append(allocator.allocate(Wrench(Vec3(-np.sin(pitch), 0.0, np.cos(pitch)) * WEIGHT, ZERO), path[-1])[1])
    first_arm = np.degrees(path)[1:, 0]
    # This arm takes a third of the force along x and a sixth of that along z.
    wound = np.degrees(np.unwrap(np.arctan2(np.sin(pitches) / 3, np.cos(pitches) / 6)))
    assert first_arm == pytest.approx(np.where(wound > 1080, wound - 360, wound), abs=1e-3) and wound[-1] > 1080


def test_a_saturated_omav_gives_up_force_and_keeps_torque():
    wanted = Wrench(Vec3(40.0, 0.0, 120.0), Vec3(1.0, -0.5, 0.8))
    thrusts, tilts = nominal("omav").allocator.allocate(wanted)
    force, torque = delivered("omav", thrusts, tilts)
    assert_reads(max(thrusts), "15.99")
    assert torque == pytest.approx(wanted.torque, abs=1e-4)
    assert force.unit() == pytest.approx(wanted.force.unit(), abs=1e-5) and force.norm() < 100


def test_a_saturated_quad_gives_up_yaw_and_keeps_roll_and_thrust():
    wanted = Wrench(UP * 176.58, Vec3(10.0, 0.0, 20.0))
    force, torque = delivered("sprayer", *nominal("sprayer").allocator.allocate(wanted))
    assert (force.z, torque.x, torque.y) == pytest.approx((176.58, 10, 0), abs=1e-6)
    assert 0.5 < torque.z < 2.156


def test_quad_mixer_signs_and_the_sprayers_authority():
    signs = np.sign(effectiveness(frame("sprayer"))[3:, 1::2].T)
    assert signs.tolist() == [[-1, -1, -1], [-1, 1, 1], [1, 1, -1], [1, -1, 1]]
    assert_reads(nominal("sprayer").authority, "25.12 25.12 2.155")  # 2.156 before the torque ratio is rounded
