"""Tyto Robotics' Flight Stand, through its desktop software.

This uses the raw stub. The vendor's helper class clears any cutoff, exits with status 0 when no
server answers, and keeps its heartbeat going after a crash.
"""

import time
from contextlib import suppress
from typing import Any

from hil.devices.bench.driver import EMULATOR_NAME, DeviceClock, Sample
from hil.devices.bench.vendor import INPUT_TYPES, api, grpc, services
from hil.link.ports import LinkError
from hil.spec.bench import Bench

_DEADLINE = 0.15  # s
_UNARMED_DEADLINE = 3.0  # s
_HEARTBEAT = 0.1  # s


class FlightStand:
    pace = 0.002

    def __init__(self, settings: Bench, address: str) -> None:
        self._settings, self._address = settings, address
        self._channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._stub, self._clock = services.FlightStandStub(self._channel), DeviceClock()
        self._output: Any = None
        self._channel_of: dict[str, str] = {}  # by signal name
        self._stamps: dict[str, int] = {}
        self._heartbeat_due = 0.0
        self._enabled = self.emulated = False

    def _call(self, name: str, **fields: Any) -> Any:
        deadline = _DEADLINE if self._enabled else _UNARMED_DEADLINE
        try:
            return getattr(self._stub, name)(getattr(api, f"{name}Request")(**fields), timeout=deadline)
        except grpc.RpcError as error:
            raise LinkError(f"the Flight Stand software at {self._address} failed {name}: {error.details()}") from None

    def _discover(self) -> None:
        boards = [board for board in self._call("ListBoards").boards if board.ready]
        prefixes = tuple(f"{board.name}/" for board in boards)

        def present(parts: Any) -> list[Any]:
            return [part for part in parts if not part.closed and part.name.startswith(prefixes)]

        outputs = [output for output in present(self._call("ListOutputs").outputs) if output.output_type == api.ESC]
        outputs = [output for output in outputs if output.output_target.active] or outputs
        if len(outputs) != 1:
            names = ", ".join(output.name for output in outputs) or "none"
            raise LinkError(f"the Flight Stand needs just one ESC output, or just one activated, and has: {names}")
        inputs = [one for one in present(self._call("ListInputs").inputs) if one.enabled or not one.has_enable_switch]
        for channel, kind in INPUT_TYPES.items():
            found = [one for one in inputs if one.input_type == kind]
            if len(found) > 1:
                names = ", ".join(one.name for one in found)
                raise LinkError(f"the Flight Stand has several {channel} inputs: {names}. Disable all but one")
            self._channel_of |= {one.signal_name: channel for one in found}
        self._output = outputs[0]
        self.emulated = all(board.identification.get("displayName") == EMULATOR_NAME for board in boards)
        if (cutoff := self._output.cutoff_target.target_value) != self._settings.signal(0.0):
            raise LinkError(
                f"the Flight Stand cuts off to {cutoff:g}, and bench.throttle_range starts at "
                f"{self._settings.signal(0.0)}. Make both the value that stops the motor"
            )
        if not self._output.cutoff_target.active or self._output.cutoff_target.rate_limit_per_second:
            raise LinkError(
                "the Flight Stand's cutoff has a rate limit, or removes the ESC's signal, and either delays a stop. "
                "Give it an active signal and no rate limit"
            )

    def _check_cutoff(self) -> None:
        if (core := self._call("GetCore")).dev_cutoffs_disabled:
            raise LinkError("the Flight Stand's cutoffs are disabled. Enable them")
        if core.HasField("cutoff_active"):
            cause = " ".join(str(core.cutoff_active).split())
            raise LinkError(f"the Flight Stand has cut off ({cause}). See its software")

    def read(self, wait: float) -> list[Sample]:
        if self._output is None:
            self._discover()
        time.sleep(wait)
        if time.monotonic() >= self._heartbeat_due:  # from this thread, so that it ends when the commands do
            self._call("GetServerStatus")
            self._heartbeat_due = time.monotonic() + _HEARTBEAT
            if self._enabled:
                self._check_cutoff()
        news: dict[int, dict[str, float]] = {}
        for sample in self._call("ListSamples").sample_group.samples:
            channel, stamp = self._channel_of.get(sample.signal_name), sample.sample_time.ToNanoseconds()
            if channel and stamp != self._stamps.get(channel):
                self._stamps[channel] = stamp
                news.setdefault(stamp, {})[channel] = sample.value
        now = time.monotonic()
        return [Sample(self._clock.local(stamp * 1e-9, now), news[stamp]) for stamp in sorted(news, reverse=True)][::-1]

    def _set(self, signal: float) -> None:
        target = {"active": True, "target_value": signal, "rate_limit_per_second": 0}
        output = {"name": self._output.name, "output_target": target}
        self._call("UpdateOutput", output=output, mask={"paths": ["output_target"]})

    def enable(self) -> None:
        """The software cuts off whenever it has no client, so a run clears that, once."""
        self._enabled = True
        self._call("GetServerStatus")
        self._call("ClearCutoff")
        self._check_cutoff()
        self.drive(0.0)

    def drive(self, throttle: float) -> None:
        self._set(self._settings.signal(throttle))

    def stop(self) -> None:
        """The output stays active: an ESC that loses its signal may hold its throttle."""
        if self._output is not None:
            with suppress(LinkError):
                self._set(self._output.cutoff_target.target_value)
        self._call("TriggerCutoff")

    def close(self) -> None:
        self._channel.close()
