"""The OMAV with 500 g off centre, against MuJoCo on RK4.

MuJoCo gets a tree of bodies: the frame, the payload, six hinged arms and six spinning rotors. It
composes the mass, runs the servos and motors, and finds the gyroscopic and reaction moments from
the multibody equations. The test supplies only k_f times speed squared along each rotor's own axis.

Covers: an off-centre payload, the origin's motion about the centre of mass, second-order motors and
servos, tilt geometry, drag torque, and both moments of a rotor's inertia.
"""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oracles.comparison import Path, gap_between, path_of
from sim.scripted import NO_AIR, exact_case, fly_script, series

mujoco = pytest.importorskip("mujoco", reason="mujoco comes with the dev extra")

AZIMUTHS = np.radians([270, 90, 30, 210, 330, 150])
SPINS = np.array([1, -1, 1, -1, -1, 1])
K_F, K_M, ROTOR_INERTIA = 1.8e-5, 0.015, 8e-5
PAYLOAD = {"mass": 0.5, "offset": [0.06, 0, -0.08]}
VELOCITY, RATES = [0.5, -0.3, 0.2], [0.4, -0.3, 0.6]
SPECK = 1e-9  # kg or kg m², where MuJoCo wants more than zero


def commands_at(time, trim):
    """About the trim: a thrust pulse, a rocking moment, and arms that swing by up to 40 degrees."""
    speeds = 25 * np.sin(5 * time) + 14 * np.cos(6 * time) * np.sin(AZIMUTHS) + 40 * np.sin(9 * time) * SPINS
    tilts = 0.55 * np.sin(3 * time) * np.sin(AZIMUTHS + 0.5) + 0.12 * np.sin(4 * time) + 0.1 * np.sin(11 * time) * SPINS
    return trim + np.concatenate([speeds, tilts])


def our_flight(commands, *changes, payload=PAYLOAD):
    case = exact_case(NO_AIR, *changes, vehicle="omav", payload=payload, initial={"velocity": VELOCITY, "rates": RATES})
    return fly_script(case, commands)[0]


def model_text(gearing, arm_inertia):
    """Our rotor has angular momentum but adds nothing to the inertia of the body or of its arm.

    A rotor `gearing` times lighter that spins `gearing` times faster tends to just that.
    """
    axial = ROTOR_INERTIA / gearing
    arms, actuators = [], []
    for i, (azimuth, spin) in enumerate(zip(AZIMUTHS, SPINS, strict=True)):
        outward = f"{np.cos(azimuth)} {np.sin(azimuth)} 0"
        # An armature of 1 loads the joint alone, so the gains below are the response's own coefficients.
        arms.append(f"""
          <body pos="{0.35 * np.cos(azimuth)} {0.35 * np.sin(azimuth)} 0">
            <joint name="tilt{i}" axis="{outward}" armature="1"/>
            <inertial pos="0 0 0" mass="{SPECK}" diaginertia="{arm_inertia} {arm_inertia} {arm_inertia}"/>
            <site name="hub{i}" pos="0 0 0.035"/>
            <body pos="0 0 0.035">
              <joint name="spin{i}" axis="0 0 {spin}" armature="1"/>
              <inertial pos="0 0 0" mass="{SPECK}" diaginertia="{axial / 2} {axial / 2} {axial}"/>
            </body>
          </body>""")
        # A second-order loop on the angle, given the command's integral, is the same loop on the speed.
        actuators.append(
            (
                f'<general joint="spin{i}" dyntype="integrator" gainprm="{45**2}" biastype="affine"'
                f' biasprm="0 {-(45**2)} {-2 * 0.7 * 45}"/>',
                f'<position joint="tilt{i}" kp="{76**2}" kv="{2 * 0.9 * 76}"/>',
                f'<motor site="hub{i}" gear="0 0 1 0 0 {-spin * K_M}"/>',
            )
        )
    return f"""
      <mujoco>
        <option timestep="0.001" integrator="RK4" gravity="0 0 -9.81"/>
        <worldbody>
          <body pos="0 0 50">
            <freejoint/>
            <inertial pos="0 0 0" mass="4.34" diaginertia="0.117 0.120 0.228"/>
            <body pos="0.06 0 -0.08"><inertial pos="0 0 0" mass="0.5" diaginertia="{SPECK} {SPECK} {SPECK}"/></body>
            {"".join(arms)}
          </body>
        </worldbody>
        <actuator>{"".join(line for kind in zip(*actuators, strict=True) for line in kind)}</actuator>
      </mujoco>"""


