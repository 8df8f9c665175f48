"""A record's numbers as pandas frames and as CSV, in SI."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hil.flight.table import csv_text, flights_csv
from hil.report.summary import Entry
from hil.report.text import file_stem, showable
from hil.report.traces import worst_flights

if TYPE_CHECKING:
    import pandas as pd

_METRICS = ("scenario", "verdict", "metric", "unit", "policy", "baseline", "ratio", "ratio_low", "ratio_high")
_TRIALS = ("scenario", "side", "trial", "ending", "metric", "unit", "value")


def _metric_rows(run: Entry) -> Iterator[tuple[object, ...]]:
    for scenario in run["scenarios"]:
        named = scenario["id"], scenario["verdict"]
        for name, metric in scenario["metrics"].items():
            values = (metric[key] for key in ("unit", "policy", "baseline", "ratio"))
            yield *named, name, *values, *(metric["interval"] or (None, None))
        if not scenario["metrics"]:  # a scenario that did not fly must not vanish
            yield *named, *[None] * (len(_METRICS) - len(named))


def _trial_rows(run: Entry) -> Iterator[tuple[object, ...]]:
    for scenario in run["scenarios"]:
        for side, trials in scenario["per_trial"].items():
            for name, values in trials["metrics"].items():
                for trial, (ending, value) in enumerate(zip(trials["ending"], values, strict=True)):
                    yield scenario["id"], side, trial, ending, name, scenario["metrics"][name]["unit"], value


def metrics_frame(run: Entry) -> "pd.DataFrame":
    """A row for each metric of each scenario."""
    import pandas as pd

    return pd.DataFrame(_metric_rows(run), columns=_METRICS).astype(dict.fromkeys(_METRICS[4:], float))


def trials_frame(run: Entry) -> "pd.DataFrame":
    """A row for each metric of each flight."""
    import pandas as pd

    return pd.DataFrame(_trial_rows(run), columns=_TRIALS).astype({"value": float})


def csv_files(record: Entry) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    run = showable(record)
    yield "metrics.csv", csv_text(_METRICS, _metric_rows(run))
    yield "trials.csv", csv_text(_TRIALS, _trial_rows(run))
    for scenario in run["scenarios"]:
        if flights := worst_flights(scenario):
            yield f"{file_stem(scenario['id'])}.csv", flights_csv(flights)
