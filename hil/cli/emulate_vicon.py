"""`hil emulate vicon`."""

import json
import queue
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np

from hil.control.policy import find_controller
from hil.devices.vicon.stream import Pose
from hil.emulators.vehicle import EmulatedVehicle
from hil.emulators.vicon import Fault, ViconServer, play
from hil.link.addresses import open_port
from hil.maths.rotation import Quat
from hil.maths.vector import Vec3
from hil.run.batch import simulate
from hil.run.match import Match
from hil.spec.cases import read_cases
from hil.spec.errors import InputError
from hil.spec.lookup import shipped_root
from hil.spec.rig import DEFAULT_BAUD
from hil.spec.vehicle import read_vehicle


def _flown_poses(scenario: Path, vehicle: str, rate: float, seed: int) -> list[Pose]:
    case = read_cases(scenario, vehicle)[0]
    if not case.on_chosen_vehicle:
        raise InputError(f"this is for {case.vehicle.name}. Add --vehicle={case.vehicle.name}.", case.place("vehicle"))
    controller = find_controller("indi", case.vehicle)
    flight = simulate(Match(case, controller, controller), "policy", case.trials(seed, range(1))).trial(0)
    times = np.arange(0, flight.channels["position"].time[-1], 1 / rate) + 1e-9
    positions, attitudes = (flight.held(name, times)[:, :, 0].T for name in ("position", "attitude"))
    positions = positions + np.random.default_rng(seed).normal(
        0, case.vehicle.sensors.mocap.position_noise, positions.shape
    )
    return [Pose(Vec3(*p), Quat(*q).unit()) for p, q in zip(positions.tolist(), attitudes.tolist(), strict=True)]


def _read_conditions(into: queue.SimpleQueue[Any]) -> None:
    for line in sys.stdin:
        into.put(json.loads(line))


def emulate_vicon(
    vehicle_name: str,
    subject: str | None,
    host: str,
    port: int,
    scenario: Path | None,
    io: str | None,
    rate: float | None,
    faults: list[str],
    seed: int,
    follow_input: bool,
) -> None:
    if io and scenario:
        raise InputError("with --io a flight computer flies the vehicle. Leave out --scenario.")
    vehicle, written = read_vehicle(vehicle_name, Path.cwd())
    mocap, subject = vehicle.sensors.mocap, subject or vehicle.name
    server = ViconServer(host, port, subject, mocap.rate, [Fault.parse(text) for text in faults])
    if not io:
        poses = _flown_poses(
            scenario or shipped_root() / "scenarios/any/figure_eight.yaml", vehicle_name, mocap.rate, seed
        )
        print(f"EMULATED Vicon: '{subject}' is on {server.address}", flush=True)
        play(server, poses, mocap.rate, mocap.latency)
    motors = open_port(io, DEFAULT_BAUD)
    live = EmulatedVehicle(written.place.file.absolute(), rate or vehicle.control_rate, server, motors, seed)
    where = getattr(motors, "address", io)
    print(f"EMULATED Vicon: '{subject}' is on {server.address} and its IMU and motors are on {where}", flush=True)
    live.place({})
    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
    if follow_input:
        threading.Thread(target=_read_conditions, args=[waiting], daemon=True).start()
    live.run(lambda: None if waiting.empty() else waiting.get())
