"""Parameter files, as QGroundControl, Mission Planner and MAVProxy save them."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hil.spec.document import read_text
from hil.spec.errors import InputError, Place, shown

SUFFIXES = (".params", ".param", ".parm")
_NAME = re.compile(r"[A-Z][A-Z0-9_]{0,15}")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
# In a column after a tab or semicolon, unless it could as well mark thousands.
_DECIMAL_COMMA = re.compile(r'([\t;]"?[-+]?(?![1-9][0-9]{0,2},[0-9]{3}\b)[0-9]+),(?=[0-9])')
_AUTOPILOT = "1"  # its component, beside which QGroundControl also saves a gimbal's or a camera's
_LARGEST = 3.4e38
_SHOWN = 60  # characters, in a message


class Parameter(NamedTuple):
    value: float
    place: Place | None = None  # None for those that hil works out


Parameters = dict[str, Parameter]


def parameters_of(entries: Iterable[tuple[str, object, Place]]) -> Parameters:
    found: Parameters = {}
    for written, text, place in entries:
        if not _NAME.fullmatch(name := written.upper()):
            raise InputError(
                f"'{written[:_SHOWN]}' is not a parameter's name: up to 16 letters, digits and underscores.", place
            )
        if not (_NUMBER.fullmatch(str(text)) and math.fabs(value := float(str(text))) < _LARGEST):
            raise InputError(
                f"{name} is '{str(text)[:_SHOWN]}'. Give a number, with a decimal point and no unit.", place
            )
        if (earlier := found.setdefault(name, Parameter(value, place))).value != value:
            raise InputError(f"{name} is already {earlier.value:g} at {earlier.place}. Keep one of the two.", place)
    return found


def _entries(file: Path, named_at: Place | None) -> Iterable[tuple[str, str, Place]]:
    for number, line in enumerate(read_text(file, named_at).splitlines(), start=1):
        content = _DECIMAL_COMMA.sub(r"\1.", line.partition("#")[0].replace("\N{MINUS SIGN}", "-"))
        fields = re.findall(r"[^\s,;=\"]+", content)
        # A lone comma among five columns is a decimal one among four.
        if len(fields) == 5 and fields[0].isdecimal() and fields[1].isdecimal() and content.count(",") != 1:
            if fields[1] != _AUTOPILOT:
                continue
            fields = fields[2:4]
        if len(fields) == 2:
            yield fields[0], fields[1], Place(file, number)
        elif fields:
            raise InputError(
                f"cannot read '{line.strip()[:_SHOWN]}'. Write NAME,VALUE with a decimal point, or QGroundControl's "
                "five columns, or start the line with #.",
                Place(file, number),
            )


def read_parameters(file: Path, named_at: Place | None = None) -> Parameters:
    if not (found := parameters_of(_entries(file, named_at))):
        raise InputError(f"{shown(file)} holds no parameters. Is this the right file?", named_at)
    return found


def number_text(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.9g}"


def write_parameters(file: Path, values: Mapping[str, float], types: Mapping[str, int], system: int) -> None:
    """For QGroundControl, which needs each one's type."""
    lines = (f"{system}\t{_AUTOPILOT}\t{name}\t{values[name]:.10g}\t{types[name]}\n" for name in sorted(values))
    file.write_text("# Vehicle-Id Component-Id Name Value Type\n" + "".join(lines), encoding="utf-8")
