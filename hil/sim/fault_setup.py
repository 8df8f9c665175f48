"""A scenario's faults, with one value per trial where they vary, laid out on the simulator's ticks."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hil.maths.rotation import Quat, from_euler
from hil.maths.scalar import Scalar
from hil.maths.vector import ZERO, Vec3
from hil.physics.wall import Plane
from hil.sim.faults import Faults, RotorFaults, SensorFaults, Spell, Spells
from hil.sim.layout import Layout
from hil.spec import faults as spec
from hil.spec.scenario import Scenario

_FOR_EVER = 1e9  # s

Kind = TypeVar("Kind", bound=spec.Fault)


def _turn(jump: spec.PoseJump) -> Quat | None:
    angles = jump.roll, jump.pitch, jump.yaw
    if all(angle is None for angle in angles):
        return None
    return from_euler(*(0.0 if angle is None else angle for angle in angles))


def faults_of(scenario: Scenario, start: Layout, tick: float) -> Faults:
    def just_before_tick(time: Scalar) -> Scalar:
        """The first tick at or after `time`."""
        return (np.ceil((time - 1e-9) / tick) - 0.5) * tick

    def spell(at: float, duration: Scalar | None, value: Any) -> Spell:
        return Spell(just_before_tick(at), _FOR_EVER if duration is None else just_before_tick(at + duration), value)

    def spells(kind: type[Kind], value_of: Callable[[Kind], Any], index: int | None = None) -> Spells:
        """Of the faults that have such a value."""
        return tuple(
            spell(at, fault.duration, value)
            for at, fault in scenario.faults
            if isinstance(fault, kind) and getattr(fault, "index", None) == index
            if (value := value_of(fault)) is not None
        )

    def of_rotor(index: int) -> RotorFaults:
        return RotorFaults(
            spells(spec.RotorFault, lambda fault: fault.strength, index),
            spells(spec.RotorFault, lambda fault: 0.0 if fault.dead else None, index),
            spells(spec.ServoFault, lambda fault: fault.stuck_at, index),
            spells(spec.ServoFault, lambda fault: 0.0 if fault.stuck else fault.rate_limit, index),
        )

    def of_sensor(kind: type[spec.SensorFault], biases: Spells, noises: Spells) -> SensorFaults:
        freezes, dropouts = spells(kind, lambda fault: fault.freeze), spells(kind, lambda fault: fault.dropout)
        return SensorFaults(biases, noises, freezes, dropouts)

    def of_three_axes(kind: type[Any]) -> SensorFaults:
        return of_sensor(kind, spells(kind, lambda fault: fault.bias), spells(kind, lambda fault: fault.noise))

    def liquid(share: Scalar | None) -> Scalar | None:
        assert start.airframe.tank
        return None if share is None else share * start.airframe.tank.capacity

    def plane(wall: spec.Wall) -> Plane:
        first, toward = scenario.setpoint[0].position, (wall.direction + Vec3(1e-9, 0.0, 0.0)).unit()  # even if drawn 0
        assert first
        return Plane(toward, toward.dot(first) + wall.distance)

    standing = (spell(0.0, None, plane(scenario.wall)),) if scenario.wall else ()
    return Faults(
        tuple(map(of_rotor, range(len(start.airframe.rotors)))),
        of_three_axes(spec.GyroFault),
        of_three_axes(spec.AccelerometerFault),
        of_sensor(
            spec.MocapFault,
            spells(spec.PoseJump, lambda jump: jump.position),
            spells(spec.MocapFault, lambda fault: fault.position_noise),
        ),
        of_sensor(
            spec.MocapFault, spells(spec.PoseJump, _turn), spells(spec.MocapFault, lambda fault: fault.attitude_noise)
        ),
        of_three_axes(spec.AhrsFault),
        spells(spec.GaugeFault, lambda fault: liquid(fault.bias)),
        spells(spec.GaugeFault, lambda fault: liquid(fault.reading)),
        spells(spec.BatteryFault, lambda fault: fault.sag),
        standing + spells(spec.WallFault, plane),
    )


def with_room_for(faults: Faults, start: Layout) -> Layout:
    """With those parts present that only faults change."""
    frame, conditions = start.airframe, start.conditions
    rotors = tuple(
        rotor._replace(tilt_rate_limit=frame.servo.rate_limit) if frame.servo and own.tilt_rate_limits else rotor
        for rotor, own in zip(frame.rotors, faults.rotors, strict=True)
    )
    if faults.walls:
        conditions = conditions._replace(hub_pulls_world=(ZERO,) * len(rotors))
    return start._replace(airframe=frame._replace(rotors=rotors), conditions=conditions)
