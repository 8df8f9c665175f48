"""nightly.yaml: what is flown every night."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hil.spec import document
from hil.spec.model import Model, number, validate

FILE = "nightly.yaml"
DAY = 86400.0

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)]


class Nightly(Model):
    scenarios: Names = ("scenarios",)
    rigs: Names = ("sim",)
    policy: str | None = None
    baseline: str | None = None
    vehicle: str | None = None
    reports: str = "reports"
    references: str | None = None  # within `reports`, unless given
    tolerance: Annotated[float, number("ratio", low=0, high=0.5)] = 0.02
    keep_traces: Annotated[float, number("time", low=DAY)] = 30 * DAY


def read_nightly(given: dict[str, Any]) -> Nightly:
    """The file in the current folder, if there is one, under what the command line gives."""
    settings = validate(Nightly, document.load(Path(FILE))) if Path(FILE).exists() else Nightly()
    return settings.model_copy(update={key: value for key, value in given.items() if value not in (None, ())})
