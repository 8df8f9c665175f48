"""All that is decided before any firmware runs."""

import numpy as np
import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st

from firmware.rigging import matched
from helpers import HOVER, ROOT, make_case, write
from hil.devices.autopilots.parameter_files import read_parameters, write_parameters
from hil.kernel.block import Block
from hil.run.firmware.plants import plants_of
from hil.run.match import Match
from hil.run.station import Unfit
from hil.spec.errors import InputError

X500 = str(ROOT / "fixtures/vehicles/x500.yaml")
STEP = [*HOVER["setpoint"], {"at": "1 s", "position": [0, 0, 2]}]


def values(rig, case=None, **options):
    setup = matched(rig, case, **options)[1].policy.setup
    return setup.values, setup.configuration


def test_px4_gets_the_geometry_in_its_own_axes():
    given, _ = values("px4")
    front_right = [given[f"CA_ROTOR0_{part}"] for part in ("PX", "PY", "PZ", "AZ", "KM")]
    assert front_right == pytest.approx([0.174, 0.174, -0.06, -1, 0.016])
    assert (given["CA_ROTOR1_PX"], given["CA_ROTOR1_KM"], given["PWM_MAIN_FUNC4"]) == (-0.174, -0.016, 104)
    assert given["MPC_THR_HOVER"] == pytest.approx(2.064 * 9.81 / (4 * 8.54858), rel=1e-3)


def test_arducopter_gets_a_frame_and_its_motor_order():
    given, configuration = values("ardupilot")
    # Its outputs are front right, rear left, front left, rear right. The x500's rotors go round clockwise.
    assert (given["FRAME_CLASS"], given["FRAME_TYPE"], configuration.outputs) == (1, 1, (0, 3, 1, 2))


@pytest.mark.parametrize(("rig", "gain"), [("px4", "MC_ROLLRATE_P"), ("ardupilot", "ATC_RAT_RLL_P")])
def test_stock_gains_are_changed_only_where_they_cannot_fly(rig, gain):
    assert not [name for name in values(rig)[0] if "RAT" in name]
    assert gain not in values(rig, make_case(vehicle="sprayer"))[0]
    assert values(rig, make_case(vehicle="crazyflie"))[0][gain] < 0.03


@pytest.mark.parametrize(
    ("rig", "name"),
    [
        *(("ardupilot", name) for name in ("AHRS_EKF_TYPE", "SIM_BARO_RND", "VISO_POS_X", "VISO_SCALE")),
        *(("px4", name) for name in ("EKF2_EV_POS_X", "EKF2_IMU_POS_Z", "EKF2_GPS_POS_Y", "MC_BAT_SCALE_EN")),
    ],
)
def test_a_parameter_file_cannot_change_what_the_firmware_senses(tmp_path, rig, name):
    assert values(rig, policy=str(write(tmp_path, "a.params", f"{name},10")))[0] == values(rig)[0]


def test_arducopter_is_held_to_its_estimator():
    assert values("ardupilot")[0]["AHRS_EKF_TYPE"] == 3


@pytest.mark.parametrize(("kind", "name"), [("px4", "THR_MDL_FAC"), ("ardupilot", "MOT_THST_EXPO")])
def test_a_parameter_file_cannot_rescale_a_companions_thrust(tmp_path, kind, name):
    write(tmp_path, "a.params", f"{name},0.125")
    rig = write(tmp_path, "rig.yaml", {"firmware": {"kind": kind, "command": ["a"], "parameters": "a.params"}})
    assert values(rig)[0][name] == 0.125
    assert values(rig, policy="pid")[0][name] == values(kind)[0][name]


@pytest.mark.parametrize("kind", ["px4", "px4-hitl", "ardupilot"])
def test_two_parameter_sets_are_not_compared_on_firmware_that_keeps_one(tmp_path, kind):
    rig = write(tmp_path, "rig.yaml", {"firmware": {"kind": kind, "address": "udpin:1"}})
    ours = str(write(tmp_path, "a.params", "A_GAIN,2"))
    with pytest.raises(InputError, match=r"rig\.yaml:\d+: .*a\.params and .* need different parameters"):
        matched(rig, policy=ours, baseline="firmware")
    assert values(rig, policy=ours)[0]["A_GAIN"] == values(rig, policy=ours, baseline=ours)[0]["A_GAIN"] == 2


