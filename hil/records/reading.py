"""Stored runs, read back. One that cannot be trusted is refused by name."""

from codecs import BOM_UTF8
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ValidationError
from pydantic_core import from_json

from hil.grade.outcome import Verdict, overall
from hil.records.run import FORMAT, RECORD, verdict_of
from hil.spec.errors import InputError, shown

Entry = dict[str, Any]
_ROUNDING = 1e-6  # of a margin


class BadRecord(InputError):
    pass


class _Hashed(BaseModel):
    name: str
    sha256: str


class _Check(BaseModel):
    name: str
    kind: str
    verdict: Verdict
    margin: float | None = None


class _Metric(BaseModel):
    unit: str
    kind: str
    policy: float | None
    ratio: float | None


class _Trials(BaseModel):
    ending: list[str]
    metrics: dict[str, list[float | None]]


class _Judged(BaseModel):
    id: str
    verdict: Verdict
    checks: list[_Check]
    vehicle: _Hashed


class _Scenario(_Judged):
    trials: int
    crashes: int
    sha256: str
    policy: _Hashed
    baseline: _Hashed
    inputs: dict[str, Any]
    metrics: dict[str, _Metric]
    wire: list[dict[str, Any]]
    per_trial: dict[Literal["policy", "baseline"], _Trials]


class _Rig(BaseModel):
    name: str
    emulated: bool
    clock: str


class _Error(BaseModel):
    verdict: Verdict
    message: str


class _Search(BaseModel):
    scenario: str
    policy: _Hashed
    find: dict[str, Any] | None


class _Run(BaseModel):
    """What comparing, gating and the index rely on."""

    verdict: Verdict
    complete: bool
    started: AwareDatetime
    seed: int
    commit: str | None
    versions: dict[str, str]
    rig: _Rig
    errors: list[_Error]
    fits: list[_Judged]
    envelopes: list[dict[str, Any]]
    searches: list[_Search]
    scenarios: list[_Scenario]


def _inconsistency(run: Entry) -> str:
    for entry in (*run["scenarios"], *run["fits"]):
        if entry["verdict"] == "pass" and overall(check["verdict"] for check in entry["checks"]) != "pass":
            return f"{entry['id']} says pass, and its checks do not"
    for entry in run["scenarios"]:
        missed = any((check.get("margin") or 0.0) < -_ROUNDING for check in entry["checks"])
        if entry["verdict"] == "pass" and (missed or entry["crashes"] or "policy" not in entry["per_trial"]):
            return f"{entry['id']} says pass, and its figures do not"
        for side, trials in entry["per_trial"].items():
            # Logs are not paired, so the baseline may have more or fewer.
            count = len(trials["ending"]) if side == "baseline" and "logs" in entry else entry["trials"]
            if any(len(values) != count for values in (trials["ending"], *trials["metrics"].values())):
                return f"{entry['id']} does not hold {entry['trials']} trials"
    return "its verdict does not follow from its scenarios" * (run["verdict"] != verdict_of(run))


def record_file(path: Path) -> Path:
    return path / RECORD if path.is_dir() else path


def read_record(path: Path | str) -> Entry:
    """`path` is a run's folder or its run.json."""
    file = record_file(Path(path))
    try:
        run = from_json(file.read_bytes().removeprefix(BOM_UTF8), allow_inf_nan=False)
        version = run["format"] if isinstance(run, dict) and "format" in run else None
        if isinstance(version, int) and version > FORMAT:
            raise BadRecord(f"{shown(file)} is in format {version}, and this hil reads up to {FORMAT}. Upgrade hil.")
        if version != FORMAT:
            raise ValueError("it does not say its format")
        _Run.model_validate(run)
        if problem := _inconsistency(run):
            raise ValueError(problem)
    except OSError as error:
        raise BadRecord(
            f"cannot read {shown(file)}: {error.strerror}. Name a run's folder, such as reports/latest."
        ) from None
    except ValidationError as errors:
        first = errors.errors()[0]
        raise BadRecord(f"{shown(file)} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except ValueError as error:
        raise BadRecord(f"{shown(file)} is damaged: {error}.") from None
    return dict(run)
