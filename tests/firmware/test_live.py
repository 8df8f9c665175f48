"""Against real firmware, wherever HIL_PX4, HIL_ARDUPILOT and HIL_PX4_NOLOCKSTEP name its builds."""

import os
import shlex

import pytest

from firmware.live import desktop_board, graded, needs
from helpers import HOVER, ROOT, command, latest_record, make_case, run, write
from hil.devices.autopilots.parameter_files import number_text
from hil.run.firmware.controller import setup_of
from hil.run.network import on_loopback_only
from hil.run.process import Program
from hil.spec.firmware import Firmware

BOTH = [pytest.param("px4", marks=needs("HIL_PX4")), pytest.param("ardupilot", marks=needs("HIL_ARDUPILOT"))]
SMOOTH = {"sensors": {"imu": {"gyro": {"vibration": 0}, "accelerometer": {"vibration": 0, "walk": 0}}}}
ELSEWHERE = [{"at": "0 s", "position": [3, -2, 2], "yaw": "130 deg"}]


def one(folder, rig, *arguments, settings=None, **changes):
    write(folder, "scenarios/case.yaml", {**HOVER, "duration": "5 s", "trials": 1, **changes})
    write(folder, "rig.yaml", {"extends": str(ROOT / "rigs" / f"{rig}.yaml"), "firmware": settings or {}})
    return graded(folder, "scenarios", "--rig=rig.yaml", *arguments)["case"]


def complaints(result):
    return " ".join(check["measured"] for check in result["checks"] if check["verdict"] != "pass")


def needed(kind):
    return setup_of(make_case().vehicle, Firmware(kind=kind, address="/dev/null"), False, {}, {}).values


@pytest.mark.parametrize("rig", BOTH)
def test_flies_the_shipped_scenarios(tmp_path, rig):
    names = ["any/hover", "any/figure_eight", "any/gust", *(f"sprayer/tank_{f}" for f in ("empty", "half", "full"))]
    results = graded(tmp_path, *(ROOT / "scenarios" / f"{name}.yaml" for name in names), f"--rig={rig}", "--trials=1")
    assert sorted(results) == sorted(names)
    for result in results.values():
        assert (result["trials"], result["crashes"]) == (1, 0), complaints(result)
        assert result["metrics"]["position_rms"]["policy"] < 0.25
        (flight,) = result["wire"]
        assert flight["reported"].keys() == {"firmware", "commit", "parameters_sha256"}
        assert any("Disarm" in message for message in flight["messages"]), "it has landed"
        assert any(file.endswith((".ulg", ".BIN")) for file in flight["files"])
    hashes = {
        result["vehicle"]["name"]: result["wire"][0]["reported"]["parameters_sha256"] for result in results.values()
    }
    for result in results.values():
        assert result["wire"][0]["reported"]["parameters_sha256"] == hashes[result["vehicle"]["name"]]
    assert hashes["x500"] != hashes["sprayer"]


@pytest.mark.parametrize(("position", "within"), [("mocap", 0.025), ("gps", 0.15)])
@pytest.mark.parametrize("rig", BOTH)
def test_frames_and_origin_add_no_error(tmp_path, rig, position, within):
    expect = {"position_rms": {"max": within}, "attitude_rms": {"max": "2 deg"}}
    result = one(tmp_path, rig, settings={"position": position}, setpoint=ELSEWHERE, actual=SMOOTH, expect=expect)
    assert result["verdict"] == "pass", complaints(result)


@pytest.mark.parametrize("rig", BOTH)
def test_a_companion_gets_the_thrust_and_rates_that_it_asks_for(tmp_path, rig):
    expect = {"position_rms": {"max": "1.5 cm"}}
    result = one(tmp_path, rig, "--policy=indi", "--baseline=firmware", settle="2 s", expect=expect)
    assert result["verdict"] == "pass", complaints(result)
    assert [flight["side"] for flight in result["wire"]] == ["policy", "baseline"]


