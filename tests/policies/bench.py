"""Runs a manifest's two stages on their own, on a state that a test chooses."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from helpers import ROOT
from hil.control.action import Action
from hil.control.estimator import Estimator
from hil.control.nominal import Nominal
from hil.control.observation import Observation
from hil.control.stage import first_demand
from hil.maths.rotation import Quat
from hil.maths.vector import UP, Vec3
from hil.spec import document
from hil.spec.airframe import no_measurements
from hil.spec.errors import Place
from hil.spec.manifest import Manifest
from hil.spec.model import validate
from hil.spec.signals import Orders, Preview, Setpoint
from hil.spec.vehicle import read_vehicle
from policies.linear import MANIFEST

POSITION, VELOCITY, RATES, FORCE = np.array([[1, -2, 3], [0.4, 0.5, -0.6], [0.7, -0.8, 0.9], [0.1, 0.2, 9.0]])
AIM_POSITION, AIM_VELOCITY, AIM_ACCELERATION, AIM_RATES = np.array([[2, 1, 2.5], [-1, 0.2, 0], [3, 2, 1], [0.3, 0, 1]])
ATTITUDE, AIM_ATTITUDE = Rotation.from_euler("ZYX", [[2.5, -0.4, 0.7], [-1.9, 0.2, -0.3]])
PREVIEWS = np.arange(12.0).reshape(2, 2, 3)  # by time, then position and velocity
THRUST = 17.0

# From each frame's axes to the world's.
NED, FRD = Rotation.from_matrix([[[0, 1, 0], [1, 0, 0], [0, 0, -1]], np.diag([1, -1, -1])])
FRAMES = {
    "world": Rotation.identity(),
    "body": ATTITUDE,
    "heading": Rotation.from_euler("z", 2.5),
    "setpoint_heading": Rotation.from_euler("z", -1.9),
    "ned": NED,
    "setpoint_ned": Rotation.from_euler("z", -1.9) * FRD,
    "frd": ATTITUDE * FRD,
}


def quaternion(rotation):
    return Quat(*np.roll(rotation.as_quat(), 1))


def written_as(form, rotation):
    matrix = rotation.as_matrix()
    return {
        "xyzw": rotation.as_quat(canonical=True),
        "wxyz": np.roll(rotation.as_quat(canonical=True), 1),
        "euler": rotation.as_euler("ZYX")[::-1],
        "rotation_vector": rotation.as_rotvec(),
        "matrix_rows": matrix.ravel(),
        "matrix_columns": matrix.ravel(order="F"),
        "vee": (matrix - matrix.T)[[2, 0, 1], [1, 2, 0]] / 2,
    }[form]


class Bench:
    def __init__(self, vehicle="x500", **changes):
        self.vehicle = read_vehicle(vehicle, ROOT)[0]
        self.manifest = validate(Manifest, document.from_python({**MANIFEST, **changes}, Place(Path("p.yaml"))))
        self.manifest.check_against(self.vehicle)
        self.nominal = Nominal(self.vehicle, self.manifest.rate)
        blank = Estimator(self.nominal).start(no_measurements(self.vehicle))[0]
        self.estimate = blank._replace(
            position_world=Vec3(*POSITION),
            velocity_world=Vec3(*VELOCITY),
            attitude=quaternion(ATTITUDE),
            rates_body=Vec3(*RATES),
            specific_force_body=Vec3(*FORCE),
            actuators=self._actuators(blank.command, 200.0, 0.1),
            command=self._actuators(blank.command, 250.0, -0.2),
        )
        self._observation = Observation(self.nominal, self.manifest, "p")
        self._memory = self._observation.start(self.estimate)

    @staticmethod
    def _actuators(like, speed, tilt):
        return like._replace(
            speeds=tuple(speed + 10 * i for i in range(len(like.speeds))),
            tilts=tuple(None if blank is None else tilt * (i + 1) for i, blank in enumerate(like.tilts)),
        )

    def _demand(self, action):
        vectors = (Vec3(*vector) for vector in (AIM_POSITION, AIM_VELOCITY, AIM_ACCELERATION))
        setpoint = Setpoint(*vectors, quaternion(AIM_ATTITUDE), Vec3(*AIM_RATES))
        previews = tuple(Preview(Vec3(*position), Vec3(*velocity)) for position, velocity in PREVIEWS)
        return first_demand(Orders(setpoint, previews, 0.0), self.estimate, tuple(action))._replace(
            force_body=UP * THRUST
        )

    def observe(self, action=None, **state):
        """One tick, after the policy answered `action`."""
        demand = self._demand([0.0] * self.manifest.action_size(self.vehicle) if action is None else action)
        self._memory, demand = self._observation.step(self._memory, self.estimate._replace(**state), demand)
        assert len(demand.observation) == self.manifest.observation_size(self.vehicle)
        return demand.observation

    def act(self, action):
        return Action(self.nominal, self.manifest, "p").step(None, self.estimate, self._demand(action))[1]
