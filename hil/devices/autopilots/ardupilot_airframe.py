"""A vehicle file as ArduCopter's parameters. It takes no geometry, so one of its frames must fit."""

import math
from typing import NamedTuple

from hil.devices.autopilots import configuration
from hil.devices.autopilots.configuration import Configuration, RateLoop, Unsupported
from hil.spec.firmware import Firmware
from hil.spec.vehicle import Vehicle

GPS_TYPE = ("GPS_TYPE", "GPS1_TYPE")
_STOCK_IDLE = 0.15
_RATE_LOOPS = (
    RateLoop("ATC_RAT_RLL", 0.135, 0.135, 0.5),
    RateLoop("ATC_RAT_PIT", 0.135, 0.135, 0.5),
    RateLoop("ATC_RAT_YAW", 0.18, 0.018, 0.5, filtering=0.095),
)
_LEAST_NOISE = 0.01, 0.05  # m and rad: the least that the estimator accepts
_THRUST_AS_THRUST = 8  # otherwise, an attitude target's thrust is a rate of climb
_SLACK = 80.0  # degrees, shared among the rotors: a quad's may each be 20° from where the frame has them
_LEAST_UPNESS = math.cos(math.radians(15))


class Frame(NamedTuple):
    frame_class: int
    frame_type: int
    bearings: tuple[float, ...]  # of each output's rotor, in degrees clockwise from the nose
    spins: str  # seen from above: + is counter-clockwise


_FRAMES = (
    Frame(1, 0, (90, -90, 0, 180), "++--"),
    Frame(1, 1, (45, -135, -45, 135), "++--"),
    Frame(1, 3, (45, -135, -45, 135), "--++"),
    Frame(1, 6, (90, -90, 0, 180), "--++"),
    Frame(2, 0, (0, 180, -120, 60, -60, 120), "-+-++-"),
    Frame(2, 1, (90, -90, -30, 150, 30, -150), "-+-++-"),
    Frame(3, 0, (0, 180, 45, 135, -45, -135, -90, 90), "--++++--"),
    Frame(3, 1, (22.5, -157.5, 67.5, 157.5, -22.5, -112.5, -67.5, 112.5), "--++++--"),
    Frame(4, 0, (0, -90, 180, 90, -90, 0, 90, 180), "+-+-+-+-"),
    Frame(4, 1, (45, -45, -135, 135, -45, 45, 135, -135), "+-+-+-+-"),
    Frame(12, 0, (0, 0, 60, 60, 120, 120, 180, 180, -120, -120, -60, -60), "+--++--++--+"),
    Frame(12, 1, (30, 30, 90, 90, 150, 150, -150, -150, -90, -90, -30, -30), "+--++--++--+"),
    Frame(14, 0, (0, 36, 72, 108, 144, 180, -144, -108, -72, -36), "+-+-+-+-+-"),
    Frame(14, 1, (18, 54, 90, 126, 162, -162, -126, -90, -54, -18), "+-+-+-+-+-"),
)


def _outputs(vehicle: Vehicle, frame: Frame) -> tuple[int, ...] | None:
    outputs = []
    for rotor, lever in zip(vehicle.rotors, configuration.levers(vehicle), strict=True):
        bearing, spin = math.degrees(math.atan2(-lever.y, lever.x)), "+" if rotor.spin == "ccw" else "-"
        outputs += [
            output
            for output, (there, turning) in enumerate(zip(frame.bearings, frame.spins, strict=True))
            if turning == spin and abs(math.remainder(bearing - there, 360)) <= _SLACK / len(frame.spins)
        ]
    fits = len(outputs) == len(vehicle.rotors) and sorted(outputs) == list(range(len(frame.spins)))
    return tuple(outputs) if fits else None


def _frame_of(vehicle: Vehicle) -> tuple[Frame, tuple[int, ...]]:
    upright = all(rotor.axis.unit().z >= _LEAST_UPNESS for rotor in vehicle.rotors)
    for frame in _FRAMES:
        if upright and (outputs := _outputs(vehicle, frame)):
            return frame, outputs
    raise Unsupported(
        f"stock ArduCopter cannot drive {vehicle.name}: its rotors' places, axes and spins fit none of the plus and X "
        "frames for 4, 6, 8, 10 or 12 rotors"
    )


def configure(vehicle: Vehicle, settings: Firmware, companion: bool) -> Configuration:
    configuration.check_fixed_rotors(vehicle, "ArduCopter")
    frame, outputs = _frame_of(vehicle)
    curve, mocap = configuration.thrust_curve(vehicle, _STOCK_IDLE), vehicle.sensors.mocap
    wiring: dict[str, float] = {"FRAME_CLASS": frame.frame_class, "FRAME_TYPE": frame.frame_type}
    wiring |= {"MOT_PWM_MIN": 1000, "MOT_PWM_MAX": 2000, "MOT_SPIN_MIN": curve.idle, "MOT_SPIN_MAX": 1}
    wiring |= {"MOT_BAT_VOLT_MAX": 0, "FS_THR_ENABLE": 0, "SERIAL0_BAUD": 921}
    wiring["AHRS_EKF_TYPE"] = 3  # later versions default to the true state when the simulator keeps the time
    wiring["GUID_OPTIONS"] = _THRUST_AS_THRUST * companion
    if companion:  # its thrust already allows for the tilt, and becomes a throttle by our curve
        wiring |= {"ATC_ANGLE_BOOST": 0, "MOT_THST_EXPO": curve.expo}
    if settings.mode:  # its simulated radio holds the throttle stick down
        wiring["SIM_RC_FAIL"] = 1
    # A calibration that cancels the offsets of the firmware's own simulated compass.
    for compass in ("COMPASS_OFS", "COMPASS_OFS2", "COMPASS_OFS3"):
        wiring |= {f"{compass}_X": 5, f"{compass}_Y": 13, f"{compass}_Z": -18}
    tuning = {"MOT_THST_EXPO": curve.expo, "MOT_THST_HOVER": curve.throttle(configuration.usual_weight(vehicle))}
    sources = ("EK3_SRC1_POSXY", "EK3_SRC1_POSZ", "EK3_SRC1_VELXY", "EK3_SRC1_VELZ", "EK3_SRC1_YAW")
    if settings.position == "mocap":
        wiring |= dict(zip(sources, (6, 6, 0, 0, 6), strict=True))
        wiring |= {"VISO_TYPE": 1, "VISO_DELAY_MS": round(1e3 * mocap.latency), "VISO_ORIENT": 0, "VISO_SCALE": 1}
        wiring |= {f"VISO_POS_{axis}": 0 for axis in "XYZ"}
        # Any GPS, though it is not a source, would have its accuracy taken for the motion capture's.
        wiring |= dict.fromkeys(GPS_TYPE, 0)
        tuning["VISO_POS_M_NSE"] = max(mocap.position_noise, _LEAST_NOISE[0])
        tuning["VISO_YAW_M_NSE"] = max(mocap.attitude_noise, _LEAST_NOISE[1])
    else:
        wiring |= {"VISO_TYPE": 0, **dict(zip(sources, (3, 1, 3, 3, 1), strict=True))}
    tuning |= configuration.rate_gains(vehicle, _RATE_LOOPS)
    return Configuration(wiring, tuning, curve, outputs)
