"""A LiPo pack that sags under load. Valid above 10 % charge at room temperature."""

import itertools
from typing import NamedTuple

from hil.maths.scalar import Scalar, clip, maximum, minimum, sqrt, where

NOMINAL_CELL_VOLTAGE = 3.7
_CELL_VOLTAGE_BY_CHARGE = ((0.0, 3.30), (0.1, 3.60), (0.2, 3.72), (0.5, 3.80), (0.8, 3.98), (1.0, 4.20))


class Battery(NamedTuple):
    cells: Scalar
    capacity: Scalar  # coulombs
    resistance: Scalar
    efficiency: Scalar  # shaft power over electrical power
    governed: Scalar  # 1 if the speed controllers hold the commanded speed while the voltage allows


def open_circuit_voltage(battery: Battery, charge: Scalar) -> Scalar:
    cell: Scalar = _CELL_VOLTAGE_BY_CHARGE[0][1]
    for (low, at_low), (high, at_high) in itertools.pairwise(_CELL_VOLTAGE_BY_CHARGE):
        cell = cell + (at_high - at_low) * clip((charge - low) / (high - low), 0.0, 1.0)
    return battery.cells * cell


class Supply(NamedTuple):
    voltage: Scalar
    current: Scalar
    headroom: Scalar  # negative when the pack cannot deliver the power: a brown-out


def supply(open_circuit: Scalar, resistance: Scalar, power: Scalar) -> Supply:
    headroom = open_circuit * open_circuit - 4.0 * resistance * power
    voltage = 0.5 * (open_circuit + sqrt(maximum(headroom, 0.0)))
    return Supply(voltage, power / voltage, headroom)


def supplied_speed(command: Scalar, top: Scalar, strength: Scalar, governed: Scalar) -> Scalar:
    """The speed that a command leads to. `strength` is the voltage over the nominal one."""
    return minimum(command * where(governed > 0.5, 1.0, strength), top * strength)
