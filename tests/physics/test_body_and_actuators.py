import numpy as np
import pytest

from hil.maths.rotation import LEVEL, from_euler
from hil.maths.scalar import GRAVITY
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics.actuator import Moving, follow
from hil.physics.airframe import Command, State, at_rest, step, still_air
from hil.physics.body import Motion, add_mass, specific_force_at
from hil.physics.contact import ground_reaction, legs
from hil.physics.rotor import loads, place
from physics.shipped import RPM, assert_reads, frame, nominal, vehicle

OMAV_HOVER = (4.34 * GRAVITY / 6 / 1.8e-5) ** 0.5


def loaded_omav():
    return add_mass(frame("omav").dry, 0.5, Vec3(0.06, 0.0, -0.08))


def response(actuator, start, command, steps, dt=0.001):
    states = [Moving(start, 0.0)]
    for _ in range(steps):
        states.append(follow(actuator, states[-1], command, dt)[0])
    return np.array([state.value for state in states])


def torque_of(name, speed, tilt=None, rates=ZERO, **propeller):
    """Of the first rotor, about its own hub."""
    airframe = frame(name)
    rotor = airframe.rotors[0]
    placed = place(rotor, tilt)
    return loads(rotor, airframe.propeller._replace(**propeller), placed, speed, placed.hub, rates).wrench.torque


@pytest.mark.parametrize(("name", "speed"), [("sprayer", "184.1"), ("crazyflie", "1516"), ("x500", "769.5")])
def test_hover_speed(name, speed):
    """The x500 needs 769.6 rad/s at its unrounded mass of 2.06432 kg."""
    assert_reads(nominal(name).speed_for(vehicle(name).mass * GRAVITY / 4), speed)


@pytest.mark.parametrize("name", ["crazyflie", "omav"])
def test_thrust_over_weight(name):
    craft = vehicle(name)
    assert_reads(craft.max_thrust * len(craft.rotors) / (craft.mass * GRAVITY), "2.25")


def test_positive_roll_raises_the_left_side_and_positive_pitch_lowers_the_nose():
    assert (from_euler(0.1, 0.0, 0.0).matrix() @ Vec3(0.0, 1.0, 0.0)).z > 0
    assert (from_euler(0.0, 0.1, 0.0).matrix() @ Vec3(1.0, 0.0, 0.0)).z < 0


def test_an_offset_mass_moves_the_centre_and_skews_the_inertia():
    mass, center, inertia = loaded_omav()
    assert_reads([mass, *center], "4.84 0.00620 0.00000 -0.00826")
    assert_reads([*inertia.diagonal(), inertia.x.z, inertia.z.x], "0.11987 0.12448 0.22961 0.00215 0.00215")


def test_an_imu_off_the_centre_feels_the_lever_terms():
    assert_reads(specific_force_at(-loaded_omav().center, ZERO, UP * 3.0, UP * 2.0), "0.0558 -0.0124 0.0000")


def test_omav_rotor_step():
    speeds = response(frame("omav").motor, 0.0, 1.0, 300)
    assert_reads([speeds[50], 100 * (speeds.max() - 1)], "0.805 4.6")


def test_omav_servo_step():
    tilts = response(frame("omav").servo._replace(rate_limit=1e9), 0.0, 1.0, 100)
    assert_reads([tilts[25], np.interp(0.9, tilts[:60], np.arange(60))], "0.603 45")


def test_a_servo_keeps_to_its_rate_limit_and_its_travel():
    servo = frame("omav").servo
    tilts = response(servo, 0.0, 100.0, 3000)
    assert np.diff(tilts).max() == pytest.approx(0.008)
    assert_reads(np.interp(np.pi, tilts[:1000], np.arange(1000)) / 1000, "0.39")
    assert tilts[-1] == tilts.max() == pytest.approx(6 * np.pi)


