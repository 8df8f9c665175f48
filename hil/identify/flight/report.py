"""A study of flights as text for people, or as JSON."""

from collections.abc import Iterator
from typing import Any

from hil.identify.flight.prediction import GIVEN, GUESS, HORIZONS, Prediction
from hil.identify.flight.study import Study
from hil.identify.flight.track import ticks


def _at(prediction: Prediction, horizon: float) -> dict[str, Any]:
    tick = ticks(horizon)
    by_given = {
        key: {model: float(errors[tick]) for model, errors in models.items()}
        for key, models in prediction.errors.items()
    }
    return {GUESS: float(prediction.guess[tick]), **by_given}


def as_data(study: Study) -> dict[str, Any]:
    held_out = [
        {
            "flight": name,
            "starts": found.starts,
            "position_rms": {f"{ahead:g}": _at(found, ahead) for ahead in HORIZONS},
        }
        for name, found in study.held_out.items()
    ]
    return {"in_file": study.fit.in_file, "explained": study.fit.explained, "held_out": held_out}


def prediction_lines(study: Study) -> Iterator[str]:
    def row(label: str, cells: Iterator[str]) -> str:
        return f"  {label:<38}" + "".join(f"{cell:>22}" for cell in cells)

    for name, found in study.held_out.items():
        at = [_at(found, ahead) for ahead in HORIZONS]
        yield f"{name}, from {found.starts} starts"
        yield row("", (f"at {ahead:g} s" for ahead in HORIZONS))
        yield row("constant velocity", (f"{1000 * errors[GUESS]:.1f}" for errors in at))
        for key, given in GIVEN.items():
            pairs = (errors[key] for errors in at)
            yield row(given.label, (f"{1000 * pair['fitted']:.1f} ({1000 * pair['unfitted']:.1f})" for pair in pairs))
