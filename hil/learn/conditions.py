"""The conditions that policies train on and baselines are tuned on. They scale with the vehicle."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hil.control.nominal import Nominal
from hil.learn.episode import Fixed, physics_step
from hil.learn.task import HOLD, Task
from hil.maths.scalar import GRAVITY
from hil.maths.tree import map_leaves
from hil.maths.vector import ONES, ZERO, Vec3
from hil.physics.airframe import at_rest
from hil.sim.layout import Layout, lay_out
from hil.spec import document
from hil.spec.cases import Case, cases_of
from hil.spec.errors import Place
from hil.spec.setpoints import Reference
from hil.spec.trials import Trials
from hil.spec.vehicle import read_vehicle

EPISODE = 10.0  # s
EXTRA_DELAY = 0.04  # s, at most, beyond the vehicle's own
_HIGH = 300.0  # m: room to fall while recovering


def case_for(vehicle_file: Path, name: str, **keys: Any) -> Case:
    """A scenario that is written in code. Its name keeps its draws apart from those of any file."""
    written = {"vehicle": str(vehicle_file), "duration": EPISODE, "expect": {"crashes": {"max": 0}}, **keys}
    return cases_of(document.from_python(written, Place(vehicle_file)), vehicle_file, name)[0]


class _Dice:
    def __init__(self, seed: int, count: int) -> None:
        self._rng, self._count = np.random.default_rng(seed), count

    def between(self, low: float, high: float) -> np.ndarray:
        return self._rng.uniform(low, high, self._count)

    def around(self, middle: float, reach: float) -> np.ndarray:
        return self.between(middle - reach, middle + reach)

    def chance(self, share: float) -> np.ndarray:
        return self.between(0, 1) < share

    def size(self, largest: float, share: float = 1.0) -> np.ndarray:
        """Mostly small, since precision is learnt in the quiet; zero outside `share` of the episodes."""
        return largest * self.between(0, 1) ** 2 * self.chance(share)


def _with_motors(layout: Layout, running: np.ndarray) -> Layout:
    command = layout.command._replace(speeds=tuple(speed * running for speed in layout.command.speeds))
    state = layout.state._replace(drives=at_rest(command))
    return layout._replace(state=state, command=command, queue=(command,) * len(layout.queue))


@dataclass(frozen=True)
class Conditions:
    vehicle_file: Path
    attitude_only: bool = False
    rotor_gusts: bool = True

    @property
    def case(self) -> Case:
        return case_for(
            self.vehicle_file,
            "training",
            track="attitude" if self.attitude_only else "pose",
            setpoint=[{"position": [0, 0, 1], "roll": 0, "pitch": 0, "yaw": 0}],
            wind={"speed": 0},
            tank={} if read_vehicle(str(self.vehicle_file), Path.cwd())[0].tank else None,
            bounds={"distance": 0.95 * _HIGH if self.attitude_only else "2 m + 2 span"},
        )

    def draw(self, seed: int, count: int, rate: float) -> Fixed:
        """`count` episodes, as leaves with one value each."""
        case, dice = self.case, _Dice(seed, count)
        nominal = Nominal(case.vehicle, rate)
        task = self._task(dice, nominal)
        drawn = case.trials(seed, range(count))
        values = {**drawn.values, **self._vehicles(dice, nominal), **self._starts(dice, nominal)}
        values["setpoint.0.position.2"] = task.position_world.z
        values.update({f"setpoint.0.{name}": x for name, x in zip(("roll", "pitch", "yaw"), task.angles, strict=True)})
        trials = Trials(drawn.index, drawn.seed, values)
        scenario = trials.applied_to(case.scenario)
        start = Reference(scenario.setpoint, leans=False).at(np.zeros(1))
        layout = lay_out(case, trials, start, nominal.allocate_about_origin, nominal.dt, physics_step(nominal.dt))
        if nominal.leans and not self.attitude_only:
            # There is no ground to take off from, so a fall with the motors stopped teaches spinning up.
            layout = _with_motors(layout, ~dice.chance(0.15) | (task.position_world.z < 3))
        motor = scenario.actual.motor
        told = motor.lag if self.attitude_only and motor.lag is not None else case.vehicle.motor.mean_lag
        return map_leaves(lambda leaf: np.broadcast_to(leaf, count), Fixed(layout, task, told, None))

    def _vehicles(self, dice: _Dice, nominal: Nominal) -> dict[str, np.ndarray]:
        vehicle = nominal.vehicle
        spare = vehicle.max_thrust * len(vehicle.rotors) / (vehicle.full_mass * GRAVITY) - 1
        spread = min(0.15, 0.2 * spare)
        values = {
            "actual.mass": vehicle.mass * dice.around(1, spread),
            # Long delays are the more common, because the margin is learnt only near its edge.
            "latency": np.maximum(*(dice.between(-vehicle.delay, EXTRA_DELAY) for _ in range(2))),
            "wind.speed": dice.size(0.8 * vehicle.scales()["speed"]["downwash"], 0.5),
            **{f"wind.direction.{axis}": dice.around(0, reach) for axis, reach in enumerate((1, 1, 0.3))},
        }
        if self.attitude_only:
            # With no memory, the policy meets steady loads by stiffness alone, which leaves little room for delay.
            values["latency"] = dice.between(0, EXTRA_DELAY) * dice.chance(0.2)
            if vehicle.motor.lag:
                lag = vehicle.motor.lag * np.where(dice.chance(0.5), 1.0, dice.between(0.43, 1.29))
                values["actual.motor.lag"] = lag
        else:
            for axis in range(3):
                values[f"actual.inertia.{axis}"] = vehicle.inertia[axis] * dice.around(1, 0.2)
                reach = max(0.015 * vehicle.span, 3 * vehicle.variation.center_of_mass)
                values[f"actual.center_of_mass.{axis}"] = dice.around(vehicle.center_of_mass[axis], reach)
            values["actual.propeller.thrust_coefficient"] = vehicle.propeller.thrust_coefficient * dice.around(
                1, spread * 2 / 3
            )
            for name in ("motor", "servo"):
                for field in ("lag", "lag_down", "frequency"):
                    if value := getattr(getattr(vehicle, name), field, None):
                        values[f"actual.{name}.{field}"] = value * dice.around(1, 0.25)
        if vehicle.tank:
            values["tank.fill"] = np.clip(dice.between(-0.15, 1.15), 0, 1)
        return values

    def _starts(self, dice: _Dice, nominal: Nominal) -> dict[str, np.ndarray]:
        tumbling = dice.chance(0.3 * self.attitude_only)
        reach = np.where(tumbling, math.pi, dice.size(math.radians(30)))
        spin = np.where(tumbling, 1.5, dice.size(1.0))
        return {
            **{f"initial.{name}": reach * dice.around(0, 1) for name in ("roll", "pitch", "yaw")},
            **{f"initial.rates.{axis}": spin * dice.around(0, 1) for axis in range(3)},
        }

    def _task(self, dice: _Dice, nominal: Nominal) -> Task:
        vehicle, free = nominal.vehicle, not nominal.leans
        weight, lowest = vehicle.mass * GRAVITY, vehicle.stance + 0.03 + 0.3 * vehicle.propeller.radius
        low = dice.chance(0.15)
        # Level and steeply tilted both need practice, and they meet different limits.
        tilt = math.radians(85) * free * dice.chance(0.7) * ~low
        angles = Vec3(tilt * dice.around(0, 1), tilt * dice.around(0, 1) * dice.chance(0.6), dice.around(0, math.pi))
        height = np.where(low, lowest + dice.size(3 * vehicle.propeller.radius), 3 + 2 * vehicle.span)
        load = np.sqrt(dice.size(1.0, 0.7))
        task = Task(
            position_world=Vec3(0.0, 0.0, height),
            angles=angles,
            lowest=lowest,
            phase=dice.between(0, HOLD),
            position_jump=ONES * dice.size(0.5 if free else 0.8, 0.35),
            angle_jump=Vec3(free, free, 1.0) * (dice.size(math.radians(30), 0.35) * ~low),
            sway_world=Vec3(1.0, 1.0, 0.5 * ~low) * dice.size(0.5 if free else 1.5, 0.25 if free else 0.5),
            angle_sway=ONES * (free * dice.size(math.radians(15), 0.2) * ~low),
            sway_rate=Vec3(*(dice.between(0.3, 1.8) for _ in range(3))),
            force_world=(ONES * 0.19 if free else Vec3(0.05, 0.05, 0.15)) * (weight * load),
            torque_body=(ONES * (0.019 * weight * vehicle.span) if free else nominal.authority * 0.2) * load,
            rotor_gust=dice.size(0.25 * vehicle.scales()["speed"]["downwash"], 0.6) * self.rotor_gusts,
            rotor_gust_time=dice.between(0.03, 0.3),
        )
        if not self.attitude_only:
            return task
        return task._replace(
            position_world=Vec3(0.0, 0.0, np.full_like(height, _HIGH)),
            position_jump=ZERO,
            sway_world=ZERO,
            angle_jump=ONES
            * np.sqrt(dice.size(math.radians(18) ** 2, 0.8))
            * Vec3(1.0, dice.chance(0.6), dice.chance(0.4)),
            angle_sway=ONES * dice.size(math.radians(15), 0.3),
            force_world=ZERO,
            torque_body=nominal.authority * (0.08 * load),
            rotor_gust=task.rotor_gust * 0.3,
        )
