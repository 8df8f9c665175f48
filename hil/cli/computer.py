"""`hil computer`."""

import os
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import cast

from hil.computer.program import FlightComputer
from hil.computer.serving import serve
from hil.computer.vehicle import VehicleComputer, serve_vehicle
from hil.control.chain import entry_level
from hil.control.fit import check_sizes
from hil.control.policy import Controller, Learned, find_controller
from hil.link.addresses import open_port
from hil.link.ports import LinkError, Port
from hil.spec.conditions import Role
from hil.spec.document import place_of
from hil.spec.errors import InputError, suggestion
from hil.spec.manifest import LEVELS, Level
from hil.spec.vehicle import read_vehicle


def _exit_when_input_closes() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def _opened(address: str, baud: int, option: str) -> Port:
    try:
        return open_port(address, baud)
    except LinkError as error:
        raise InputError(f"{error}. Check {option}.") from None


def run_computer(
    address: str,
    baud: int,
    vehicle_name: str,
    policy: str | None,
    baseline: str | None,
    level: str | None,
    tied: bool,
    io: str | None = None,
) -> None:
    if tied and io:
        raise InputError("on a vehicle, it must outlive whatever started it. Leave out --exit-with-parent.")
    if tied:
        threading.Thread(target=_exit_when_input_closes, daemon=True).start()
    if level and level not in LEVELS[:4]:
        raise InputError(f"--level={level} is not a level. {suggestion(level, LEVELS[:4])}")
    vehicle, written = read_vehicle(vehicle_name, Path.cwd())
    named_at = None if policy else place_of(written, ["policy"])
    controllers: dict[Role, Controller] = {"policy": find_controller(policy or vehicle.policy, vehicle, named_at)}
    if baseline:
        controllers["baseline"] = find_controller(baseline, vehicle)
    for controller in controllers.values():
        if isinstance(controller, Learned):
            if not controller.manifest.fits(vehicle):
                raise InputError(
                    f"{controller.name} is not for {vehicle.name}. Check 'vehicles'.", controller.written.place
                )
            check_sizes(controller, vehicle)
    entry = cast(Level, level) or entry_level(*controllers.values())
    if io and not baseline:
        raise InputError("on a vehicle, the baseline takes off, lands and takes over. Add --baseline.")
    computer = (VehicleComputer if io else FlightComputer)(vehicle, controllers, entry)
    try:
        with closing(_opened(address, baud, "--port")) as port:
            vehicle_port = _opened(io, baud, "--io") if io else None
            where = getattr(port, "address", address)  # for tcpin:0, the port that it was given
            print(f"{controllers['policy'].name} is ready to fly {vehicle.name} on {where}", flush=True)
            if vehicle_port and isinstance(computer, VehicleComputer):
                serve_vehicle(computer, port, vehicle_port)
            else:
                serve(computer, port)
    except LinkError as error:
        sys.exit(str(error))
