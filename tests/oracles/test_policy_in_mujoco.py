"""The shipped OMAV policy in closed loop with MuJoCo, whose arms and discs have inertia that it never met."""

from collections import deque

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import ROOT, make_case, make_match
from hil.control.stack import Stack
from hil.kernel.native import Native
from hil.maths.rotation import Quat
from hil.maths.vector import Vec3
from hil.physics.airframe import Command
from hil.physics.body import Wrench
from hil.spec.signals import Measurements, Orders, Setpoint
from oracles.test_mujoco import K_F, model_text

mujoco = pytest.importorskip("mujoco", reason="mujoco comes with the dev extra")

TARGET = np.array([0, 0, 50.0])


def rms_errors(controller, roll):
    """In m and degrees, with 500 g off centre and the vehicle file's noise and delays."""
    match, wanted = make_match(make_case(vehicle="omav"), controller), Rotation.from_euler("x", roll, degrees=True)
    nominal, noise = match.nominal("policy"), np.random.default_rng(0).normal
    stack = Stack(nominal, match.flying("policy"), "pose", 1, Native)
    stack.orders.write(Orders(Setpoint(Vec3(*TARGET), attitude=Quat(*wanted.as_quat(scalar_first=True))), (), 0.0))
    thrusts, tilts = nominal.allocator.allocate(Wrench(Vec3(*wanted.inv().apply([0, 0, 4.34 * 9.81])), Vec3(0, 0, 0)))
    command = np.concatenate([np.sqrt(np.divide(thrusts, K_F)), tilts])

    model = mujoco.MjModel.from_xml_string(model_text(1.0, 3.4e-4))
    data = mujoco.MjData(model)
    data.qpos[3:7], data.qvel[7::2], data.qpos[7::2] = wanted.as_quat(scalar_first=True), command[:6], command[6:]
    data.act[:] = command[:6] * 2 * 0.7 / 45
    poses, velocity, errors = deque([data.qpos[:7].copy()], 2), np.zeros(3), []
    for _ in range(800):
        poses.append(data.qpos[:7].copy())
        now, seen = (Rotation.from_quat(pose[3:], scalar_first=True) for pose in (poses[1], poses[0]))
        felt = now.inv().apply((data.qvel[:3] - velocity) / 0.01 + [0, 0, 9.81])
        velocity = data.qvel[:3].copy()
        pose = (
            Vec3(*noise(poses[0][:3], 0.0005)),
            Quat(*(seen * Rotation.from_rotvec(noise(0, 0.00175, 3))).as_quat(scalar_first=True)),
        )
        actuators = Command(tuple(data.qvel[7::2]), tuple(data.qpos[7::2]))
        inertial = Vec3(*noise(data.qvel[3:6], 0.02)), Vec3(*noise(felt, 0.5))
        stack.measurements.write(Measurements(*inertial, *pose, 0.01, None, None, actuators, None))
        stack.step("policy")
        data.ctrl[:12], command = command, stack.command.read_table()[:, 0]
        for _ in range(10):
            data.ctrl[12:] = K_F * data.qvel[7::2] ** 2
            mujoco.mj_step(model, data)
        errors.append((np.linalg.norm(poses[1][:3] - TARGET), np.degrees((wanted.inv() * now).magnitude())))
    return np.sqrt(np.mean(np.square(errors[200:]), axis=0))


@pytest.mark.parametrize("roll", [0, 60])
def test_the_policy_holds_its_pose_and_beats_the_pd(roll):
    ours, theirs = rms_errors(ROOT / "fixtures/policies/omav.onnx", roll), rms_errors("pd", roll)
    print(
        f"\nAt {roll}°: {1000 * ours[0]:.1f} mm and {ours[1]:.2f}°; PD {1000 * theirs[0]:.0f} mm and {theirs[1]:.1f}°"
    )
    assert theirs[0] == pytest.approx(0.1226, rel=0.1)
    assert (ours < [0.03, 2]).all()
    assert (ours < 0.5 * theirs).all()
