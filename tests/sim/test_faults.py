"""Each fault against a value worked out by hand."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import HOVER, ROOT, fly, make_case, make_match, write
from hil.physics.wall import wall_effect
from hil.run.batch import simulate
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.replay import direct_pilot
from hil.run.room.conditions import why_not
from hil.run.station import Unfit
from hil.spec.cases import read_cases
from hil.spec.errors import InputError
from hil.spec.rig import read_rig
from hil.spec.signals import Ending
from sim.scripted import NO_AIR, X500_HOVER, exact_case, fly_script, series

MASS, ARM, RADIUS, INERTIA = 2.064, 0.174, 0.127, np.array([0.0239, 0.0239, 0.0440])  # of the x500
THRUST = MASS * 9.81 / 4
MOVING = {"velocity": [1, 0, 0], "rates": [0.2, 0.3, 0.5]}


def at(time, **action):
    return {"at": time, **action}


def acceleration(flight, name, tick, trial=0):
    return np.diff(series(flight, name, trial)[tick : tick + 2], axis=0)[0] / 0.01


def hover(*events, trials=range(1), duration=0.5, **scenario):
    return fly_script(exact_case(NO_AIR, duration=duration, events=list(events), **scenario), X500_HOVER, trials)


def sprayer(*events, speed=200.0, duration=0.5, **scenario):
    return fly_script(exact_case(vehicle="sprayer", duration=duration, events=list(events), **scenario), speed)


def rows(signal, trial=0):
    return np.array(signal)[:, :, trial].T


def rotations(signal):
    return Rotation.from_quat(rows(signal), scalar_first=True)


def test_a_weak_rotor_loses_its_share_of_thrust_and_torque_while_the_fault_lasts():
    flight, _ = hover(at(0.1, rotor={"index": 0, "strength": "60 %", "duration": 0.02}))
    lost = 0.4 * THRUST  # at the front right, turning counter-clockwise
    assert acceleration(flight, "velocity", 10)[2] == pytest.approx(-lost / MASS, rel=2e-3)
    assert acceleration(flight, "rates", 10) == pytest.approx(lost * np.array([ARM, ARM, 0.016]) / INERTIA, rel=2e-3)
    assert [abs(acceleration(flight, "velocity", tick)[2]) > 0.1 for tick in range(9, 13)] == [False, True, True, False]


def test_strength_and_duration_differ_between_trials_and_rotors_fail_together():
    events = [at(0.1, rotor={"index": i, "strength": 0.9, "duration": 0.1}) for i in range(4)]
    vary = {"events.0.rotor.strength": {"uniform": [0.895, 0.905]}, "events.1.rotor.duration": {"uniform": [0.08, 0.1]}}
    case = exact_case(NO_AIR, duration=0.25, events=events, vary=vary)
    flight, _ = fly_script(case, X500_HOVER, range(20))
    strength, duration = case.trials(1, range(20)).values.values()
    impulse = THRUST * ((1 - strength) * 0.1 + 0.1 * np.ceil(duration * 100) / 100 + 2 * 0.1 * 0.1)
    assert flight.channels["velocity"].values[2, 20] == pytest.approx(-impulse / MASS, rel=2e-3)
    assert np.ptp(impulse) > 0.03 * impulse.mean()


def test_a_dead_rotor_runs_down_with_its_lag_and_starts_again():
    flight, sensed = hover(at(0.1, rotor={"index": 2, "dead": True, "duration": 0.2}))
    speeds = series(flight, "rotor_speed") / X500_HOVER
    assert speeds[15] == pytest.approx([1, 1, math.exp(-0.05 / 0.025), 1], rel=1e-3)
    assert speeds[32, 2] == pytest.approx(1 - math.exp(-0.02 / 0.0125), rel=1e-3)
    assert sensed.actuators.speeds[2][30, 0] < 1 < series(flight, "rotor_speed_command")[25, 2]


def test_servos_stick_jam_and_slow_down_each_on_its_own():
    events = [
        at(0, servo={"index": 1, "rate_limit": "0.2 rad/s"}),
        at(0.3, servo={"index": 2, "stuck": True, "duration": 0.3}),
        at(0.3, servo={"index": 3, "stuck_at": "-10 deg"}),
    ]
    case = exact_case(vehicle="omav", duration=1, events=events)
    tilts = series(fly_script(case, lambda time: [600.0] * 6 + [0.5 * time] * 6)[0], "tilt")
    assert tilts[90, 1] - tilts[40, 1] == pytest.approx(0.1, rel=1e-3)
    assert tilts[60, 2] == pytest.approx(tilts[30, 0], abs=5e-4) and tilts[60, 0] > tilts[30, 0] + 0.14
    assert tilts[90, 2] == pytest.approx(tilts[90, 0], abs=1e-4)
    assert tilts[90, 3] == pytest.approx(math.radians(-10), abs=1e-4)


@pytest.mark.parametrize("sensor", ["gyro", "accelerometer"])
def test_an_inertial_bias_shows_from_the_first_sample_and_ends_on_time(sensor):
    healthy, faulty = (
        rows(getattr(hover(*events)[1], f"{sensor}_body"))
        for events in ([], [at(0, **{sensor: {"bias": [0.1, -0.2, 0.3], "duration": 0.2}})])
    )
    assert (faulty - healthy)[:20] == pytest.approx(np.tile([0.1, -0.2, 0.3], (20, 1)), abs=1e-5)
    assert (faulty == healthy)[20:].all()


def test_noise_has_its_deviation_is_independent_and_is_the_same_in_any_batch():
    events = [
        at(0.5, gyro={"noise": 0.1}),
        at(0.5, accelerometer={"noise": 2}),
        at(0.5, mocap={"position_noise": "3 cm", "attitude_noise": "0.05 rad"}),
    ]
    _, sensed = hover(*events, duration=2, trials=range(16))
    signals = (sensed.gyro_body, sensed.accelerometer_body, sensed.mocap_position_world, sensed.mocap_attitude[1:])
    errors = np.concatenate([np.array(signal) - np.array(signal)[:, :1] for signal in signals])
    assert abs(errors[:, :50]).max() < 1e-3
    errors = errors[:, 50:].reshape(12, -1)
    assert errors.std(axis=1) == pytest.approx(np.repeat([0.1, 2, 0.03, 0.05 / 2], 3), rel=0.06)
    assert abs(np.corrcoef(errors) - np.eye(12)).max() < 0.08
    _, alone = hover(*events, duration=2, trials=range(5, 6))
    assert (rows(alone.gyro_body) == rows(sensed.gyro_body, 5)).all()


@pytest.mark.parametrize(
    ("sensor", "effect", "signals", "age"),
    [
        ("gyro", "freeze", ["gyro_body"], None),
        ("accelerometer", "freeze", ["accelerometer_body"], None),
        ("mocap", "freeze", ["mocap_position_world", "mocap_attitude"], "mocap_age"),
        ("mocap", "dropout", ["mocap_position_world", "mocap_attitude"], "mocap_age"),
        ("ahrs", "freeze", ["ahrs_attitude"], "ahrs_age"),
        ("ahrs", "dropout", ["ahrs_attitude"], "ahrs_age"),
    ],
)
def test_a_frozen_sample_looks_fresh_and_a_dropped_one_ages(sensor, effect, signals, age):
    _, healthy = sprayer(initial=MOVING)
    _, faulty = sprayer(at(0.1, **{sensor: {effect: True, "duration": 0.2}}), initial=MOVING)
    for name in ("gyro_body", "accelerometer_body", "mocap_position_world", "mocap_attitude", "ahrs_attitude"):
        expected = rows(getattr(healthy, name))
        assert (expected[29] != expected[9]).any()
        if name in signals:
            expected[10:30] = expected[9]
        assert (rows(getattr(faulty, name)) == expected).all()
    if age:
        older = np.r_[np.zeros(10), 0.01 * np.arange(1, 21) * (effect == "dropout"), np.zeros(20)]
        assert (getattr(faulty, age) - getattr(healthy, age))[:, 0] == pytest.approx(older, abs=1e-5)


def test_a_pose_jump_moves_the_position_in_the_world_and_flips_about_the_body():
    jump = at(0.1, pose_jump={"position": [0.3, 0, -0.1], "roll": "180 deg", "duration": 0.2})
    (_, healthy), (_, faulty) = (hover(*events, initial={**MOVING, "yaw": "40 deg"}) for events in ([], [jump]))
    during = np.r_[np.zeros(10), np.ones(20), np.zeros(20)][:, None]
    moved = rows(faulty.mocap_position_world) - rows(healthy.mocap_position_world)
    assert moved == pytest.approx(during * [0.3, 0, -0.1], abs=1e-5)
    turned = rotations(healthy.mocap_attitude).inv() * rotations(faulty.mocap_attitude)
    assert abs(turned.as_rotvec()) == pytest.approx(during * [math.pi, 0, 0], abs=1e-5)


def test_an_ahrs_errs_in_its_euler_angles():
    events = at(0, ahrs={"bias": ["2 deg", 0, "-30 deg"], "duration": 0.5}), at(0.5, ahrs={"noise": "3 deg"})
    healthy, faulty = (
        rotations(sprayer(*some, duration=3, initial={"yaw": "50 deg"})[1].ahrs_attitude).as_euler("xyz", degrees=True)
        for some in ([], events)
    )
    assert (faulty - healthy)[:50] == pytest.approx(np.tile([2, 0, -30], (50, 1)), abs=0.01)
    assert (faulty - healthy)[50:].std() == pytest.approx(3, rel=0.1)


def test_the_gauge_is_wrong_and_the_tank_is_not():
    events = [
        at(0.1, tank_gauge={"bias": "20 %", "duration": 0.1}),
        at(0.2, tank_gauge={"bias": "-80 %", "duration": 0.1}),
        at(0.3, tank_gauge={"reading": "100 %", "duration": 0.1}),
    ]
    flight, sensed = sprayer(*events, tank={"fill": "50 %"})
    assert sensed.tank_liquid[:, 0] == pytest.approx(np.repeat([5, 7, 0, 10, 5], 10))
    assert series(flight, "tank_liquid") == pytest.approx(5)


def test_a_sagging_battery_lowers_the_top_speed():
    sag = at(0.1, battery={"sag": "30 %", "duration": 0.5})
    case = exact_case({"battery": {"resistance": 0}}, vehicle="sprayer", duration=1, events=[sag])
    flight, _ = fly_script(case, 316.0)
    assert series(flight, "voltage")[[10, 11, 60, 61], 0] == pytest.approx(50.4 * np.array([1, 0.7, 0.7, 1]), rel=2e-3)
    assert series(flight, "rotor_speed")[[59, 99], 0] == pytest.approx([316 * 0.7 * 4.2 / 3.7, 316], rel=2e-3)


def test_the_wall_effect_at_two_radii_and_at_its_clamp():
    assert 7.096 * np.array(wall_effect(2 * RADIUS, RADIUS)) == pytest.approx([0.0532, 0.0355], abs=5e-5)
    assert wall_effect(0.5 * RADIUS, RADIUS) == pytest.approx((0.03, 0.02))


@pytest.mark.parametrize("standing", [True, False])
def test_a_wall_pulls_the_vehicle_and_tips_it_toward_itself(standing):
    wall, setpoint = {"distance": 0.4, "direction": [0, -2, 0]}, [{"position": [3, 7, 50]}]
    given = {"wall": wall} if standing else {}
    flight, _ = hover(*[at(0.1, wall={**wall, "duration": 0.01})] * (not standing), setpoint=setpoint, **given)
    near, far = (2 * THRUST * (RADIUS / gap) ** 2 for gap in (0.4 - ARM, 0.4 + ARM))
    tick, roll = 0 if standing else 10, 0.02 * (near - far) * ARM + 0.03 * (near + far) * 0.06
    expected = np.array([0, -0.03, -0.02]) * (near + far) / MASS
    assert acceleration(flight, "velocity", tick)[[0, 2]] == pytest.approx(expected[[0, 2]], abs=2e-4)
    assert acceleration(flight, "velocity", tick)[1] == pytest.approx(expected[1], rel=5e-3)
    assert acceleration(flight, "rates", tick) == pytest.approx([roll / INERTIA[0], 0, 0], abs=2e-3)
    if not standing:
        assert abs(np.array([acceleration(flight, "rates", tick) for tick in (9, 11)])).max() < 1e-3


def test_a_blade_tip_on_a_wall_is_a_crash_but_not_once_the_wall_has_gone():
    vary = {"wall.distance": {"uniform": [1, 2]}}
    case = exact_case(NO_AIR, duration=0.5, initial={"velocity": [5, 0, 0]}, wall={"distance": 1}, vary=vary)
    flight, _ = fly_script(case, X500_HOVER, range(8))
    due = (case.trials(1, range(8)).values["wall.distance"] - ARM - RADIUS) / 5
    assert (flight.ending == Ending.WALL_STRIKE).all() and flight.end_time == pytest.approx(due + 0.005, abs=0.0055)
    assert not hover(at(0, wall={"distance": 1, "duration": 0.1}), initial={"velocity": [5, 0, 0]})[0].crashed.any()


def test_a_foot_can_touch_the_wall_first():
    feet = {"feet": [[0.5, 0, -0.2], [-0.1, 0.1, -0.2], [-0.1, -0.1, -0.2]]}
    endings = [
        fly_script(exact_case(feet, duration=0.1, wall={"distance": d}), X500_HOVER)[0].ending for d in (0.49, 0.51)
    ]
    assert np.ravel(endings).tolist() == [Ending.WALL_STRIKE, Ending.COMPLETED]


def test_a_shove_lasts_as_long_as_each_trial_says():
    vary = {"events.0.push.duration": {"uniform": [0.001, 0.2]}}
    case = exact_case(NO_AIR, duration=0.4, events=[at(0.1, push={"force": [5, 0, 0], "duration": 0.1})], vary=vary)
    (duration,) = case.trials(1, range(8)).values.values()
    speed = fly_script(case, X500_HOVER, range(8))[0].channels["velocity"].values[0, -1]
    assert speed == pytest.approx(5 * duration / MASS, rel=1e-3)


def test_a_flight_is_untouched_until_its_faults_start():
    late = [at(1, rotor={"index": 0, "strength": 0.5}), at(1, gyro={"noise": 1}), at(1, mocap={"dropout": True})]
    healthy, faulty = (series(fly(make_case(events=events)), "position") for events in ([], late))
    assert (healthy == faulty)[:101].all() and abs(healthy - faulty).max() > 0.05


def test_the_batch_descends_on_a_stale_pose_as_the_flight_computer_does():
    vary = {"events.0.mocap.duration": {"choice": [0.3, 0.51, 0.52, 1.5]}}
    events = [at(0.2, mocap={"dropout": True, "duration": 1})]
    match = make_match(make_case(duration=2.5, events=events, vary=vary))
    trials = match.case.trials(1, range(16))
    batch = simulate(match, "policy", trials)
    durations, firsts = np.unique(trials.values["events.0.mocap.duration"], return_index=True)
    assert len(durations) == 4
    for duration, i in zip(durations, firsts, strict=True):
        trial = trials.take(slice(i, i + 1))
        wired = simulate(match, "policy", trial, direct_pilot(match, "policy", trial))
        assert series(batch, "position", i) == pytest.approx(series(wired, "position"), abs=1e-4)
        assert (series(wired, "position")[-1, 2] < 1) == (duration > 0.51)


def test_sensor_faults_cross_the_wire_unchanged():
    events = [
        at(0.1, tank_gauge={"reading": 0}),
        at(0.2, ahrs={"dropout": True, "duration": 0.3}),
        at(0.3, mocap={"freeze": True, "duration": 0.2}),
        at(0.4, gyro={"bias": [0.02, 0, 0], "noise": 0.05}),
        at(0.6, pose_jump={"position": [0.1, 0, 0]}),
        at(0.7, ahrs={"freeze": True, "duration": 0.2}),
    ]
    match = make_match(make_case(vehicle="sprayer", tank={"fill": 0.5}, duration=1.5, events=events))
    trial = match.case.trials(1, range(1))
    batch, wired = (simulate(match, "policy", trial, pilot) for pilot in (None, direct_pilot(match, "policy", trial)))
    assert series(batch, "position") == pytest.approx(series(wired, "position"), abs=1e-4)


WEAK = {"index": 0, "strength": 0.5}


@pytest.mark.parametrize(
    ("vehicle", "events", "said"),
    [
        ("x500", [at(1, rotor={"index": 4, "dead": True})], "rotor.index: x500 has rotors 0 to 3"),
        ("x500", [at(1, rotor={"index": 0})], "does nothing. Give one of: strength, dead"),
        ("x500", [at(1, rotor={"index": 0, "dead": False})], "dead: 'false' would do nothing"),
        ("x500", [at(1, rotor={**WEAK, "dead": True})], "'dead' would hide it"),
        ("x500", [at(1, rotor={**WEAK, "duration": "1 ms"})], "at least 10 ms"),
        ("x500", [at(1, servo={"index": 0, "stuck": True})], "has no servos"),
        ("omav", [at(1, servo={"index": 0, "rate_limit": 30})], "a healthy servo is limited"),
        ("omav", [at(1, servo={"index": 0, "stuck_at": "2000 deg"})], "travels 1080 deg"),
        ("x500", [at(1, gyro={"dropout": True})], "Use 'freeze'"),
        ("x500", [at(0, mocap={"freeze": True})], "later than 0 s"),
        ("x500", [at(1, ahrs={"freeze": True})], "has no AHRS"),
        ("sprayer", [at(1, pose_jump={"yaw": "90 deg"})], "from its AHRS"),
        ("sprayer", [at(1, mocap={"attitude_noise": "1 deg"})], "from its AHRS"),
        ("x500", [at(1, tank_gauge={"reading": 0})], "has no tank"),
        ("x500", [at(1, battery={"sag": 0.1})], "has no battery"),
        ("x500", [at(1, wall={"distance": 1, "direction": [0, 0, 1]})], "horizontal"),
        ("x500", [at(1, push={"duration": 1})], "push does nothing"),
        ("x500", [at(0.5, rotor=WEAK), at(1, rotor=WEAK)], "events.1: rotor 0 still has its fault from 0.5 s"),
        ("x500", [at(1, rotor=WEAK), at(1, rotor={"index": 0, "dead": True})], "still has its fault"),
        ("x500", [at(0.5, mocap={"freeze": True}), at(1, pose_jump={"yaw": "1 deg"})], "still has its fault"),
    ],
)
def test_a_fault_that_could_not_act_is_refused_with_its_line(tmp_path, vehicle, events, said):
    file = write(tmp_path, "case.yaml", {**HOVER, "vehicle": vehicle, "events": events})
    with pytest.raises(InputError, match=rf"case.yaml:\d\d: .*{said}"):
        read_cases(file)


def test_a_fault_cannot_be_shorter_than_a_sample_nor_vary_its_rotor():
    with pytest.raises(InputError, match="between two samples"):
        make_case(actual={"sensors": {"mocap": {"rate": 10}}}, events=[at(1, mocap={"freeze": True, "duration": 0.05})])
    with pytest.raises(InputError, match="for_each"):
        make_case(events=[at(1, rotor=WEAK)], vary={"events.0.rotor.index": {"choice": [0, 1]}})


def test_a_weak_rotor_can_die_later():
    flight, _ = hover(at(0.1, rotor=WEAK), at(0.2, rotor={"index": 0, "dead": True}))
    assert series(flight, "rotor_speed")[[20, 49], 0] == pytest.approx([X500_HOVER, 0], abs=0.1)


GPS = {"firmware": {"kind": "px4", "command": ["px4"], "position": "gps"}}


@pytest.mark.parametrize(
    ("rig", "changes", "reason"),
    [
        ("px4", {"vehicle": "sprayer", "events": [at(1, ahrs={"freeze": True})]}, "'ahrs' fault"),
        ("ardupilot", {"vehicle": "sprayer", "events": [at(1, tank_gauge={"reading": 0})]}, "'tank_gauge' fault"),
        (GPS, {"events": [at(1, pose_jump={"position": [1, 0, 0]})]}, "'pose_jump' fault"),
    ],
)
def test_a_rig_that_cannot_stage_a_fault_leaves_the_scenario_out(tmp_path, rig, changes, reason):
    name = rig if isinstance(rig, str) else str(write(tmp_path, "rig.yaml", rig))
    with Harness(Options(name), workers=1, flying=False) as harness, pytest.raises(Unfit, match=reason):
        harness.match(make_case(**changes))


def test_a_room_stages_neither_a_wall_nor_a_fault():
    room = read_rig("vicon")[0].vicon
    for reason, changes in {
        "wall": {"wall": {"distance": 1}},
        "timed 'rotor'": {"events": [at(1, rotor=WEAK)]},
    }.items():
        match = make_match(make_case(**changes))
        assert reason in why_not(match, room, match.case.scenario)


def test_the_bench_leaves_out_the_death_of_its_real_rotor(tmp_path):
    def case(index):
        events = [at(1, rotor={"index": index, "dead": True})]
        hover = {"extends": str(ROOT / "scenarios/any/hover.yaml"), "events": events}
        return read_cases(write(tmp_path, "scenarios/any/hover.yaml", hover))[0]

    with Harness(Options("bench"), workers=1, flying=False) as harness:
        harness.match(case(1))
        with pytest.raises(Unfit, match="stops rotor 0"):
            harness.match(case(0))
