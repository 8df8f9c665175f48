"""The vehicle file."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hil.maths.scalar import GRAVITY
from hil.maths.vector import UP, ZERO, Vec3, symmetric
from hil.physics.rotor import induced_velocity
from hil.physics.tank import WATER_DENSITY
from hil.spec import document, lookup
from hil.spec.errors import FieldError, Place
from hil.spec.model import (
    ControlRate,
    Delay,
    Direction,
    Model,
    NonNegative,
    Period,
    Position,
    Positive,
    Share,
    Size,
    Triple,
    fingerprint,
    lower_if_among,
    names_lowered,
    number,
    validate,
    vector,
)
from hil.spec.sensors import Sensors
from hil.spec.units import Scales, display

MAX_ACTUATORS = 32  # what one ACTUATOR_OUTPUT_STATUS message holds
UNLIMITED = 1e9

AngularSpeed = Annotated[float, number("angular speed", positive=True)]
Spread = Annotated[float, number("ratio", low=0, high=0.25)]
Gains = Annotated[Triple, vector("number", one_for_all=True, low=0)]


class Response(Model):
    """First order, given `lag`; second order, given `frequency` and `damping`."""

    lag: Period | None = None
    lag_down: Period | None = None
    frequency: AngularSpeed | None = None
    damping: Positive | None = None

    @model_validator(mode="after")
    def _one_order(self) -> Self:
        given = [value is not None for value in (self.lag, self.frequency, self.damping)]
        if given not in ([True, False, False], [False, True, True]) or (self.lag_down and not self.lag):
            raise FieldError("give either 'lag' (first order) or both 'frequency' and 'damping' (second order).")
        return self

    @property
    def mean_lag(self) -> float:
        if self.frequency and self.damping:
            return 2 * self.damping / self.frequency
        assert self.lag
        return (self.lag + (self.lag_down or self.lag)) / 2


class Motor(Response):
    max_speed: AngularSpeed
    min_speed: Annotated[float, number("angular speed", low=0)] = 0.0
    rate_limit: Annotated[float, number("angular acceleration", positive=True)] = UNLIMITED


class Servo(Response):
    travel: Annotated[float, number("angle", positive=True)]  # each way
    rate_limit: AngularSpeed = UNLIMITED
    hub_offset: Annotated[float, number("length")] = 0.0


class Propeller(Model):
    radius: Size
    thrust_coefficient: Annotated[float, number("thrust coefficient", positive=True)]  # thrust over speed squared
    torque_ratio: Size  # drag torque per thrust
    drag: NonNegative = 0.0  # N s² per (rad m)
    inertia: Annotated[float, number("inertia", low=0)] = 0.0
    inflow: NonNegative | None = None


class Rotor(Model):
    position: Position  # x forward, y left, z up
    spin: Literal["ccw", "cw"]  # seen from above
    axis: Direction = UP
    tilt_axis: Direction | None = None
    strength: Annotated[float, number("ratio", low=0, high=2)] = 1.0

    @model_validator(mode="after")
    def _square_hinge(self) -> Self:
        if self.tilt_axis and abs(self.tilt_axis.unit().dot(self.axis.unit())) > 0.01:
            raise FieldError("it must be at right angles to the thrust axis. Point it along the arm.", "tilt_axis")
        return self


class Tank(Model):
    capacity: Annotated[float, number("volume", positive=True, high=1)]
    side: Size  # of its square base
    position: Position
    slosh: bool = True
    slosh_damping: Share = 0.02


class Battery(Model):
    cells: Annotated[int, Field(ge=1, le=100)]
    capacity: Annotated[float, number("charge", low=36)]
    resistance: Annotated[float, number("resistance", low=0)]
    efficiency: Annotated[float, number("ratio", positive=True, high=1)] = 0.8
    governed: bool = False  # whether speed is held as the voltage falls


class Variation(Model):
    """How the real vehicle differs from this file in each trial, as one standard deviation."""

    mass: Spread = 0.02
    inertia: Spread = 0.05
    thrust: Spread = 0.02
    center_of_mass: Annotated[float, number("length", low=0)] = 0.002


Law = Literal["pd", "pid", "se3", "indi", "adrc"]


class Tuning(Model):
    """Gains that replace those derived from the vehicle. docs/controllers.md gives their units."""

    type: Law | None = None
    position: NonNegative | None = None
    velocity: NonNegative | None = None
    velocity_integral: NonNegative | None = None
    attitude: Gains | None = None
    rate: Gains | None = None
    rate_integral: Gains | None = None
    rate_derivative: Gains | None = None
    force_filter: Positive | None = None
    torque_filter: Gains | None = None
    lead: NonNegative | None = None


_COMMON_GAINS = ("type", "position", "velocity", "attitude", "rate", "lead")
_EXTRA_GAINS = {
    "pd": (),
    "pid": ("velocity_integral", "rate_integral", "rate_derivative"),
    "se3": (),
    "indi": ("force_filter", "torque_filter"),
    "adrc": ("force_filter", "torque_filter"),
}
LAWS = tuple(_EXTRA_GAINS)


def _controller(name: str) -> str:
    return lower_if_among(name, LAWS)


def _tunings(written: Any) -> Any:
    return names_lowered(written, LAWS)


ControllerName = Annotated[str, AfterValidator(_controller)]


class Vehicle(Model):
    name: str
    note: str = ""  # every report repeats it
    mass: Annotated[float, number("mass", positive=True)]  # dry
    inertia: Annotated[Triple, vector("inertia", positive=True)]  # about the centre of mass
    inertia_products: Annotated[Triple, vector("inertia")] = ZERO  # the tensor's xy, xz and yz entries
    center_of_mass: Position = ZERO
    drag_area: Annotated[float, number("area", low=0)] = 0.0  # drag coefficient times area
    body_lift: NonNegative = 2.0  # the body's share of ground effect
    propeller: Propeller
    motor: Motor
    servo: Servo | None = None
    rotors: Annotated[tuple[Rotor, ...], Field(min_length=1)]
    feet: Annotated[tuple[Position, ...], Field(max_length=16)] = ()  # points that can touch the ground
    tank: Tank | None = None
    battery: Battery | None = None
    sensors: Sensors = Field(default_factory=Sensors)
    delay: Delay = 0.01  # from command to actuator
    control_rate: ControlRate = 100.0  # of the built-in controllers
    variation: Variation = Field(default_factory=Variation)
    policy: ControllerName = "indi"  # the default for its scenarios
    baseline: ControllerName = "pid"  # the default for its scenarios
    controllers: Annotated[dict[str, Tuning], BeforeValidator(_tunings)] = Field(default_factory=dict)

    @property
    def sha256(self) -> str:
        return fingerprint(self.model_dump(mode="json", exclude_none=True))

    @property
    def tilting(self) -> int:
        return sum(rotor.tilt_axis is not None for rotor in self.rotors)

    @property
    def span(self) -> float:
        """From blade tip to blade tip."""
        hubs = [rotor.position for rotor in self.rotors]
        return float(max((a - b).norm() for a in hubs for b in hubs)) + 2 * self.propeller.radius

    @property
    def footprint(self) -> tuple[Vec3, ...]:
        """The feet, or four at a typical distance below the rotors where the file gives none."""
        if self.feet:
            return self.feet
        reach = 0.2 * self.span
        z = min(0.0, *(rotor.position.z for rotor in self.rotors)) - reach
        return tuple(Vec3(x * reach, y * reach, z) for x in (1, -1) for y in (1, -1))

    @property
    def stance(self) -> float:
        """The origin's height when standing on the ground."""
        return float(-min(foot.z for foot in self.footprint))

    @property
    def full_mass(self) -> float:
        return self.mass + (self.tank.capacity * WATER_DENSITY if self.tank else 0.0)

    @property
    def max_thrust(self) -> float:
        """Of one rotor."""
        return self.propeller.thrust_coefficient * self.motor.max_speed**2

    def scales(self) -> Scales:
        """Units that let one scenario fit any vehicle."""
        weight, radius = self.mass * GRAVITY, self.propeller.radius
        return {
            "length": {"span": self.span, "stance": self.stance, "rotor_radius": radius},
            "mass": {"vehicle_mass": self.mass},
            "force": {"weight": weight},
            "speed": {"downwash": float(induced_velocity(weight / len(self.rotors), radius))},
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tilting and not self.servo:
            raise FieldError("a rotor has a tilt_axis, so add a 'servo' section.", "rotors")
        if self.servo and not self.tilting:
            raise FieldError("no rotor has a tilt_axis. Add one, or remove this section.", "servo")
        if len(self.rotors) + self.tilting > MAX_ACTUATORS:
            raise FieldError(f"there are more than {MAX_ACTUATORS} motors and servos. Use fewer.", "rotors")
        if self.motor.min_speed >= self.motor.max_speed:
            raise FieldError("it must be below max_speed. Check both units.", "motor", "min_speed")
        small, middle, large = np.linalg.eigvalsh(symmetric(self.inertia, *self.inertia_products))
        # No body has one moment above the sum of the others, but measurements of flat ones come close.
        if small <= 0 or large > 1.35 * (small + middle):
            raise FieldError("no body has these moments: one far exceeds the others' sum. Check them.", "inertia")
        if -self.stance >= min(rotor.position.z for rotor in self.rotors):
            raise FieldError("the feet must be below the rotors. z points up.", "feet")
        for name, tuning in self.controllers.items():
            law = tuning.type or name
            if law not in LAWS:
                raise FieldError(f"add 'type:' with one of {', '.join(LAWS)}.", "controllers", name)
            for gain in sorted(tuning.model_fields_set - {*_COMMON_GAINS, *_EXTRA_GAINS[law]}):
                raise FieldError(f"{law} has no such gain. Remove it.", "controllers", name, gain)
        return self


class FlyableVehicle(Vehicle):
    """A vehicle file must be able to fly. What a scenario does to it afterwards need not."""

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        lifting = [1.0 if rotor.tilt_axis else max(rotor.axis.unit().z, 0.0) for rotor in self.rotors]
        lift, weight = self.max_thrust * sum(lifting), self.full_mass * GRAVITY
        if not weight < lift < 50 * weight:
            raise FieldError(
                f"full thrust is {display(lift, 'force')} and the weight{' with a full tank' * bool(self.tank)} is "
                f"{display(weight, 'force')}. Check the units of mass, motor.max_speed and "
                "propeller.thrust_coefficient, which is in N per (rad/s)².",
                "mass",
            )
        if self.max_thrust * (self.motor.min_speed / self.motor.max_speed) ** 2 * sum(lifting) >= self.mass * GRAVITY:
            raise FieldError("the vehicle would climb at idle. Lower it.", "motor", "min_speed")
        gyration = math.sqrt(max(self.inertia) / self.mass)
        if not self.span / 50 < gyration < self.span:
            raise FieldError(
                f"this means a radius of gyration of {display(gyration, 'length')} on a vehicle "
                f"{display(self.span, 'length')} wide. Check the units of inertia and of the rotor positions.",
                "inertia",
            )
        return self


def read_vehicle(name: str, near: Path, named_at: Place | None = None) -> tuple[Vehicle, document.Section]:
    written = document.load_named(lookup.find(name, "fixtures/vehicles", "vehicle", near, named_at), named_at)
    return validate(FlyableVehicle, written), written
