"""nightly.yaml: what is flown every night."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hil.spec import document
from hil.spec.errors import InputError
from hil.spec.model import Model, number, validate
from hil.spec.vehicle import ControllerName

FILES = ("nightly.yaml", "nightly.yml")
DAY = 86400.0

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)]


class Nightly(Model):
    scenarios: Names = ("scenarios",)
    rigs: Names = ("sim",)
    policy: ControllerName | None = None
    baseline: ControllerName | None = None
    vehicle: str | None = None
    reports: str = "reports"
    references: str | None = None  # within `reports`, unless given
    tolerance: Annotated[float, number("ratio", low=0, high=0.5)] = 0.02
    keep_traces: Annotated[float, number("time", low=DAY)] = 30 * DAY


def read_nightly(given: dict[str, Any]) -> Nightly:
    """The file in the current folder, if there is one, under what the command line gives."""
    files = [file for file in Path().iterdir() if file.name.lower() in FILES]
    if len(files) > 1:
        raise InputError(f"both {files[0]} and {files[1]} are here. Remove one.")
    settings = validate(Nightly, document.load(files[0])) if files else Nightly()
    return settings.model_copy(update={key: value for key, value in given.items() if value not in (None, ())})
