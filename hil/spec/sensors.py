"""The sensors of a vehicle file. The defaults are an ADIS16448 on a vibrating frame, in a Vicon room."""

from typing import Annotated

from pydantic import Field

from hil.maths.vector import Vec3
from hil.spec.model import Delay, Model, NonNegative, Share, Triple, number, vector

SampleRate = Annotated[float, number("frequency", low=1, high=8000)]
AngularSpeed = Annotated[float, number("angular speed", low=0)]
Acceleration = Annotated[float, number("acceleration", low=0)]


class Gyro(Model):
    density: NonNegative = 1.6968e-4
    walk: NonNegative = 1.9393e-5
    bias: AngularSpeed = 0.0
    vibration: AngularSpeed = 0.02


class Accelerometer(Model):
    density: NonNegative = 2.0e-3
    walk: NonNegative = 3.0e-3
    bias: Acceleration = 0.0
    vibration: Acceleration = 0.5


class Imu(Model):
    rate: SampleRate = 200.0
    latency: Delay = 0.0
    gyro: Gyro = Field(default_factory=Gyro)
    accelerometer: Accelerometer = Field(default_factory=Accelerometer)


class Mocap(Model):
    rate: SampleRate = 100.0
    latency: Delay = 0.01
    position_noise: Annotated[float, number("length", low=0)] = 0.0005
    attitude_noise: Annotated[float, number("angle", low=0)] = 0.001745


class Ahrs(Model):
    rate: SampleRate = 200.0
    latency: Delay = 0.01
    noise: Annotated[Triple, vector("angle", one_for_all=True, low=0)] = Vec3(0.001745, 0.001745, 0.01745)
    resolution: Annotated[float, number("angle", positive=True)] = 9.587e-5


class Sensors(Model):
    imu: Imu = Field(default_factory=Imu)
    mocap: Mocap = Field(default_factory=Mocap)
    ahrs: Ahrs | None = None
    gauge_noise: Share = 0.01