@pytest.mark.parametrize("rig", BOTH)
def test_flies_a_hexarotor_and_a_crazyflie(tmp_path, rig):
    places = [(0.26, 0.15), (0, -0.3), (-0.26, 0.15), (0.26, -0.15), (0, 0.3), (-0.26, -0.15)]
    rotors = [{"position": [x, y, 0.06], "spin": "cw" if n < 3 else "ccw"} for n, (x, y) in enumerate(places)]
    six = {"extends": str(ROOT / "fixtures/vehicles/x500.yaml"), "mass": 3, "inertia": [0.05, 0.05, 0.09]}
    for vehicle in (str(write(tmp_path, "six.yaml", {**six, "rotors": rotors})), "crazyflie"):
        result = one(tmp_path, rig, vehicle=vehicle)
        assert result["verdict"] == "pass", complaints(result)


@pytest.mark.parametrize("rig", BOTH)
def test_two_parameter_sets_are_compared(tmp_path, rig):
    weak = {
        "px4": "1\t1\tMPC_XY_VEL_MAX\t0.2\t9\n1\t1\tCAL_ACC0_ID\t7\t6\n",
        "ardupilot": "ANGLE_MAX,1000\nPSC_JERK_XY,1\n",
    }
    write(tmp_path, "weak.params", weak[rig])
    moving = [HOVER["setpoint"][0], {"at": "0.5 s", "over": "3 s", "position": [3, 0, 1.5]}]
    result = one(tmp_path, rig, "--policy=weak.params", "--baseline=firmware", setpoint=moving)
    assert result["metrics"]["position_rms"]["ratio"] > 2
    assert len({flight["reported"]["parameters_sha256"] for flight in result["wire"]}) == 2


@pytest.mark.parametrize(
    ("rig", "parameters", "message"),
    [
        pytest.param("px4", {"MPC_XY_PP": 1}, "has no parameter MPC_XY_PP (rig.yaml:", marks=needs("HIL_PX4")),
        pytest.param("px4", {"MPC_ALT_MODE": 1.5}, "MPC_ALT_MODE is 1, not 1.5", marks=needs("HIL_PX4")),
        pytest.param("px4", {"SYS_HAS_NUM_DIST": 1}, "refused to arm: Preflight Fail: Dist", marks=needs("HIL_PX4")),
        pytest.param("ardupilot", {"PSC_PP": 1}, "has no parameter PSC_PP (rig.yaml:", marks=needs("HIL_ARDUPILOT")),
        pytest.param("ardupilot", {"ANGLE_MAX": 9000}, "PreArm: Check ANGLE_MAX", marks=needs("HIL_ARDUPILOT")),
    ],
)
def test_bad_parameters_are_a_rig_error_with_the_reason(tmp_path, rig, parameters, message):
    result = one(tmp_path, rig, settings={"parameters": parameters})
    assert result["verdict"] == "rig_error"
    assert message in complaints(result)


@needs("HIL_ARDUPILOT")
def test_arducopter_never_flies_on_the_true_state(tmp_path):
    write(tmp_path, "truth.params", "AHRS_EKF_TYPE,10")
    blind = {"duration": "15 s", "events": [{"at": "1 s", "mocap": {"dropout": True}}]}
    result = one(tmp_path, "ardupilot", "--policy=truth.params", expect={"position_rms": {"max": "15 cm"}}, **blind)
    assert result["verdict"] == "fail", complaints(result)


@needs("HIL_ARDUPILOT")
def test_a_failsafe_fails_the_trial(tmp_path):
    fence = {"FENCE_ENABLE": 1, "FENCE_TYPE": 2, "FENCE_RADIUS": 30, "FENCE_ACTION": 2}
    shove = [{"at": "1 s", "push": {"force": [60, 0, 0], "duration": "3 s"}}]
    result = one(tmp_path, "ardupilot", settings={"parameters": fence}, events=shove, bounds={"distance": 500})
    assert result["verdict"] == "fail"
    assert "left mode guided for land" in complaints(result)


@pytest.mark.parametrize(
    ("rig", "settings", "verdict"),
    [
        pytest.param("px4", {"mode": "hold", "position": "gps"}, "pass", marks=needs("HIL_PX4")),
        pytest.param("px4", {"mode": "external1"}, "rig_error", marks=needs("HIL_PX4")),
        pytest.param("ardupilot", {"mode": "17"}, "pass", marks=needs("HIL_ARDUPILOT")),
        pytest.param("ardupilot", {"mode": "loiter"}, "pass", marks=needs("HIL_ARDUPILOT")),
    ],
)
def test_a_named_mode_is_flown_or_refused(tmp_path, rig, settings, verdict):
    result = one(tmp_path, rig, settings=settings, expect={"position_rms": {"max": "30 cm"}})
    assert result["verdict"] == verdict, complaints(result)
    assert verdict == "pass" or "refused mode external1" in complaints(result)


