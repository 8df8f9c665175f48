"""A policy's output, as its manifest describes it, turned into a demand."""

import itertools
from collections.abc import Sequence

from hil.control.conventions import Axes, read_as
from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.control.stage import Demand, Stage
from hil.maths.scalar import GRAVITY, Scalar, clip
from hil.maths.tree import leaves, map_leaves, rebuild
from hil.maths.vector import UP, ZERO, Vec3
from hil.spec.manifest import Manifest, Output
from hil.spec.vehicle import Vehicle


def clipped_action(manifest: Manifest, vehicle: Vehicle, action: Sequence[Scalar]) -> tuple[Scalar, ...]:
    limits = [output.limits for output in manifest.outputs for _ in range(output.width(vehicle))]
    return tuple(clip(value, *limit) if limit else value for value, limit in zip(action, limits, strict=True))


class Action(Stage):
    def __init__(self, nominal: Nominal, manifest: Manifest, name: str) -> None:
        super().__init__(nominal)
        self.manifest, self.name = manifest, name
        self.takes, self.gives = manifest.takes, manifest.gives

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        nominal = self.nominal
        axes = Axes(estimate.attitude, demand.setpoint.attitude)
        action = iter(clipped_action(self.manifest, nominal.vehicle, demand.action))
        for output in self.manifest.outputs:
            width = output.width(nominal.vehicle)
            columns = (itertools.islice(action, width), itertools.cycle(output.scale), itertools.cycle(output.offset))
            scaled = [value * scale + offset for value, scale, offset in zip(*columns, strict=False)]
            order = output.order or range(width)
            values = [scaled[order.index(part)] * self._unit(output, part, estimate) for part in range(width)]
            demand = self._apply(output, values, axes, estimate, demand)
        return None, demand._replace(command=map_leaves(clip, demand.command, nominal.lowest, nominal.highest))

    def _unit(self, output: Output, part: int, estimate: Estimate) -> Scalar:
        vehicle = self.nominal.vehicle
        if not output.per:
            return 1.0
        if output.command == "torque":
            return self.nominal.authority[part]
        whole = estimate.mass.mass * GRAVITY if output.per == "weight" else vehicle.max_thrust * len(vehicle.rotors)
        return whole / len(vehicle.rotors) if output.command.startswith("rotor") else whole

    def _apply(self, output: Output, values: list[Scalar], axes: Axes, estimate: Estimate, demand: Demand) -> Demand:
        name, natural = output.command, output.commanded.frame
        if output.commanded.level == "actuators":
            return self._actuate(name, values, estimate, demand)
        if name == "thrust":
            return demand._replace(force_body=UP * values[0])
        if name == "attitude":
            attitude = axes.attitude_from(output.frame or "world", read_as(output.form or "", values))
            return demand.aiming(attitude=attitude, rates_body=ZERO)
        assert natural
        vector = axes.vector(Vec3(*values), output.frame or natural, natural)
        if name == "force":
            return demand._replace(force_body=vector)
        if name == "torque":
            return demand._replace(torque_body=vector)
        # The scenario's feed-forward would earn the policy credit for tracking that it did not do.
        return demand.aiming(velocity_world=ZERO, acceleration_world=ZERO).aiming(**{f"{name}_{natural}": vector})

    def _actuate(self, name: str, values: list[Scalar], estimate: Estimate, demand: Demand) -> Demand:
        """A rate is integrated onto the last command, which starts at trim and stays within range."""
        nominal, last, top = self.nominal, estimate.command, self.nominal.vehicle.motor.max_speed
        quantity = name.removesuffix("_rate")
        if quantity != name:
            before = {
                "tilt": leaves(last.tilts),
                "rotor_speed": list(last.speeds),
                "rotor_thrust": [nominal.thrust_at(speed) for speed in last.speeds],
                "throttle": [speed / top for speed in last.speeds],
            }[quantity]
            values = [old + rate * nominal.dt for old, rate in zip(before, values, strict=True)]
        if quantity == "tilt":
            return demand._replace(command=demand.command._replace(tilts=rebuild(last.tilts, values)))
        if quantity == "rotor_thrust":
            values = [nominal.speed_for(thrust) for thrust in values]
        speeds = tuple(value * (top if quantity == "throttle" else 1.0) for value in values)
        return demand._replace(command=demand.command._replace(speeds=speeds))
