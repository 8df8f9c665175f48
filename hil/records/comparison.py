"""What got worse or better from one run to another."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hil.grade.shift import chance_of_more, chance_of_rise
from hil.grade.statistics import MIN_PAIRS
from hil.records import differences
from hil.records.reading import Entry
from hil.spec.expectations import METRICS

TOLERANCE = 0.02
FALSE_ALARMS = 0.01  # the chance of any, over all that is compared


class Shift(NamedTuple):
    entry: Entry
    worse: float  # the chance of so much, if it has not got worse
    better: float


def _badness(name: str, scenario: Entry) -> tuple[int, float]:
    """1 if less is better, -1 if more is, 0 if nobody has said; and the size below which two means tie."""
    written = scenario["inputs"]["expect"].get(name, {"metric": name})
    traits, upper, lower = (
        METRICS.get(written["metric"]),
        "max" in written or "vs_baseline" in written,
        "min" in written,
    )
    resolution = written.get("resolution", traits.resolution if traits else 0.0)
    if upper or lower:
        return int(upper) - int(lower), resolution
    return (-1 if traits.more_is_better else 1) if traits else 0, resolution


def _mean(values: np.ndarray) -> float | None:
    return float(values[np.isfinite(values)].mean()) if np.isfinite(values).any() else None


def _shifts(before: Entry, after: Entry, paired: bool, tolerance: float) -> Iterator[Shift]:
    old, new = (scenario["per_trial"]["policy"] for scenario in (before, after))
    common = slice(min(before["trials"], after["trials"]) if paired else None)

    def entry(metric: str, kind: str, then: float | None, now: float | None) -> Entry:
        return {"scenario": after["id"], "metric": metric, "kind": kind, "before": then, "after": now, "paired": paired}

    def counted(metric: str, then: np.ndarray, now: np.ndarray) -> Iterator[Shift]:
        if then.any() or now.any():
            chances = chance_of_more(then, now, paired), chance_of_more(now, then, paired)
            yield Shift(entry(metric, "ratio", float(then.mean()), float(now.mean())), *chances)

    crashed = [np.array(trials["ending"][common]) != "completed" for trials in (old, new)]
    yield from counted("crashed trials", *crashed)
    for name in (name for name in new["metrics"] if name in old["metrics"]):
        then, now = (np.array(trials["metrics"][name][common], float) for trials in (old, new))
        yield from counted(f"trials with no {name}", np.isnan(then) & ~crashed[0], np.isnan(now) & ~crashed[1])
        (sign, resolution), means = _badness(name, after), (_mean(then), _mean(now))
        if not sign or max(abs(mean or 0.0) for mean in means) < resolution:
            continue
        worse, better = (chance_of_rise(way * then, way * now, paired, tolerance) for way in (sign, -sign))
        if worse is not None and better is not None:
            # Losing the worst trials to crashes would lower the mean of the rest.
            better = 1.0 if np.isnan(now).mean() > np.isnan(then).mean() else better
            yield Shift(entry(name, after["metrics"][name]["kind"], *means), worse, better)


def _by_identity(run: Entry | None) -> dict[tuple[str, str], Entry]:
    return {(scenario["id"], scenario["vehicle"]["name"]): scenario for scenario in (run or {}).get("scenarios", ())}


def _informative(reflown: Entry | None, before: Entry, after: Entry) -> bool:
    """Whether this is the earlier policy on the later trials, and flew differently."""
    if not (reflown and reflown["per_trial"] and reflown["policy"]["sha256"] == before["policy"]["sha256"]):
        return False
    return bool(reflown["per_trial"]["policy"] != after["per_trial"]["policy"])


def compare(before: Entry, after: Entry, tolerance: float = TOLERANCE, reflown: Entry | None = None) -> Entry:
    """`reflown` is the earlier run's policy on the later run's trials. Where it has them, it supplies the figures."""
    old, new, again = map(_by_identity, (before, after, reflown))
    found: dict[str, Any] = {key: [] for key in ("newly_failing", "still_failing", "fixed", "loosened", "not_compared")}
    found["vanished"], found["added"] = (
        [key[0] for key in these if key not in those] for these, those in ((old, new), (new, old))
    )
    changes: dict[str, list[str]] = {text: [] for text in differences.between_runs(before, after)}
    shifts: list[Shift] = []
    for key, now in new.items():
        name, then = key[0], old.get(key)
        outcome = {"scenario": name, "before": then and then["verdict"], "after": now["verdict"]}
        if now["verdict"] != "pass":
            failed_alike = then and then["verdict"] in (now["verdict"], "fail")
            found["still_failing" if failed_alike else "newly_failing"].append(outcome)
        if not then:
            continue
        conditions, limits = differences.in_conditions(then, now), list(differences.in_limits(then, now))
        baseline = differences.in_controller(then, now, "baseline")
        fewer = [f"trials: {then['trials']} → {now['trials']}"] * (then["trials"] != now["trials"])
        stricter = [f"limit: {text}" for looser, text in limits if not looser]
        for text in (*differences.in_controller(then, now, "policy"), *baseline, *conditions, *stricter, *fewer):
            changes.setdefault(text, []).append(name)
        loosened = [{"scenario": name, "change": text} for looser, text in limits if looser]
        found["loosened"] += loosened
        alike = not conditions and before["rig"]["name"] == after["rig"]["name"]
        if then["verdict"] == "fail" and now["verdict"] == "pass" and alike and not (loosened or baseline):
            found["fixed"] += [outcome] * (now["trials"] >= then["trials"])
        paired = before["seed"] == after["seed"] and "logs" not in {*then, *now}
        if now["per_trial"] and _informative(again.get(key), then, now):
            then, paired, alike = again[key], True, True
        elif key in again and conditions and not differences.in_controller(then, now, "policy"):
            found["not_compared"].append(name)  # the same policy, so the scenario alone would make the difference
            continue
        if not (then["per_trial"] and now["per_trial"]) or min(then["trials"], now["trials"]) < MIN_PAIRS:
            found["not_compared"].append(name)
            continue
        shifts += [shift if alike else shift._replace(better=1.0) for shift in _shifts(then, now, paired, tolerance)]
    threshold = FALSE_ALARMS / max(len(shifts), 1)
    found["regressions"] = [shift.entry for shift in shifts if shift.worse < threshold]
    found["improvements"] = [shift.entry for shift in shifts if shift.better < threshold]
    found["changes"] = [{"change": text, "scenarios": names} for text, names in changes.items()]
    found["in_both"], found["tolerance"] = len(old.keys() & new.keys()), tolerance
    found["paired"] = all(shift.entry["paired"] for shift in shifts)
    unfinished = (
        not after["complete"] or bool(after["errors"]) or any(fit["verdict"] != "pass" for fit in after["fits"])
    )
    if found["regressions"] or found["newly_failing"]:
        return {"verdict": "regression" if found["regressions"] else "newly failing", **found}
    return {
        "verdict": "cannot tell" if unfinished or found["not_compared"] or not found["in_both"] else "no regression",
        **found,
    }