@pytest.mark.parametrize("rig", BOTH)
def test_firmware_that_someone_else_started_is_fresh_for_each_trial(tmp_path, rig):
    values = {name: number_text(value) for name, value in needed(rig).items()}
    if rig == "px4":
        address, scripts = "udpin:14549", os.path.join(os.path.dirname(os.environ["HIL_PX4"]), "..", "etc")
        write(tmp_path, "start.sh", ". etc/init.d-posix/rcS; true")
        given = " ".join(f"PX4_PARAM_{name}={value}" for name, value in values.items())
        start = f'while PX4_SYS_AUTOSTART=10016 {given} "$HIL_PX4" -d -i 200 -s start.sh {scripts}; do :; done'
        settings = {"kind": rig, "address": address, "simulator": "tcpin:4760"}
    else:
        write(tmp_path, "defaults.parm", "".join(f"{name} {value}\n" for name, value in values.items()))
        start = '"$HIL_ARDUPILOT" --model JSON:127.0.0.1 --defaults defaults.parm --home 47.397742,8.545594,1,0'
        settings = {"kind": rig, "address": "tcp:127.0.0.1:5760"}
    write(tmp_path, "scenarios/case.yaml", {**HOVER, "trials": 2})
    write(tmp_path, "rig.yaml", {"firmware": settings, "start_timeout": "30 s"})
    test = shlex.join(command("pytest", "scenarios", "--rig=rig.yaml"))
    both = Program("the test", on_loopback_only(["sh", "-c", f"({start}) & exec {test}"]), tmp_path)
    try:
        both.child.wait(300)
    finally:
        both.close()
    (result,) = latest_record(tmp_path)["scenarios"]
    assert (result["verdict"], result["trials"]) == ("pass", 2), complaints(result)


@pytest.mark.parametrize("rig", BOTH)
def test_doctor_finds_the_firmware_well(tmp_path, rig):
    done = run(tmp_path, "hil", "doctor", f"--rig={rig}")
    assert done.returncode == 0, done.stdout
    assert "its estimate follows the simulator" in done.stdout


def over_a_cable(folder, parameters, hil=True):
    write(folder, "scenarios/case.yaml", {**HOVER, "duration": "5 s", "trials": 2})
    # Whether this host keeps time is not what is tested.
    write(folder, "rig.yaml", {"extends": str(ROOT / "rigs/px4-hitl.yaml"), "longest_stall": "200 ms"})
    with desktop_board(folder / "board", parameters, hil) as port:
        return graded(folder, "scenarios", "--rig=rig.yaml", HIL_PX4_PORT=port)["case"]


@needs("HIL_PX4_NOLOCKSTEP")
def test_hitl_flies_over_a_pseudo_terminal(tmp_path):
    result = over_a_cable(tmp_path, needed("px4-hitl"))
    assert (result["verdict"], result["trials"]) == ("pass", 2), complaints(result)
    assert latest_record(tmp_path)["rig"]["emulated"]


@needs("HIL_PX4_NOLOCKSTEP")
def test_hitl_refuses_px4_that_is_not_in_hil_mode(tmp_path):
    result = over_a_cable(tmp_path, needed("px4-hitl"), hil=False)
    assert result["verdict"] == "rig_error"
    assert "does not say HIL mode" in complaints(result)


@needs("HIL_PX4_NOLOCKSTEP")
def test_hitl_lists_the_parameters_to_set(tmp_path):
    result = over_a_cable(tmp_path, {**needed("px4-hitl"), "CA_ROTOR2_KM": -0.05})
    assert result["verdict"] == "rig_error"
    assert "CA_ROTOR2_KM is -0.05, not 0.016" in complaints(result)
    (file,) = (tmp_path / "reports").glob("2*/flights/case/*/needed.params")
    assert "CA_ROTOR2_KM\t0.016\t9" in file.read_text()
