"""The frames of a telemetry log, as arrays. pymavlink gives their layouts, but an object for each is too slow."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from fastcrc.crc16 import mcrf4xx
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hil.logs.log import CUT_OFF

Heard = dict[str, np.ndarray]  # records by kind of message, each with the `stamp` in µs at which it was heard
Sender = tuple[int, int]  # system and component

_STAMP = 8  # bytes
_V2 = mavlink.PROTOCOL_MARKER_V2
# µs since 1970 begin with these two bytes until 2112. A frame's marker follows the stamp.
_RECORD = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe].{2}", re.DOTALL)
_SHORTEST = _STAMP + 8


def _layout(kind: Any) -> np.dtype:
    codes = re.findall(r"(\d*)([a-zA-Z])", kind.unpacker.format)
    types = (f"S{count}" if code == "s" else f"({count},)<{code}" if count else f"<{code}" for count, code in codes)
    return np.dtype([("stamp", ">u8"), *zip(kind.ordered_fieldnames, types, strict=True)])


def read_frames(content: bytes, wanted: Iterable[str]) -> tuple[dict[Sender, Heard], list[str]]:
    """Also what is damaged. Unlike mavutil, this finds the next stamp again after bad bytes."""
    numbers = {getattr(mavlink, f"MAVLINK_MSG_ID_{name}") for name in wanted}
    checked = {number: (bytes([kind.crc_extra]), kind.unpacker.size) for number, kind in mavlink.mavlink_map.items()}
    records: dict[tuple[int, int, int], bytearray] = defaultdict(bytearray)
    at = whole_until = 0
    skipped = False
    while found := _RECORD.search(content, at):
        at = found.start()
        start = at + _STAMP
        new = content[start] == _V2
        body = start + (10 if new else 6)
        checksum = body + content[start + 1]
        end = checksum + 2 + 13 * (new and content[start + 2] & 1)  # a signature may follow
        if end > len(content):
            break
        sender = body - (5 if new else 3)
        number = int.from_bytes(content[sender + 2 : body], "little")
        if number in numbers:
            extra, size = checked[number]
            if mcrf4xx(content[start + 1 : checksum] + extra) != content[checksum] | content[checksum + 1] << 8:
                at += 1
                continue
            payload = content[body:checksum].ljust(size, b"\0")[:size]
            records[content[sender], content[sender + 1], number] += content[at:start] + payload
        skipped = skipped or at > whole_until
        at = whole_until = end
    senders: dict[Sender, Heard] = defaultdict(dict)
    for (system, component, number), packed in records.items():
        kind = mavlink.mavlink_map[number]
        senders[system, component][kind.msgname] = np.frombuffer(packed, _layout(kind))
    cut = found.start() == whole_until if found else len(content) - whole_until < _SHORTEST
    if skipped or not cut:
        return senders, ["some of its bytes belong to no message"]
    return senders, [CUT_OFF] * (whole_until < len(content))
