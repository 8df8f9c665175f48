"""The MAVLink messages in which autopilots pass on what their ESCs measure."""

import struct
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega
from pymavlink.dialects.v20 import common as mavlink

PER_MESSAGE = 4


class EscStatus(mavlink.MAVLink_message):  # type: ignore[misc]
    """PX4's, which none of pymavlink's dialects has."""

    id, msgname, crc_extra = 291, "ESC_STATUS", 10
    unpacker = struct.Struct("<Q4i4f4fB")
    lengths: ClassVar = [1, 4, 4, 4, 1]
    orders: ClassVar = [0, 1, 2, 3, 4]

    def __init__(self, time_usec: int, rpm: list[int], voltage: list[float], current: list[float], index: int) -> None:
        super().__init__(self.id, self.msgname)
        self.time_usec, self.rpm, self.voltage, self.current, self.index = time_usec, rpm, voltage, current, index

    def pack(self, mav: Any) -> bytes:
        payload = self.unpacker.pack(self.time_usec, *self.rpm, *self.voltage, *self.current, self.index)
        return self._pack(mav, self.crc_extra, payload, False)


ESC_TELEMETRY = (
    ardupilotmega.MAVLink_esc_telemetry_1_to_4_message,
    ardupilotmega.MAVLink_esc_telemetry_5_to_8_message,
    ardupilotmega.MAVLink_esc_telemetry_9_to_12_message,
)
KINDS = {**mavlink.mavlink_map, **{kind.id: kind for kind in (EscStatus, *ESC_TELEMETRY)}}
