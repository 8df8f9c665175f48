"""Makes the tutorial's foreign.onnx. It knows nothing of hil, and so stands for a policy from another simulator.

A small network imitates a geometric controller for a 2.5 kg hexacopter that faces north. It reads three frames, newest
first, each of: target minus position (NED), velocity (NED), attitude (FRD to NED, scalar last) and rates (FRD).
It returns each motor's thrust, from -1 for none to 1 for full, in PX4's order for a hexacopter in X.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

MASS, INERTIA, ARM, TORQUE_RATIO, FULL_THRUST = 2.5, np.array([0.035, 0.035, 0.06]), 0.275, 0.016, 9.6
BEARINGS = np.radians([90, 270, 330, 150, 30, 210])  # clockwise from the nose
YAW_SIGNS = np.array([-1, 1, -1, 1, 1, -1])
MIXER = np.linalg.pinv([np.ones(6), -ARM * np.sin(BEARINGS), ARM * np.cos(BEARINGS), TORQUE_RATIO * YAW_SIGNS])
DOWN, FRAMES = np.array([0.0, 0.0, 1.0]), 3


def teacher(to_target, velocity, attitude, rates):
    force = MASS * (9.81 * DOWN - np.clip([5, 5, 16] * to_target - [4, 4, 7] * velocity, -6, 6))
    down = force / np.linalg.norm(force, axis=1, keepdims=True)
    right = np.cross(down, [1.0, 0.0, 0.0])
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    wanted = Rotation.from_matrix(np.stack([np.cross(right, down), right, down], axis=2))
    error = np.clip((wanted.inv() * attitude).as_rotvec(), -0.5, 0.5)
    torque = INERTIA * (-np.array([90, 90, 8]) * error - np.array([15, 15, 4]) * rates)
    thrusts = np.c_[(force * attitude.apply(DOWN)).sum(axis=1), torque] @ MIXER.T
    return np.clip(2 * thrusts / FULL_THRUST - 1, -1, 1)


def lessons(count, random):
    size = random.uniform(0.1, 1, (count, 1)) ** 2
    to_target, velocity, turn, rates = (size * random.normal(0, s, (count, 3)) for s in (0.5, 0.8, 0.3, 1.5))
    attitude = Rotation.from_rotvec(turn)
    now = np.c_[to_target, velocity, attitude.as_quat(canonical=True), rates]
    earlier = [now + size * random.normal(0, 0.1, now.shape) for _ in range(FRAMES - 1)]
    observations, actions = np.hstack([now, *earlier]), teacher(to_target, velocity, attitude, rates)
    return torch.tensor(observations).float(), torch.tensor(actions).float()


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    observations, actions = lessons(200_000, np.random.default_rng(0))
    layers = torch.nn.Linear(13 * FRAMES, 64), torch.nn.Linear(64, 64), torch.nn.Linear(64, 6)
    network = torch.nn.Sequential(layers[0], torch.nn.SiLU(), layers[1], torch.nn.SiLU(), layers[2])
    optimiser, steps = torch.optim.Adam(network.parameters()), 20_000
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(observations), (256,))
        optimiser.zero_grad()
        (network(observations[batch]) - actions[batch]).abs().mean().backward()
        optimiser.step()
        schedule.step()
    file, batched = Path(__file__).with_name("foreign.onnx"), {"observation": {0: "batch"}}
    torch.onnx.export(network, observations[:1], file, input_names=["observation"], dynamic_axes=batched, dynamo=False)


if __name__ == "__main__":
    main()
