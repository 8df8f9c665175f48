"""Numbers with units, as people type them, to SI."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from hil.spec.errors import InputError

_DEGREE = math.pi / 180
_RPM = math.pi / 30
_DEGREES = ("deg", "°", "º", "˚", "degree", "degrees")

# The first unit of each kind is its SI unit. Within a kind, letter case tells no two apart.
UNITS: dict[str, dict[str, float]] = {
    "number": {"": 1.0},
    "ratio": {"": 1.0, "%": 0.01},
    "length": {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "in": 0.0254, "ft": 0.3048},
    "area": {"m2": 1.0, "cm2": 1e-4},
    "volume": {"m3": 1.0, "L": 1e-3, "mL": 1e-6},
    "flow": {"m3/s": 1.0, "L/s": 1e-3, "L/min": 1e-3 / 60, "mL/s": 1e-6},
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0},
    "frequency": {"Hz": 1.0, "kHz": 1000.0},
    "rate of change": {"1/s": 1.0, "/s": 1.0, "%/s": 0.01},
    "mass": {"kg": 1.0, "g": 1e-3, "lb": 0.45359237, "oz": 0.028349523},
    "inertia": {"kg m2": 1.0, "g cm2": 1e-7, "g m2": 1e-3, "kg mm2": 1e-6},
    "speed": {"m/s": 1.0, "cm/s": 0.01, "km/h": 1 / 3.6, "kn": 1852 / 3600, "mph": 0.44704},
    "acceleration": {"m/s2": 1.0},
    "force": {"N": 1.0, "mN": 1e-3, "gf": 9.80665e-3, "kgf": 9.80665, "lbf": 4.4482216, "ozf": 0.27801385},
    "torque": {"N m": 1.0, "mN m": 1e-3, "N cm": 0.01, "kgf m": 9.80665, "kgf cm": 0.0980665, "ozf in": 7.0615518e-3},
    "thrust coefficient": {"N/(rad/s)2": 1.0, "N s2/rad2": 1.0, "N s2": 1.0, "N/rpm2": _RPM**-2},
    "energy": {"J": 1.0, "kJ": 1000.0, "Wh": 3600.0},
    "current": {"A": 1.0, "mA": 1e-3},
    "voltage": {"V": 1.0, "mV": 1e-3},
    "charge": {"C": 1.0, "Ah": 3600.0, "mAh": 3.6},
    "resistance": {"ohm": 1.0, "Ω": 1.0, "mohm": 1e-3, "mΩ": 1e-3},
    "angle": {"rad": 1.0, **dict.fromkeys(_DEGREES, _DEGREE)},
    "angular speed": {"rad/s": 1.0, "rpm": _RPM, **{f"{name}/s": _DEGREE for name in _DEGREES}},
    "rotor speed": {"rad/s": 1.0, "rpm": _RPM},  # which nobody reads in deg/s
    "angular acceleration": {"rad/s2": 1.0, "rpm/s": _RPM, "deg/s2": _DEGREE},
}

Scales = Mapping[str, Mapping[str, float]]  # more units by kind, such as a vehicle's span

_TERM = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(.*)", re.IGNORECASE | re.ASCII)
_DASHES = dict.fromkeys(map(ord, "\u2212\u2010\u2011\u2012\u2013\u2014"), "-")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[, '\u2019]\d{3}(?!\d)|(?:\.\d{3})+[.,]\d)")
LARGEST = 1e12
_LONGEST_TEXT = 200
SPELT_OUT = {
    "s": "sec secs second seconds",
    "min": "mins minute minutes",
    "h": "hr hour hours",
    "d": "day days",
    "m": "meter meters metre metres",
    "in": "inch inches",
    "g": "gram grams",
    "lb": "lbs",
    "l": "liter liters litre litres",
    "rad": "radian radians",
    "kn": "kt knots",
    "ohm": "ohms",
}
_SHORT = {word: unit for unit, words in SPELT_OUT.items() for word in words.split()}


def si_unit(kind: str) -> str:
    return next(iter(UNITS[kind]))


@lru_cache(maxsize=512)
def _spelling(unit: str) -> str:
    """The same text for 'kg m2', 'KG·M²' and 'kg-m^2'."""
    short = re.sub(r"[a-z]+", lambda word: _SHORT.get(word[0], word[0]), unit.casefold())
    return re.sub(r"[\s*·⋅^]|(?<=[a-z])[-.](?=[a-z])", "", short).replace("²", "2").replace("³", "3")


def _a(kind: str) -> str:
    return f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"


class Measure(float):
    """A parsed number that knows what its field accepts, so that the field can be varied."""

    quantity: "Quantity"


@dataclass(frozen=True)
class Quantity:
    kind: str
    low: float = -LARGEST
    high: float = LARGEST
    positive: bool = False

    def parse(self, written: Any, scales: Scales | None = None) -> Measure:
        if isinstance(written, bool) or not isinstance(written, str | int | float):
            raise ValueError(f"expected {_a(self.kind)}, such as {self._example()}.")
        if not isinstance(written, str):
            return self.checked(float(written), str(written))
        text = " ".join(written.split()).translate(_DASHES)
        if len(text) > _LONGEST_TEXT:
            raise ValueError(f"this is too long for {_a(self.kind)}. Write it like {self._example()}.")
        if _THOUSANDS.search(text):
            raise ValueError(f"'{text}' may have a thousands separator. Write none, and a decimal point.")
        units = {**UNITS[self.kind], **(scales or {}).get(self.kind, {})}
        return self.checked(sum(self._term(term, units) for term in text.split(" + ")), text)

    def of_option(self, option: str, text: str) -> float:
        try:
            return float(self.parse(text))
        except ValueError as error:
            raise InputError(f"{option}: {error}") from None

    def checked(self, value: float, text: str) -> Measure:
        if self.positive and value <= 0:
            raise ValueError(f"{text} is impossible here. Give a value above zero.")
        if not self.low <= value <= self.high:
            word, limit = ("least", self.low) if value < self.low else ("most", self.high)
            hint = " For a percentage, add '%'." if self.kind == "ratio" and "%" not in text else ""
            raise ValueError(f"{text} is out of range. Give at {word} {display(limit, self.kind)}.{hint}")
        measure = Measure(value)
        measure.quantity = self
        return measure

    def _example(self) -> str:
        return "'30 deg'" if self.kind == "angle" else "'" + f"1.5 {si_unit(self.kind)}".strip() + "'"

    def _term(self, text: str, units: dict[str, float]) -> float:
        match = _TERM.fullmatch(re.sub(r"^([-+]?\d+),(?=\d)", r"\1.", text))
        if not match:
            raise ValueError(f"'{text}' is not a number. Write {_a(self.kind)} like {self._example()}.")
        number, unit = float(match[1]), _spelling(match[2])
        if not unit and self.kind == "angle" and number != 0:
            raise ValueError(f"an angle needs its unit. Write '{text} deg' or '{text} rad'.")
        factors = {"": 1.0} | {_spelling(name): factor for name, factor in units.items()}
        if unit not in factors and unit[0] in ",.:;-0123456789":
            raise ValueError(f"'{text}' is not one number. Write {_a(self.kind)} like {self._example()}.")
        if unit not in factors:
            other = next((kind for kind, names in UNITS.items() if unit in map(_spelling, names)), None)
            problem = f"'{text}' is {_a(other)}" if other else f"'{match[2]}' is not a known unit"
            names = ", ".join(name or "a bare number" for name in units)
            raise ValueError(f"{problem}, and this field takes {_a(self.kind)}. Use: {names}.")
        return number * factors[unit]


# The unit in which people read each kind; other kinds are shown in SI.
READABLE = {"length": "cm", "angle": "deg", "angular speed": "deg/s", "ratio": "%", "rate of change": "%/s"}


def display(value: float, kind: str, figures: int = 3) -> str:
    """An SI value for people."""
    unit = READABLE.get(kind, si_unit(kind))
    if kind == "length" and not 0.01 <= abs(value) < 1:
        unit = "m" if abs(value) >= 1 else "mm"
    if kind == "time" and 0 < abs(value) < 0.1:
        unit = "ms" if abs(value) >= 0.001 else "µs"
    if kind == "energy" and abs(value) >= 1000:
        unit = "kJ"
    return f"{float(f'{value / UNITS[kind][unit]:.{figures}g}'):g} {unit}".strip()
