"""ArduPilot's DataFlash log, with the message names of old and new releases."""

from functools import cache
from pathlib import Path

import numpy as np
from pymavlink import DFReader

from hil.logs.airborne import inferred
from hil.logs.ardupilot import motor_commands
from hil.logs.axes import AUTOPILOT, quaternions
from hil.logs.log import CUT_OFF, Log, Recording, Series, latest
from hil.logs.parsers import contained
from hil.spec.errors import InputError, Place

FORMAT = "ArduPilot DataFlash log"
Rows = dict[str, np.ndarray]

_HEADER = 3  # bytes
_PADDING = b"\x00\xff"  # what fills the last page of a flash chip
_DEGREE = np.pi / 180
_DISARMED, _LANDED, _NOT_LANDED, _RESETS = 11, 18, 28, (60, 62)  # EV.Id
_STOPS = {51: "the parachute was released", 54: "the kill switch was used"}  # likewise
_CRASH_CHECK = 12  # ERR.Subsys


class _Index(DFReader.DFReader_binary):  # type: ignore[misc]
    def __init__(self, file: Path) -> None:
        try:
            super().__init__(str(file))
        finally:  # its own close() fails while a traceback holds a view of the file's map
            if stream := getattr(self, "filehandle", None):
                stream.close()

    def init_clock(self) -> None:
        """The date is not needed, and looking for it decodes the whole of a log that has no GPS."""


class _Messages:
    """pymavlink finds the records. Taking each kind's as one array is many times quicker than one by one."""

    def __init__(self, file: Path) -> None:
        with contained(file, FORMAT):
            reader = _Index(file)
            reader.data_map.close()
        self._content = np.fromfile(file, np.uint8)
        self._kinds = {
            kind.name: (kind, np.array(reader.offsets[number], int))
            for number, kind in reader.formats.items()
            if len(reader.offsets[number])
        }
        self.rows = cache(self._rows)

    def damage(self) -> list[str]:
        end = max((int(starts[-1]) + kind.len for kind, starts in self._kinds.values()), default=0)
        found = [CUT_OFF] * (end > len(self._content))
        skipped = end - sum(kind.len * len(starts) for kind, starts in self._kinds.values())
        skipped += len(self._content[end:].tobytes().strip(_PADDING))
        return found + [f"{skipped} of its bytes belong to no message"] * (skipped > 0)

    def _rows(self, name: str) -> Rows:
        """With `time` in s, if the message has one. Empty if it was not logged."""
        if name not in self._kinds:
            return {}
        kind, starts = self._kinds[name]
        codes = [DFReader.FORMAT_TO_STRUCT[code][0] for code in kind.msg_fmts]
        layout = np.dtype([("", f"S{code[:-1]}" if code.endswith("s") else f"<{code}") for code in codes])
        starts = starts[starts + kind.len <= len(self._content)]
        if not len(starts) or not 0 < layout.itemsize <= kind.len - _HEADER:
            return {}
        bodies = np.lib.stride_tricks.sliding_window_view(self._content, layout.itemsize)[starts + _HEADER]
        records = bodies.view(layout)[:, 0]
        rows = {
            column: records[field] * scale if scale else records[field]
            for column, field, scale in zip(kind.columns, layout.names or (), kind.msg_mults, strict=False)
        }
        clocks = [rows[key] * unit for key, unit in (("TimeUS", 1e-6), ("TimeMS", 1e-3)) if key in rows]
        return rows | {"time": clocks[0]} if clocks else rows

    def series(self, name: str, fields: str, scale: float = 1.0, instance: int = 0) -> Series | None:
        rows = self.rows(name)
        if not rows.keys() >= {"time", *fields.split()}:
            return None
        which = next((rows[key] for key in ("C", "I", "Inst", "Instance") if key in rows), None)
        kept = slice(None) if which is None else which == instance
        time = rows["time"][kept]
        return (time, np.array([rows[field][kept] for field in fields.split()], float) * scale) if len(time) else None


def _estimate(messages: _Messages, fields: str, parameters: dict[str, float]) -> Series | None:
    """Of the filter in use, and at each moment of the core that was flying."""
    for family in ("NKF", "XKF", "EKF") if parameters.get("AHRS_EKF_TYPE") == 2 else ("XKF", "NKF", "EKF"):
        if not (first := messages.series(f"{family}1", fields)):
            continue
        time, values = first
        if status := messages.series(f"{family}4", "PI"):
            primary = latest(status, time)[0]
            for core in np.unique(primary[primary > 0]).astype(int):
                numbered = "C" in messages.rows(f"{family}1")  # before that, the second core had messages of its own
                other = messages.series(f"{family}{1 if numbered else 6}", fields, instance=core)
                values = np.where(primary == core, latest(other, time) if other else np.nan, values)
        return time, values
    return None


