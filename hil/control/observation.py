"""The one observation builder: a policy's input, as its manifest describes it."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from hil.control.action import clipped_action
from hil.control.conventions import Axes, written_as
from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.control.stage import Demand, Stage
from hil.maths.rotation import Quat
from hil.maths.scalar import Scalar, clip, cos, sin, where
from hil.maths.tree import leaves, map_leaves
from hil.maths.vector import Vec3
from hil.spec.manifest import Input, Manifest
from hil.spec.signals import SIGNALS

Values = tuple[Scalar, ...]


class Past(NamedTuple):
    started: Scalar
    terms: tuple[tuple[Values, ...], ...]  # for each input, its earlier values, newest first
    frames: tuple[Values, ...]  # whole earlier frames, newest first


class Observation(Stage):
    def __init__(self, nominal: Nominal, manifest: Manifest, name: str) -> None:
        super().__init__(nominal)
        self.manifest, self.name = manifest, name
        self.takes = self.gives = manifest.takes

    def start(self, estimate: Estimate) -> Past:
        manifest, vehicle = self.manifest, self.nominal.vehicle
        terms = tuple(
            ((0.0,) * len(term.order or range(term.width(vehicle, manifest.action_size(vehicle)))),)
            * (term.history - 1 + term.ticks_ago)
            for term in manifest.inputs
        )
        frame = (0.0,) * (manifest.observation_size(vehicle) // manifest.history)
        return Past(0.0, terms, (frame,) * (manifest.history - 1))

    def step(self, memory: Past, estimate: Estimate, demand: Demand) -> tuple[Past, Demand]:
        manifest = self.manifest

        def with_past(now: Values, past: tuple[Values, ...]) -> tuple[Values, ...]:
            if manifest.history_start == "repeat":
                past = tuple(
                    map_leaves(lambda old, new: where(memory.started > 0.5, old, new), was, now) for was in past
                )
            return (now, *past)

        def stacked(series: tuple[Values, ...]) -> list[Scalar]:
            return leaves(series[::-1] if manifest.history_order == "oldest_first" else series)

        axes = Axes(estimate.attitude, demand.setpoint.attitude)
        terms = [
            with_past(self._term(term, axes, estimate, demand), past)
            for term, past in zip(manifest.inputs, memory.terms, strict=True)
        ]
        frame = [stacked(series[term.ticks_ago :]) for term, series in zip(manifest.inputs, terms, strict=True)]
        frames = with_past(tuple(itertools.chain(*frame)), memory.frames)
        kept = Past(1.0, tuple(series[:-1] for series in terms), frames[:-1])
        return kept, demand._replace(observation=tuple(stacked(frames)))

    def _term(self, term: Input, axes: Axes, estimate: Estimate, demand: Demand) -> Values:
        value, natural = self._signal(term, estimate, demand), SIGNALS[term.signal].frame
        if isinstance(value, Quat):
            if term.signal != "attitude_error":
                value = axes.attitude_in(term.frame or "world", value)
            else:  # a turn about an axis, and the frame is that of the axis
                value = Quat(value.w, *axes.vector(value.vector, "body", term.frame or "body"))
            parts = written_as(term.form or "", value.inverse() if term.sign < 0 else value)
        else:
            value = axes.vector(value, natural, term.frame or natural) if natural else value
            parts = [part * term.sign for part in leaves(value)]
        if term.form == "sin_cos":
            parts = [*map(sin, parts), *map(cos, parts)]
        parts = [parts[index] for index in term.order or range(len(parts))]
        values = []
        columns = map(itertools.cycle, (term.scale, term.offset, term.mean, term.std))
        for part, scale, offset, mean, std in zip(parts, *columns, strict=False):
            part = ((clip(part, *term.limits) if term.limits else part) * scale + (offset - mean)) / std
            values.append(clip(part, -term.clip_normalised, term.clip_normalised) if term.clip_normalised else part)
        return tuple(values)

    def _signal(self, term: Input, estimate: Estimate, demand: Demand) -> Scalar:
        nominal, target = self.nominal, demand.setpoint
        aim = demand.previews[self.manifest.lookaheads.index(term.ahead)] if term.ahead else target
        error = target.attitude.inverse() @ estimate.attitude
        signals: dict[str, Callable[[], Scalar | Vec3 | Quat]] = {
            "position": lambda: estimate.position_world,
            "velocity": lambda: estimate.velocity_world,
            "attitude": lambda: estimate.attitude,
            "rates": lambda: estimate.rates_body,
            "specific_force": lambda: estimate.specific_force_body,
            "gravity": lambda: -estimate.attitude.matrix().z,
            "position_setpoint": lambda: aim.position_world,
            "velocity_setpoint": lambda: aim.velocity_world,
            "acceleration_setpoint": lambda: target.acceleration_world,
            "attitude_setpoint": lambda: target.attitude,
            "rates_setpoint": lambda: self._rates_setpoint(error, demand),
            "thrust_setpoint": lambda: demand.force_body.z,
            "position_error": lambda: estimate.position_world - aim.position_world,
            "velocity_error": lambda: estimate.velocity_world - aim.velocity_world,
            "attitude_error": lambda: error,
            "rates_error": lambda: estimate.rates_body - self._rates_setpoint(error, demand),
            "rotor_speed": lambda: estimate.actuators.speeds,
            "rotor_thrust": lambda: tuple(map(nominal.thrust_at, estimate.actuators.speeds)),
            "tilt": lambda: estimate.actuators.tilts,
            "rotor_speed_command": lambda: estimate.command.speeds,
            "rotor_thrust_command": lambda: tuple(map(nominal.thrust_at, estimate.command.speeds)),
            "tilt_command": lambda: estimate.command.tilts,
            "previous_action": lambda: clipped_action(self.manifest, nominal.vehicle, demand.action),
            "mass": lambda: estimate.mass.mass,
            "inertia": lambda: estimate.mass.inertia.diagonal(),
            "rotor_lag": lambda: estimate.rotor_lag,
            "tank_liquid": lambda: 0.0 if estimate.tank_liquid is None else estimate.tank_liquid,
        }
        return signals[term.signal]()

    def _rates_setpoint(self, error: Quat, demand: Demand) -> Vec3:
        """In the vehicle's axes. Above the level of rates, the setpoint gives them in its own."""
        rates = demand.setpoint.rates_body
        return rates if self.takes == "rates" else error.matrix().T @ rates