def fly_mujoco(trim, gearing=1000.0, arm_inertia=SPECK):
    model = mujoco.MjModel.from_xml_string(model_text(gearing, arm_inertia))
    data = mujoco.MjData(model)
    data.qvel[:6], data.qvel[7::2], data.qpos[7::2] = [*VELOCITY, *RATES], trim[:6] * gearing, trim[6:]
    data.act[:] = trim[:6] * gearing * 2 * 0.7 / 45

    def thrust(_, stage):
        stage.ctrl[12:] = K_F * (stage.qvel[7::2] / gearing) ** 2

    poses = [data.qpos[:7].copy()]
    mujoco.set_mjcb_control(thrust)  # called at each of RK4's stages
    try:
        for tick in range(200):
            data.ctrl[:12] = commands_at(tick / 100, trim) * np.repeat([gearing, 1], 6)
            mujoco.mj_step(model, data, 10)
            poses.append(data.qpos[:7].copy())
    finally:
        mujoco.set_mjcb_control(None)
    poses = np.array(poses)
    return Path(poses[:, :3], Rotation.from_quat(poses[:, 3:], scalar_first=True))


@pytest.fixture(scope="module")
def trim():
    flight = our_flight(0.0)
    return np.concatenate([series(flight, "rotor_speed")[0], series(flight, "tilt")[0]])


@pytest.fixture(scope="module")
def theirs(trim):
    return fly_mujoco(trim)


def ours(trim, *changes, **options):
    return path_of(our_flight(lambda time: commands_at(time, trim), *changes, **options))


def test_the_flights_agree(trim, theirs):
    gap = gap_between(ours(trim), theirs)
    print(f"\nMuJoCo: {gap}, over {theirs.metres:.1f} m and {theirs.degrees:.0f} deg")
    assert theirs.metres > 2 and theirs.degrees > 40
    assert gap.agrees, gap


def test_the_inertia_of_the_tilting_parts_which_we_leave_out_shows(trim):
    """Real discs on arms of 3.4e-4 kg m² are outside our model. The manual quotes the gap."""
    locked = np.array([0.117, 0.120, 0.228]) + 6 * (3.4e-4 + ROTOR_INERTIA * np.array([0.5, 0.5, 1]))
    theirs = fly_mujoco(trim, gearing=1.0, arm_inertia=3.4e-4)
    gap = gap_between(ours(trim, {"inertia": locked.tolist()}), theirs)
    print(f"\nMuJoCo with the inertia of arms and discs: {gap}")
    assert not gap.agrees


@pytest.mark.parametrize(
    "error",
    [
        {"inertia": [0.117 * 1.01, 0.120, 0.228]},
        {"propeller": {"inertia": ROTOR_INERTIA * 0.9}},
        {"propeller": {"torque_ratio": K_M * 1.02}},
        {"motor": {"damping": 0.73}},
        {"servo": {"frequency": 73}},
        {"delay": "1 ms"},
    ],
    ids=str,
)
def test_a_small_error_in_our_model_shows(trim, theirs, error):
    assert not gap_between(ours(trim, error), theirs).agrees


def test_a_payload_a_tenth_of_a_millimetre_out_of_place_shows(trim, theirs):
    assert not gap_between(ours(trim, payload={"mass": 0.5, "offset": [0.0601, 0, -0.08]}), theirs).agrees