def _position_setpoint(messages: _Messages, position: Series) -> Series:
    """Each controller logs its target beside its own idea of the position, whose origin need not be the filter's.

    So the setpoint is the position plus their difference, and NaN while that controller is not running.
    """
    sources = (
        (("PSCN", "TPN PN", 1.0), ("PSC", "TPX PX", 1.0), ("NTUN", "DPosX PosX", 0.01)),
        (("PSCE", "TPE PE", 1.0), ("PSC", "TPY PY", 1.0), ("NTUN", "DPosY PosY", 0.01)),
        (("PSCD", "TPD PD", 1.0), ("CTUN", "DAlt Alt", -1.0)),
    )
    time, here = position
    wanted = np.full_like(here, np.nan)
    for axis, candidates in enumerate(sources):
        for name, fields, scale in candidates:
            if found := messages.series(name, fields, scale):
                target, actual = found[1]
                # CTUN is logged in every mode, with a target of zero where height is not controlled.
                error = np.where((target == 0) & (name == "CTUN"), np.nan, target - actual)
                wanted[axis] = here[axis] + latest((found[0], error[None]), time)[0]
                break
    return time, wanted


def _flying(messages: _Messages) -> Series | None:
    time, (event,) = messages.series("EV", "Id") or (np.empty(0), np.empty((1, 0)))
    told = np.isin(event, (_LANDED, _NOT_LANDED, _DISARMED))
    if not np.isin(event, (_LANDED, _NOT_LANDED)).any():
        return None
    # A log that begins in the air tells of its landing first. One that begins at boot has no throttle before that.
    first, throttle = time[told][0], messages.series("CTUN", "ThO") or messages.series("CTUN", "ThrOut")
    under_power = throttle is None or bool(throttle[1][0][throttle[0] < first].any())
    in_the_air = event[told][0] == _LANDED and under_power
    return np.append(0.0, time[told]), np.append(in_the_air, event[told] == _NOT_LANDED)


def _add_signals(recording: Recording, messages: _Messages, parameters: dict[str, float]) -> None:
    def add(signal: str, found: Series | None) -> None:
        if found:
            values = quaternions("euler", found[1]) if signal.startswith("attitude") else found[1]
            recording.add(signal, found[0], AUTOPILOT.converted(signal, values))

    for name in ("ANG", "ATT"):
        add("attitude", messages.series(name, "Roll Pitch Yaw", _DEGREE))
        add("attitude_setpoint", messages.series(name, "DesRoll DesPitch DesYaw", _DEGREE))
    add("position", position := _estimate(messages, "PN PE PD", parameters))
    add("position_setpoint", position and _position_setpoint(messages, position))
    add("velocity", _estimate(messages, "VN VE VD", parameters))
    add("rates", messages.series("RATE", "R P Y", _DEGREE) or messages.series("IMU", "GyrX GyrY GyrZ"))
    add("rates_setpoint", messages.series("RATE", "RDes PDes YDes", _DEGREE))
    add("specific_force", messages.series("IMU", "AccX AccY AccZ"))
    add("voltage", messages.series("BAT", "Volt") or messages.series("CURR", "Volt"))
    outputs = messages.rows("RCOU")
    pulses = {n: outputs[key] for n in range(1, 15) for key in (f"C{n}", f"Ch{n}") if key in outputs}
    if "time" in outputs and (commands := motor_commands(parameters, pulses)) is not None:
        add("motor_command", (outputs["time"], commands))


def _add_events(recording: Recording, messages: _Messages) -> None:
    if events := messages.series("EV", "Id"):
        recording.resets += events[0][np.isin(events[1][0], _RESETS)].tolist()
        recording.crashes += [(time, what) for stop, what in _STOPS.items() for time in events[0][events[1][0] == stop]]
    if status := messages.series("XKF4", "OFN OFE PI") or messages.series("NKF4", "OFN OFE PI"):
        recording.resets += status[0][1:][np.diff(status[1]).any(axis=0)].tolist()
    if errors := messages.series("ERR", "Subsys ECode"):
        time, (subsystem, code) = errors
        recording.crashes += [
            (at, "ArduPilot detected a crash") for at in time[(subsystem == _CRASH_CHECK) & (code != 0)]
        ]


def read_dataflash(file: Path) -> Log:
    messages, recording = _Messages(file), Recording(file, FORMAT)
    if messages.rows("ATT") and "time" not in messages.rows("ATT"):
        raise InputError("this log is from before ArduCopter 3.1, and its messages carry no time.", Place(file))
    recording.damage += messages.damage()
    named = messages.rows("PARM")
    names = (name.decode(errors="replace") for name in named.get("Name", ()))
    parameters = dict(zip(names, map(float, named.get("Value", ())), strict=False))
    with np.errstate(all="ignore"):
        _add_signals(recording, messages, parameters)
        _add_events(recording, messages)
    texts = (text.decode(errors="replace") for text in messages.rows("MSG").get("Message", ()))
    recording.facts["firmware"] = next((text for text in texts if text.startswith(("Ardu", "APM:"))), "")
    recording.simulated = bool(messages.rows("SIM")) or "SIM_RATE_HZ" in parameters
    if flying := _flying(messages):
        return recording.log(flying, "ArduPilot's land detector", says_when_landed=True)
    if throttle := messages.series("CTUN", "ThO") or messages.series("CTUN", "ThrOut"):
        return recording.log((throttle[0], throttle[1][0] > 0), "a throttle above zero", says_when_landed=True)
    return recording.log(*inferred(recording.series))
