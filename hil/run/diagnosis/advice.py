"""The diagnosis in words."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hil.control.policy import Learned
from hil.run.diagnosis.search import CONVINCING, Search
from hil.run.diagnosis.suspects import Edits
from hil.spec.cases import Case
from hil.spec.document import place_of
from hil.spec.units import display

_NORTH = "It hovers only when it faces north, as a policy trained in NED may. Write 'setpoint_ned' in place of 'ned'."
_UNSEEN = "Check the order of the inputs, their normalisation, the rate, and the vehicle's mass, thrust and spins."


def _as_yaml(value: Any) -> str:
    if isinstance(value, tuple):
        return _as_yaml(value[0]) if len(value) == 1 else f"[{', '.join(map(_as_yaml, value))}]"
    return "none" if value is None else value if isinstance(value, str) else f"{value:.4g}"


def _lines(policy: Learned, edits: Edits) -> list[str]:
    entries: dict[tuple[Any, ...], Mapping[str, Any]] = {}
    for spot, values in sorted(edits.items()):
        entries[spot.path] = {**entries.get(spot.path, {}), **values}
    lines = []
    for path, values in entries.items():
        term = getattr(policy.manifest, path[0])[path[1]] if path else None
        name = f"{term.signal if path[0] == 'inputs' else term.command}: " if term else ""
        keys = ", ".join(f"{'as' if key == 'form' else key}: {_as_yaml(value)}" for key, value in values.items())
        lines.append(f"{place_of(policy.written, path or list(values))}: {name}write '{keys}'")
    return lines


def advise(case: Case, policy: Learned, alive: Callable[[], None]) -> list[str]:
    """Nothing for a policy that hovers: then its crash is the scenario's finding."""
    search = Search(case, policy, alive)
    east, north = np.isfinite(search.errors({}))
    if east:
        return []
    fails = f"{policy.name} cannot even hover in still air."
    if north or not (mended := search.mend()):
        unknown = f"{fails} No usual mistake of motor order, frame, sign or scale explains that."
        return [_NORTH] if north else [unknown, *(f"{text.capitalize()}." for text in search.oddities()), _UNSEEN]
    edits, errors, _ = mended
    causes = ", ".join(dict.fromkeys(spot.cause for spot in sorted(edits)))
    return [
        f"{fails} Likely wrong in its manifest: {causes}.",
        *_lines(policy, edits),
        f"With that it hovers within {display(errors.min(), 'length')}. Check it against the code that trained it.",
        *[f"That is a poor hover, so the mistake may lie elsewhere. {_UNSEEN}"] * bool(errors.min() > CONVINCING),
        *[_NORTH] * bool(np.isinf(errors[0])),
    ]