def test_a_layout_that_fits_no_frame_is_left_to_px4(tmp_path):
    places = [(0.3, -0.05), (-0.3, -0.05), (-0.3, 0.05), (0.3, 0.05)]
    rotors = [{"position": [x, y, 0.06], "spin": ("ccw", "cw")[n % 2]} for n, (x, y) in enumerate(places)]
    case = make_case(vehicle=str(write(tmp_path, "long.yaml", {"extends": X500, "rotors": rotors})))
    assert values("px4", case)[0]["CA_ROTOR3_PY"] == -0.05
    with pytest.raises(Unfit, match="fit none of the plus and X frames"):
        matched("ardupilot", case)


@pytest.mark.parametrize(
    ("rig", "changes", "reason"),
    [
        ("px4", {"vehicle": "omav"}, "stock PX4 cannot drive omav"),
        ("ardupilot", {"vehicle": "omav"}, "stock ArduCopter cannot drive omav"),
        ("px4", {"initial": {"velocity": [1, 0, 0]}}, "starts from an upset"),
        ("px4", {"initial": {"attitude": "random"}}, "starts from an upset"),
        ("px4", {"vary": {"initial.offset.x": {"uniform": [0, 1]}}}, "starts from an upset"),
        ("px4", {"track": "attitude", "setpoint": [{**STEP[0], "roll": "5 deg"}]}, "starts tilted"),
        ("px4", {"events": [{"at": "1 s", "engage": "policy"}]}, "hands over"),
        ("px4", {"link": {"loss": "1 %"}}, "link faults"),
        ("px4", {"vehicle": "sprayer", "actual": {"sensors": {"ahrs": {"noise": "2 deg"}}}}, "sensors.ahrs"),
        ("px4", {"actual": {"sensors": {"imu": {"rate": "50 Hz"}}}}, "sensors.imu.rate"),
        ("ardupilot", {"initial": {"on_ground": True}}, "take off along a setpoint"),
        ("ardupilot", {"track": "attitude", "setpoint": STEP}, "a change of height"),
    ],
)
def test_what_firmware_cannot_honour_is_left_out(rig, changes, reason):
    with pytest.raises(Unfit, match=reason):
        matched(rig, make_case(**changes))


def test_a_mode_gets_moving_setpoints_only_if_the_rig_says_that_it_follows_them(tmp_path):
    def rig(**settings):
        return write(tmp_path, "rig.yaml", {"firmware": {"kind": "px4", "command": ["px4"], **settings}})

    with pytest.raises(Unfit, match="follows_setpoints"):
        matched(rig(mode="external1"), make_case(setpoint=STEP))
    follows = matched(rig(mode="external1", follows_setpoints=True), make_case(setpoint=STEP))[1]
    assert follows.policy.sha256 != matched(rig(mode="offboard"), make_case(setpoint=STEP))[1].policy.sha256


@pytest.mark.parametrize(("policy", "gives"), [("se3", "wrench"), (str(ROOT / "fixtures/policies/x500.onnx"), "")])
def test_a_policy_below_body_rates_is_refused(policy, gives):
    with pytest.raises(InputError, match=f"gives {gives}.* the lowest level that stock firmware takes"):
        matched("px4", policy=policy)


@pytest.mark.parametrize(
    ("firmware", "keys", "message"),
    [
        ({"kind": "px4"}, {}, "either 'command'"),
        ({"kind": "px4", "command": ["a"], "address": "udpin:1"}, {}, "either 'command'"),
        ({"kind": "px4-hitl", "command": ["a"]}, {}, "not started by hil"),
        ({"kind": "px4", "command": ["a"], "baud": 57600}, {}, "only for px4-hitl"),
        ({"kind": "px4", "command": ["a"], "mode": "ofboard"}, {}, "has no mode 'ofboard'"),
        ({"kind": "px4", "command": ["a"], "parameters": {"MPC_XY_P": "fast"}}, {}, "MPC_XY_P is 'fast'"),
        ({"kind": "px4", "command": ["a"], "parameters": "absent.params"}, {}, "cannot read"),
        ({"kind": "px4", "command": ["a"]}, {"clock": "wall"}, "a desktop build in lockstep"),
        ({"kind": "px4", "command": ["a"]}, {"wire_trials": 0}, "for a flight computer"),
    ],
)
def test_a_bad_rig_file_is_refused_with_its_line(tmp_path, firmware, keys, message):
    with pytest.raises(InputError, match=rf"rig\.yaml:\d+: .*{message}"):
        matched(write(tmp_path, "rig.yaml", {"firmware": firmware, **keys}))