def test_a_first_order_motor_is_exact_at_any_step():
    speeds = response(frame("sprayer").motor, 0.0, 1.0, 200)
    assert_reads([speeds[35], *np.diff(np.interp([0.1, 0.9], speeds, np.arange(201)))], "0.632 76.9")
    assert_reads(response(frame("sprayer", 0.01).motor, 1.0, 0.0, 1, 0.01)[1], "0.7515")


def test_the_x500_motor_slows_at_half_the_pace():
    motor = frame("x500").motor
    assert response(motor, 0.0, 1.0, 25)[-1] == pytest.approx(1 - np.exp(-2))
    assert response(motor, 1.0, 0.0, 25)[-1] == pytest.approx(np.exp(-1))


def test_omav_rotor_moments():
    """The first rotor spins counter-clockwise on an arm along -y."""
    hover, upright = Moving(OMAV_HOVER, 0.0), Moving(0.0, 0.0)
    drag = torque_of("omav", hover, upright)
    assert_reads(drag, "0.000 0.000 -0.106")
    assert_reads(torque_of("omav", Moving(OMAV_HOVER, 10_000 * RPM), upright) - drag, "0.000 0.000 -0.084")
    assert_reads(torque_of("omav", hover, Moving(0.0, 6.0)) - drag, "0.301 0.000 0.000")
    assert_reads(torque_of("omav", hover, upright, Vec3(0.0, -6.0, 0.0)) - drag, "0.301 0.000 0.000")


def test_rotor_inertia_gives_the_sprayers_yaw_a_zero():
    def yaw(speed, rate):
        return torque_of("sprayer", Moving(speed, rate), inertia=3e-3).z

    per_speed, per_rate = yaw(184.6, 0.0) - yaw(183.6, 0.0), yaw(184.1, 1.0) - yaw(184.1, 0.0)
    assert_reads([per_rate / per_speed, per_rate / per_speed / 0.035], "0.36 10")


def test_sprayer_rotor_on_a_stand():
    airframe = frame("sprayer")
    rotor, speeds = airframe.rotors[0], Moving(np.array([100.0, 200.0, 300.0]), 0.0)
    wrench = loads(rotor, airframe.propeller, place(rotor, None), speeds, rotor.position, ZERO).wrench
    assert_reads(wrench.force.z, "5.789 23.158 52.105")
    # The file gives the torque ratio to four figures.
    assert -wrench.torque.z == pytest.approx([0.2283, 0.9132, 2.0547], rel=2e-4)


def test_omav_legs():
    springs = legs(4.34, 4)
    assert_reads([*springs, (4 * springs.stiffness / 4.34) ** 0.5], "5322 76.0 70")


@pytest.mark.parametrize(("sliding", "friction"), [(1.0, 0.6), (0.025, 0.3)])
def test_friction_is_coulomb_and_fades_towards_rest(sliding, friction):
    velocity = Vec3(sliding, 0.0, 0.0)
    wrench, support = ground_reaction(legs(4.34, 4), frame("omav").feet, 0.218, LEVEL.matrix(), velocity, ZERO)
    assert_reads(support, "42.575")
    assert wrench.force == pytest.approx((-friction * support, 0, support))


def test_the_ground_never_pulls():
    assert ground_reaction(legs(4.34, 4), frame("omav").feet, 0.218, LEVEL.matrix(), UP * 1.0, ZERO)[1] == 0


def test_the_omav_rests_two_millimetres_deep_and_reads_one_g():
    airframe, off = frame("omav"), Command((0.0,) * 6, (0.0,) * 6)
    state = State(Motion(UP * 0.22, ZERO, ZERO, LEVEL, ZERO, ZERO, ZERO), at_rest(off), None)
    for _ in range(300):
        state, readings = step(airframe, still_air(airframe, airframe.dry), state, off, 0.001)
    assert_reads([state.motion.position_world.z, *readings.specific_force_body], "0.21800 0.00 0.00 9.81")
