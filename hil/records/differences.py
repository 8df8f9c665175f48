"""What changed in the inputs of two runs."""

from collections.abc import Iterator
from typing import Any

from hil.records.reading import Entry
from hil.spec.model import fingerprint
from hil.spec.units import display

_LABELS = ("name", "note", "policy", "baseline", "trials", "vehicle")  # which change no flight
_LISTED = 6
# By which way each would move to let more through, and its value if it is left out.
_LIMITS = {"max": (1, None), "min": (-1, None), "vs_baseline": (1, None), "pass_rate": (-1, 1.0), "within": (1, 0.0)}


def _without(entry: Entry, keys: tuple[str, ...]) -> Entry:
    return {key: value for key, value in entry.items() if key not in keys}


def substance(inputs: Entry) -> Entry:
    return {**_without(inputs, _LABELS), "actual": _without(inputs.get("actual", {}), _LABELS)}


def conditions_hash(inputs: Entry) -> str:
    """The same for scenarios whose flights are the same, whatever their labels, limits and number of trials."""
    return fingerprint(_without(substance(inputs), ("expect",)))


def _loosened(then: Entry, now: Entry, key: str) -> bool:
    looser, absent = _LIMITS[key]
    old, new = then.get(key, absent), now.get(key, absent)
    return old is not None and (new is None or looser * (new - old) > 0)


def still_asks(expect: Entry, then: Entry, kind: str) -> bool:
    """Whether one of these expectations, by any name, holds the same measure to that limit or a stricter one."""
    keys = (kind, "within", *["pass_rate"] * (kind != "vs_baseline"))
    same = (now for now in expect.values() if _without(now, tuple(_LIMITS)) == _without(then, tuple(_LIMITS)))
    return any(not any(_loosened(then, now, key) for key in keys) for now in same)


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(part, f"{path}.{key}".lstrip("."))
    else:
        yield path, value


def _shown(value: Any) -> str:
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _differing(what: str, before: Any, after: Any) -> list[str]:
    old, new = dict(_flat(before)), dict(_flat(after))
    paths = [path for path in {**old, **new} if old.get(path) != new.get(path)]
    parts = [f"{path} {_shown(old.get(path))} → {_shown(new.get(path))}".strip() for path in paths[:_LISTED]]
    parts += [f"and {len(paths) - _LISTED} more"] * (len(paths) > _LISTED)
    return [f"{what}: {', '.join(parts)}"] if paths else []


def _identity(entry: Entry) -> str:
    return f"{entry['name']} ({entry['sha256'][:12]})"


def between_runs(before: Entry, after: Entry) -> list[str]:
    rigs = [
        run["rig"] if before["rig"]["name"] == after["rig"]["name"] else run["rig"]["name"] for run in (before, after)
    ]
    others = [_differing(key, before.get(key), after.get(key)) for key in ("seed", "commit", "versions", "machine")]
    return [text for texts in (_differing("rig", *rigs), *others) for text in texts]


def in_controller(before: Entry, after: Entry, side: str) -> list[str]:
    same = before[side]["sha256"] == after[side]["sha256"]
    return [] if same else _differing(side, _identity(before[side]), _identity(after[side]))


def in_conditions(before: Entry, after: Entry) -> list[str]:
    """Of two scenarios: whatever could change a flight or what is measured in it, other than the controllers."""
    vehicles = [_without(entry["vehicle"].get("inputs", {}), _LABELS) for entry in (before, after)]
    changed = _differing("vehicle", *vehicles)
    flown = [_without(substance(entry["inputs"]), ("expect", *["actual"] * bool(changed))) for entry in (before, after)]
    for name in before["inputs"]["expect"].keys() & after["inputs"]["expect"].keys():
        for inputs, entry in zip(flown, (before, after), strict=True):
            inputs[name] = _without(entry["inputs"]["expect"][name], ("max", "min", "vs_baseline", "pass_rate"))
    return changed + _differing("scenario", *flown)


def in_limits(before: Entry, after: Entry) -> Iterator[tuple[bool, str]]:
    """Each limit that moved, with whether it now lets more through."""
    old, new = (
        {
            **{name: {"max": metric["limit"]} for name, metric in entry["metrics"].items() if "limit" in metric},
            **entry["inputs"]["expect"],
        }
        for entry in (before, after)
    )
    for name in {**old, **new}:
        if name not in before["inputs"]["expect"] | after["inputs"]["expect"] and not (name in old and name in new):
            continue  # timing, which only one of the rigs measures
        kind = {**before["metrics"], **after["metrics"]}.get(name, {}).get("kind", "number")
        for key, (_, absent) in _LIMITS.items():
            then, now = old.get(name, {}).get(key, absent), new.get(name, {}).get(key, absent)
            if then != now and (absent is None or (name in old and name in new)):
                unit = kind if key in ("max", "min") else "number"
                texts = ["none" if value is None else display(value, unit) for value in (then, now)]
                yield _loosened(old.get(name, {}), new.get(name, {}), key), f"{name}.{key} {' → '.join(texts)}"