@pytest.mark.parametrize(
    "text",
    [
        "# Onboard parameters for Vehicle 1\n#\n1\t1\tA_P\t0.150000000000000000\t9\n1\t1\tB\t-1\t6\n1\t154\tC\t2\t6\n",
        "\ufeff#NOTE: 02/01/2027 Frame : Quad\r\nA_P,0.15\r\n\r\nB,-1\r\n",
        "A_P      1.5E-01  # a comment\nb = -1\nB -1.0",
        "A_P;0,150\nB;\N{MINUS SIGN}1,0",
        "1\t1\tA_P\t0,15\t9\n1\t1\tB\t-1\t6",
        '"A_P";"0.15";\n"B";"-1";\n;;\n',
    ],
)
def test_parameter_files_are_read_as_people_save_them(tmp_path, text):
    (file := tmp_path / "saved.param").write_bytes(text.encode())
    assert {name: value for name, (value, _) in read_parameters(file).items()} == {"A_P": 0.15, "B": -1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A,1\nB,0,15", ":2: cannot read 'B,0,15'"),
        ("A;5,200", ":1: cannot read 'A;5,200'. Write .* a decimal point"),
        ("1 1 A 0,5", ":1: cannot read"),
        pytest.param("A," + "1" * 200_000 + "x", r":1: A is '1{60}'\.", id="long"),
        ("A,1\nA,2", ":2: A is already 1"),
        ("A,nan", ":1: A is 'nan'"),
        ("$(reboot),1", ":1: .* is not a parameter's name"),
        ("# nothing", "holds no parameters"),
    ],
)
def test_a_doubtful_parameter_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_parameters(write(tmp_path, "saved.param", text))


SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
NAMES = st.builds(str.__add__, st.sampled_from("AZ"), st.text("AZ_09", max_size=15))


@SEEDED
@for_any(st.dictionaries(NAMES, st.floats(-(2**100), 2**100, width=32) | st.integers(-(2**31), 2**31), min_size=1))
def test_a_parameter_file_that_hil_writes_reads_back_to_the_bit(tmp_path_factory, saved):
    write_parameters(file := tmp_path_factory.getbasetemp() / "written.params", saved, dict.fromkeys(saved, 9), 1)
    read = {name: value for name, (value, _) in read_parameters(file).items()}
    assert {name: np.float32(read[name]) if type(saved[name]) is float else read[name] for name in read} == saved


@SEEDED
@for_any(st.lists(st.sampled_from([*'Ab_1 \t\n\r,;="#.-e²\0', "1\t1\t", "nan", "1e99", "A,1\n"]), max_size=12))
def test_any_text_gives_parameters_or_a_message(tmp_path_factory, pieces):
    (file := tmp_path_factory.getbasetemp() / "any.params").write_bytes("".join(pieces).encode())
    try:
        assert all(abs(value) < 3.4e38 and name.isascii() for name, (value, _) in read_parameters(file).items())
    except InputError as error:
        assert "any.params" in str(error)


def test_a_lead_in_of_any_length_leaves_the_scenarios_weather_the_same():
    gust = {"at": "0.5 s", "gust": {"speed": 5, "direction": [1, 0, 0], "duration": "1 s"}}
    case = make_case(wind={"speed": 3, "turbulence": "light"}, events=[gust], initial={"on_ground": True})
    trial, firmware = case.trials(1, range(1)), matched("px4", case)[1].policy

    def winds(lead_in):
        plants = plants_of(Match(case, firmware, firmware), "policy", trial, 0.004)
        stopped, seen = Block(plants.calm.sense().read().actuators, 1), []
        for _ in range(lead_in):
            plants.calm.advance(stopped)
        assert not any(plants.calm._conditions.read().wind_world)
        plants.graded.take_over(plants.calm)
        plants.graded.apply(case.scenario.events[0])
        for _ in range(400):
            plants.graded.advance(stopped)
            seen.append(plants.graded._conditions.read().wind_world.x[0])
        assert plants.graded.recording()["position"].shape[1] == 401
        return np.array(seen)

    short, long = winds(100), winds(777)
    np.testing.assert_allclose(short, long, atol=1e-3)
    assert abs(short.argmax() * 0.004 - 1.0) < 0.2
