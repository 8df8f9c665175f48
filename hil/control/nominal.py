"""What a controller knows of its vehicle: the file, and what follows from it."""

from hil.control.allocation import Allocator, Tilts
from hil.maths.scalar import GRAVITY, Scalar, maximum, sqrt
from hil.physics.body import Mass, Wrench
from hil.physics.tank import with_liquid
from hil.spec.airframe import airframe_of, command_range
from hil.spec.vehicle import Vehicle


class Nominal:
    def __init__(self, vehicle: Vehicle, rate: float) -> None:
        self.vehicle = vehicle
        self.dt = 1.0 / rate
        self.airframe = airframe_of(vehicle, vehicle.footprint, self.dt)
        self.lowest, self.highest = command_range(vehicle)
        self.allocator = Allocator(self.airframe, self.thrust_at(vehicle.motor.min_speed), vehicle.max_thrust)
        self.leans = not self.allocator.omnidirectional
        self.authority = self.allocator.authority(vehicle.full_mass * GRAVITY)

    def thrust_at(self, speed: Scalar) -> Scalar:
        return self.vehicle.propeller.thrust_coefficient * speed * speed

    def speed_for(self, thrust: Scalar) -> Scalar:
        return sqrt(maximum(thrust, 1e-12) / self.vehicle.propeller.thrust_coefficient)

    def mass_with(self, liquid: Scalar | None) -> Mass:
        return with_liquid(self.airframe.dry, self.airframe.tank, liquid)

    def allocate_about_origin(
        self, wrench: Wrench, previous_tilts: Tilts | None = None
    ) -> tuple[tuple[Scalar, ...], Tilts]:
        torque = wrench.torque - self.airframe.dry.center.cross(wrench.force)
        return self.allocator.allocate(Wrench(wrench.force, torque), previous_tilts)
