"""A vehicle file as PX4's parameters."""

import math

from hil.devices.autopilots import configuration
from hil.devices.autopilots.configuration import Configuration, RateLoop, Unsupported
from hil.devices.autopilots.signals import DECLINATION
from hil.maths.frames import swap_flu_frd
from hil.spec.firmware import Firmware
from hil.spec.vehicle import Vehicle

_MOST_ROTORS = 12
_LEAST_TORQUE = 0.1  # N m
_FIRST_MOTOR = 101  # among output functions
_RATE_LOOPS = (
    RateLoop("MC_ROLLRATE", 0.15, 0.2, math.sqrt(0.5)),
    RateLoop("MC_PITCHRATE", 0.15, 0.2, math.sqrt(0.5)),
    RateLoop("MC_YAWRATE", 0.2, 0.1, 1.0, filtering=0.095),
)
_LEAST_NOISE = 0.01, 0.05  # m and rad: the least that the estimator's parameters may say


def _geometry(vehicle: Vehicle, output: str) -> dict[str, float]:
    values: dict[str, float] = {"CA_AIRFRAME": 0, "CA_ROTOR_COUNT": len(vehicle.rotors)}
    levers = configuration.levers(vehicle)
    # Only the ratios matter to PX4, except that it gives up any axis on which no rotor gives 0.05 N m.
    shortest = min(vehicle.propeller.torque_ratio, *(max(abs(lever[axis]) for lever in levers) for axis in (0, 1)))
    thrust = max(vehicle.max_thrust, _LEAST_TORQUE / shortest)
    for n, (rotor, lever) in enumerate(zip(vehicle.rotors, levers, strict=True)):
        for letter, place, direction in zip("XYZ", swap_flu_frd(lever), swap_flu_frd(rotor.axis.unit()), strict=True):
            values |= {f"CA_ROTOR{n}_P{letter}": place, f"CA_ROTOR{n}_A{letter}": direction}
        values[f"CA_ROTOR{n}_CT"] = thrust * rotor.strength
        values[f"CA_ROTOR{n}_KM"] = vehicle.propeller.torque_ratio * (1 if rotor.spin == "ccw" else -1)
        values[f"{output}{n + 1}"] = _FIRST_MOTOR + n
    return values


def configure(vehicle: Vehicle, settings: Firmware, companion: bool) -> Configuration:
    configuration.check_fixed_rotors(vehicle, "PX4")
    if len(vehicle.rotors) > _MOST_ROTORS:
        raise Unsupported(f"stock PX4 cannot drive {vehicle.name}: it has outputs for {_MOST_ROTORS} rotors")
    curve, mocap = configuration.thrust_curve(vehicle), vehicle.sensors.mocap
    wiring = _geometry(vehicle, "HIL_ACT_FUNC" if settings.on_a_board else "PWM_MAIN_FUNC")
    wiring["COM_RC_IN_MODE"] = 4  # there is no radio
    wiring["MC_BAT_SCALE_EN"] = 0  # the battery that it knows is not the vehicle's
    wiring |= {f"EKF2_{sensor}_POS_{axis}": 0 for sensor in ("IMU", "EV") for axis in "XYZ"}
    if companion:  # its thrust becomes a throttle by our curve
        wiring["THR_MDL_FAC"] = curve.expo
    tuning = {"THR_MDL_FAC": curve.expo, "MPC_THR_HOVER": curve.throttle(configuration.usual_weight(vehicle))}
    if settings.position == "mocap":
        wiring |= {"EKF2_EV_CTRL": 0b1011, "EKF2_HGT_REF": 3, "EKF2_GPS_CTRL": 0, "EKF2_MAG_TYPE": 5, "SYS_HAS_MAG": 0}
        wiring["EKF2_EV_DELAY"] = 1e3 * mocap.latency
        tuning["EKF2_EVP_NOISE"] = max(mocap.position_noise, _LEAST_NOISE[0])
        tuning["EKF2_EVA_NOISE"] = max(mocap.attitude_noise, _LEAST_NOISE[1])
    else:
        wiring |= {"EKF2_EV_CTRL": 0, "EKF2_HGT_REF": 1, "EKF2_GPS_CTRL": 7, "EKF2_MAG_TYPE": 0, "SYS_HAS_MAG": 1}
        wiring |= {"EKF2_GPS_DELAY": 0, "EKF2_DECL_TYPE": 0, "EKF2_MAG_DECL": math.degrees(DECLINATION)}
    tuning |= configuration.rate_gains(vehicle, _RATE_LOOPS)
    return Configuration(wiring, tuning, curve, tuple(range(len(vehicle.rotors))))
