"""`hil emulate bench`."""

import gc
import json
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Protocol

from hil.emulators.bench.rotor import EmulatedRotor
from hil.link.ports import LinkError, PseudoTerminal, TcpServer, failing_as
from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.spec import document
from hil.spec.bench import Bench, Emulation, rotor_values
from hil.spec.errors import InputError, Place
from hil.spec.model import validate
from hil.spec.rig import read_rig
from hil.spec.vehicle import read_vehicle


class _Emulator(Protocol):
    def serve_once(self) -> None: ...


def _open(settings: Bench, rotor: EmulatedRotor, host: str, number: int | None) -> tuple[_Emulator, str]:
    if settings.driver == "flight_stand":
        from hil.emulators.bench.flight_stand import FlightStandEmulator

        stand = FlightStandEmulator(settings, rotor, host, number or 0)
        return stand, stand.address
    with failing_as(f"cannot listen on {host}:{number}"):
        port = PseudoTerminal() if number is None else TcpServer(host, number)
    if settings.driver == "serial":
        from hil.emulators.bench.serial_stand import SerialEmulator

        return SerialEmulator(settings, rotor, port), port.address
    from hil.emulators.bench.autopilot import AutopilotEmulator

    return AutopilotEmulator(settings, rotor, port), port.address


def _with_options(settings: Bench, driver: str | None, options: Mapping[str, str | None]) -> Bench:
    given = {name: value for name, value in options.items() if value is not None}
    try:
        chosen = validate(Emulation, document.from_python(given, Place(Path())))
    except InputError as error:
        name, _, problem = error.message.partition(":")
        raise InputError(f"--{name.replace('_', '-')}:{problem}") from None
    emulation = settings.emulator.model_copy(update={name: getattr(chosen, name) for name in given})
    return settings.model_copy(update={"driver": driver or settings.driver, "emulator": emulation})


def emulate_bench(
    rig_name: str,
    driver: str | None,
    vehicle_name: str | None,
    options: Mapping[str, str | None],
    host: str,
    port: int | None,
    log: Path | None,
    as_json: bool,
) -> None:
    rig, written = read_rig(rig_name)
    if not rig.bench:
        raise InputError(f"the rig {rig.name} has no 'bench' section. Name one that has.")
    settings = _with_options(rig.bench, driver, options)
    place = None if vehicle_name else document.place_of(written, ["bench", "vehicle"])
    vehicle, _ = read_vehicle(vehicle_name or settings.vehicle, place.file.parent if place else Path.cwd(), place)
    set_priority(HARNESS_PRIORITY + 20, inherited=True)  # hardware never waits for the host
    with log.open("w", encoding="utf-8") if log else nullcontext() as stream, suppress(KeyboardInterrupt):
        rotor = EmulatedRotor(vehicle, settings.emulator, stream)
        emulator, address = _open(settings, rotor, host, port)
        facts = {"driver": settings.driver, "address": address, "hidden": rotor_values(rotor.vehicle)}
        print(
            json.dumps(facts)
            if as_json
            else f"A {settings.driver} stand with a rotor of {vehicle.name} is at {address}",
            flush=True,
        )
        gc.freeze()
        while True:
            with suppress(LinkError):  # a client left, and another may come
                emulator.serve_once()
