"""Firmware as one side of a match: its parameters, and any companion that steers it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hil.control.policy import Controller, Onboard
from hil.devices.autopilots.ardupilot import ArduCopter
from hil.devices.autopilots.autopilot import Autopilot
from hil.devices.autopilots.configuration import Configuration
from hil.devices.autopilots.parameter_files import Parameter, Parameters
from hil.devices.autopilots.px4_hitl import Px4Hitl
from hil.devices.autopilots.px4_sitl import Px4Sitl
from hil.spec.firmware import Firmware, Kind
from hil.spec.vehicle import Vehicle

DRIVERS: Mapping[Kind, type[Autopilot]] = {"px4": Px4Sitl, "px4-hitl": Px4Hitl, "ardupilot": ArduCopter}
SETPOINT_RATE = 50.0  # Hz


class Setup(NamedTuple):
    configuration: Configuration
    parameters: Parameters  # all that the firmware must have
    left_out: tuple[str, ...]  # of those in the user's files

    @property
    def values(self) -> dict[str, float]:
        return {name: value for name, (value, _) in self.parameters.items()}


@dataclass(frozen=True)
class FirmwareController(Onboard):
    setup: Setup = field(kw_only=True)
    companion: Controller | None = None


def setup_of(vehicle: Vehicle, settings: Firmware, companion: bool, saved: Parameters, insisted: Parameters) -> Setup:
    """Parameters that were `saved` from a real vehicle also describe its board and wiring, and those do not apply."""
    driver = DRIVERS[settings.kind]
    made = driver.configure(vehicle, settings, companion)
    left_out = tuple(name for name in saved if name in made.wiring or driver.of_the_board.match(name))
    derived = {name: Parameter(float(value)) for name, value in (made.wiring | made.tuning).items()}
    kept = {name: parameter for name, parameter in saved.items() if name not in left_out}
    return Setup(made, derived | insisted | kept, left_out)
