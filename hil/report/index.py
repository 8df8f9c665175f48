"""reports/index.html: how each rig stands, since when, and the trends."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hil.records.history import history
from hil.records.run import write_atomically
from hil.report.changes import shift_text
from hil.report.html import fill, packed_plotly
from hil.report.summary import LABELS, Entry
from hil.spec.units import READABLE, UNITS, si_unit

_TONES = {"regression": "fail", "newly failing": "fail", "cannot tell": "inconclusive"}


class Problem(NamedTuple):
    what: str
    first_bad: Entry
    last_good: Entry | None


def standing(run: Entry) -> tuple[str, str]:
    """Its tone and its label, with the night's comparison taken in."""
    night = (run["night"] or {}).get("verdict")
    if run["verdict"] == "pass" and night in _TONES:
        return _TONES[night], night.upper()
    return run["verdict"], LABELS[run["verdict"]] + " and REGRESSION" * (night == "regression")


def _troubles(run: Entry) -> dict[tuple[str, str], str]:
    """By scenario and kind, so that a regression and an exceeded limit are followed apart."""
    found = {
        (entry["id"], "verdict"): f"{entry['id']}: {LABELS[entry['verdict']]} {', '.join(entry.get('missed', ()))}"
        for entry in (*run["scenarios"], *run["fits"])
        if entry["verdict"] != "pass"
    }
    night = run["night"] or {"regressions": [], "vanished": [], "loosened": []}
    found |= {(s["scenario"], s["metric"]): f"Worse than the reference. {shift_text(s)}" for s in night["regressions"]}
    found |= {(name, "vanished"): f"{name} is no longer flown" for name in night["vanished"]}
    found |= {
        (e["scenario"], e["change"]): f"Limit loosened. {e['scenario']}: {e['change']}" for e in night["loosened"]
    }
    found |= {("", "reference"): night["trouble"]} if night.get("trouble") else {}
    found |= {("", error["message"]): error["message"] for error in run["errors"]}
    return found | ({} if run["complete"] else {("", ""): "The run stopped early."})


def _problems(runs: Sequence[Entry]) -> list[Problem]:
    """Those of the latest run, each traced back through the runs that flew its scenario."""
    problems = {key: Problem(text, runs[-1], None) for key, text in _troubles(runs[-1]).items()}
    unsettled = set(problems)
    for run in reversed(runs[:-1]):
        if not unsettled:
            break
        troubles, flown = _troubles(run), {entry["id"] for entry in (*run["scenarios"], *run["fits"])}
        for key in list(unsettled):
            if key in troubles:
                problems[key] = problems[key]._replace(first_bad=run)
            elif key[0] in flown or not key[0]:
                problems[key] = problems[key]._replace(last_good=run)
                unsettled.remove(key)
    return list(problems.values())


def _trends(runs: Sequence[Entry]) -> Entry:
    series: dict[str, dict[str, Any]] = {}
    for number, run in enumerate(runs):
        worse = {(shift["scenario"], shift["metric"]) for shift in (run["night"] or {}).get("regressions", ())}
        for scenario in run["scenarios"]:
            metrics = series.setdefault(f"{scenario['id']} on {scenario['vehicle']['name']}", {})
            for name, (value, kind) in scenario["metrics"].items():
                if name not in metrics:
                    unit = "ms" if kind == "time" else READABLE.get(kind, si_unit(kind))
                    metrics[name] = {"unit": unit, "scale": 1 / UNITS[kind][unit], "runs": [], "values": [], "bad": []}
                trend = metrics[name]
                if name in scenario["missed"] or (scenario["id"], name) in worse:
                    trend["bad"].append(len(trend["runs"]))
                trend["runs"].append(number)
                trend["values"].append(value and float(f"{value:.4g}"))
    return {"times": [run["started"] for run in runs], "series": series}


def write_index(reports: Path) -> Path:
    briefs = history(reports)
    runs = [run for run in briefs if "damage" not in run]
    for run in runs:
        run["link"] = f"{run['run']}/{'report.html' if (reports / run['run'] / 'report.html').exists() else 'run.json'}"
    # Once there are nights, runs by hand with other policies would only blur the picture.
    followed = [run for run in runs if run["night"]] or runs
    by_rig: dict[str, list[Entry]] = {}
    for run in followed:
        by_rig.setdefault(run["rig"]["name"], []).append(run)
    page = fill(
        "index.html",
        rigs=[(flown[-1], _problems(flown)) for flown in by_rig.values()],
        trends=[_trends(flown) for flown in by_rig.values()],
        runs=runs[::-1],
        damaged=[run for run in briefs if "damage" in run],
        standing=standing,
        plotly=packed_plotly(),
    )
    write_atomically(index := reports / "index.html", page.encode())
    return index
