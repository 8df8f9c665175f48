"""The Flight Stand's desktop software, on its maker's own service stubs."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hil.devices.bench.driver import EMULATOR_NAME
from hil.devices.bench.vendor import INPUT_TYPES, api, grpc, services
from hil.emulators.bench.rotor import EmulatedRotor
from hil.link.ports import LinkError
from hil.spec.bench import Bench

_BOARD = "/boards/emulated"
_OUTPUT = f"{_BOARD}/outputs/1"
_HEARTBEAT_LOST = 1.0  # s


class FlightStandEmulator(services.FlightStandServicer):  # type: ignore[misc]
    def __init__(self, settings: Bench, rotor: EmulatedRotor, host: str, port: int) -> None:
        self._settings, self._rotor, self._lock = settings, rotor, threading.Lock()
        self._cut_off, self._heartbeat, self._epoch = True, -math.inf, time.time() - time.monotonic()
        self._latest = api.ListSamplesResponse()
        idle = {"target_value": settings.signal(0.0)}
        self._output = api.Output(
            name=_OUTPUT, output_type=api.ESC, output_target=idle, cutoff_target={**idle, "active": True}
        )
        # With a shared port, this could take a share of the real software's clients.
        self._server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.so_reuseport", 0)])
        services.add_FlightStandServicer_to_server(self, self._server)
        try:
            self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise LinkError(f"cannot listen on {host}:{port}") from None
        self._server.start()

    def _cut(self) -> None:
        with self._lock:
            self._cut_off, self._output.output_target.target_value = True, self._settings.signal(0.0)
            self._rotor.command(0.0, source="cutoff")

    def serve_once(self) -> None:
        time.sleep(self._rotor.until_next_sample())
        for taken, values in self._rotor.samples()[-1:]:
            seconds, part = divmod(self._epoch + taken, 1)
            stamp = {"seconds": int(seconds), "nanos": int(part * 1e9)}
            samples = [{"signal_name": f"/signals/{n}", "value": v, "sample_time": stamp} for n, v in values.items()]
            self._latest = api.ListSamplesResponse(sample_group={"samples": samples})
        if not self._cut_off and time.monotonic() - self._heartbeat > _HEARTBEAT_LOST:
            self._cut()

    def GetServerStatus(self, request: Any, context: Any) -> Any:
        self._heartbeat = time.monotonic()
        return api.ServerStatus(clients_count=1)

    def GetCore(self, request: Any, context: Any) -> Any:
        return api.Core(cutoff_active=api.CutoffCondition() if self._cut_off else None)

    def ListBoards(self, request: Any, context: Any) -> Any:
        board = api.Board(name=_BOARD, ready=True, identification={"displayName": EMULATOR_NAME})
        return api.ListBoardsResponse(boards=[board])

    def ListInputs(self, request: Any, context: Any) -> Any:
        inputs = [
            api.Input(name=f"{_BOARD}/inputs/{kind}", input_type=kind, signal_name=f"/signals/{channel}")
            for channel, kind in INPUT_TYPES.items()
        ]
        return api.ListInputsResponse(inputs=inputs)

    def ListOutputs(self, request: Any, context: Any) -> Any:
        return api.ListOutputsResponse(outputs=[self._output])

    def ListSamples(self, request: Any, context: Any) -> Any:
        return self._latest  # which stays, however old, once the board is unplugged

    def UpdateOutput(self, request: Any, context: Any) -> Any:
        target = request.output.output_target
        throttle = self._settings.throttle(target.target_value)
        if request.output.name != _OUTPUT or list(request.mask.paths) != ["output_target"] or not 0 <= throttle <= 1:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no such output or field, or a value out of range")
        with self._lock:
            if self._cut_off and throttle:
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, "a cutoff is active")
            self._output.output_target.CopyFrom(target)
            if target.active and not self._rotor.has("unplugged"):  # an ESC with no signal holds its throttle
                self._rotor.command(throttle)
        return self._output

    def TriggerCutoff(self, request: Any, context: Any) -> Any:
        self._cut()
        return api.TriggerCutoffResponse()

    def ClearCutoff(self, request: Any, context: Any) -> Any:
        self._cut_off = time.monotonic() - self._heartbeat > _HEARTBEAT_LOST  # and it reports no failure
        return api.ClearCutoffResponse()
