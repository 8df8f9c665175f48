"""Chooses the station that a rig file describes."""

from hil.devices.operator import Operator
from hil.run.casting import Casting
from hil.run.computer_station import ComputerStation
from hil.run.options import Options
from hil.run.station import Station
from hil.run.workers import Workers
from hil.spec.document import Section
from hil.spec.rig import Rig


def station_of(
    rig: Rig, written: Section, options: Options, casting: Casting, workers: Workers, operator: Operator
) -> Station:
    if rig.firmware:
        from hil.run.firmware.station import FirmwareStation

        return FirmwareStation(rig, written, workers)
    if rig.vicon:
        from hil.run.room.station import RoomStation

        return RoomStation(rig, written, options, operator)
    if rig.bench:
        from hil.run.bench.station import BenchStation

        return BenchStation(rig, written, options, casting, workers, operator)
    return ComputerStation(rig, written, options, casting, workers)
