"""The usual mistakes in a manifest, as the edits that would mend them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from hil.spec.manifest import Input, Manifest, Output, Term
from hil.spec.signals import SIGNALS, Frame

Cause = Literal["motor order", "frame", "attitude's form", "sign", "scale", "history's order"]


class Spot(NamedTuple):
    """One thing that can be wrong."""

    path: tuple[()] | tuple[str, int]  # of an entry, or of the manifest as a whole
    cause: Cause


Edits = Mapping[Spot, Mapping[str, Any]]  # new values, by field

_OTHER_WAY_UP = {"world": "ned", "ned": "world", "body": "frd", "frd": "body"}
_OTHER_FORMS = {"wxyz": "xyzw", "xyzw": "wxyz", "matrix_rows": "matrix_columns", "matrix_columns": "matrix_rows"}
_OTHER_UNITS = {"rad": (math.degrees(1),), "m": (100.0, 1000.0)}  # degrees; centimetres and millimetres
_WHOLE, _CENTRED = {"scale": (1.0,), "offset": (0.0,)}, {"scale": (0.5,), "offset": (0.5,)}
_ABOUT_HOVER = {"scale": (1.0,), "offset": (1.0,)}
_THRUSTS: list[Mapping[str, Any]] = [
    *({"per": "maximum", **span} for span in (_WHOLE, _CENTRED)),
    *({"per": "weight", **span} for span in (_WHOLE, _ABOUT_HOVER)),
    {"per": None, **_WHOLE},
]
_ROTORS: list[Mapping[str, Any]] = [
    *({"command": "throttle", "per": None, **span} for span in (_WHOLE, _CENTRED)),
    *({"command": "rotor_thrust", **thrust} for thrust in _THRUSTS),
    *({"command": "rotor_speed", "per": None, "scale": (unit,), "offset": (0.0,)} for unit in (1.0, math.pi / 30)),
]


def edited(manifest: Manifest, edits: Edits) -> Manifest:
    whole: dict[str, Any] = {"inputs": list(manifest.inputs), "outputs": list(manifest.outputs)}
    for spot, values in edits.items():
        if spot.path:
            section, index = spot.path
            whole[section][index] = whole[section][index].model_copy(update=values)
        else:
            whole.update(values)
    return manifest.model_copy(update=whole)


def _terms(manifest: Manifest) -> Iterator[tuple[tuple[str, int], Term, Frame, str]]:
    """Each with its path, its natural frame and its unit."""
    for index, term in enumerate(manifest.inputs):
        yield ("inputs", index), term, SIGNALS[term.signal].frame, SIGNALS[term.signal].unit
    for index, output in enumerate(manifest.outputs):
        yield ("outputs", index), output, output.commanded.frame, output.commanded.unit


def _frames(term: Term, natural: Frame) -> tuple[str, Sequence[str]]:
    """The one that it is in, and those that it could be in."""
    if isinstance(term, Input) and term.signal == "attitude_error":
        return term.frame or "body", ("body", "frd")
    if natural == "attitude" or (isinstance(term, Output) and term.command == "position"):
        return term.frame or "world", ("world", "ned")
    return term.frame or natural or "", list(_OTHER_WAY_UP) if natural else ()


def _scales(term: Term, unit: str) -> Iterator[Mapping[str, Any]]:
    if isinstance(term, Output) and term.command in ("throttle", "rotor_thrust", "rotor_speed"):
        yield from _ROTORS
    elif isinstance(term, Output) and term.command == "thrust":
        yield from _THRUSTS
    else:
        base = "rad" if term.form in ("euler", "rotation_vector") else "" if term.form else unit.partition("/")[0]
        for factor in _OTHER_UNITS.get(base, ()):
            yield from ({"scale": tuple(scale * way for scale in term.scale)} for way in (factor, 1 / factor))


def suspects(manifest: Manifest) -> Iterator[Edits]:
    """Each mends one mistake, which may show in several entries."""
    flipped: dict[Spot, Mapping[str, Any]] = {}
    alike: dict[Any, dict[Spot, Mapping[str, Any]]] = {}
    for path, term, natural, unit in _terms(manifest):
        frame, frames = _frames(term, natural)
        options: list[tuple[Cause, Mapping[str, Any]]] = [("frame", {"frame": f}) for f in frames if f != frame]
        if frame in _OTHER_WAY_UP:
            flipped[Spot(path, "frame")] = {"frame": _OTHER_WAY_UP[frame]}
        if term.form in _OTHER_FORMS:
            options.append(("attitude's form", {"form": _OTHER_FORMS[term.form]}))
        if natural and isinstance(term, Input):
            options.append(("sign", {"sign": -term.sign}))
        elif natural in ("world", "body"):
            options.append(("sign", {"scale": tuple(-scale for scale in term.scale)}))
        options += [("scale", values) for values in _scales(term, unit)]
        for cause, values in options:
            if changed := {key: value for key, value in values.items() if getattr(term, key) != value}:
                # A signal that is listed twice, as for its history, is wrong in the same way twice.
                name = term.signal if isinstance(term, Input) else path
                alike.setdefault((name, cause, str(changed)), {})[Spot(path, cause)] = changed
    yield from alike.values()
    yield flipped
    yield {spot: values for spot, values in flipped.items() if spot.path[:1] == ("inputs",)}


def reordered(manifest: Manifest, slot: str, goes_to: Sequence[int]) -> Edits:
    """What drove actuator i of these now drives `goes_to[i]`, and each one's own signals follow it."""
    if manifest.gives != "actuators":
        return {}
    return {
        Spot(path, "motor order"): {"order": tuple(goes_to[part] for part in term.order or range(len(goes_to)))}
        for path, term, _, _ in _terms(manifest)
        if (isinstance(term, Output) and term.commanded.slot == slot)
        or (isinstance(term, Input) and SIGNALS[term.signal].parts == slot and not term.form)
    }


def other_history(manifest: Manifest) -> Edits:
    if max(manifest.history, *(term.history for term in manifest.inputs)) == 1:
        return {}
    other = "newest_first" if manifest.history_order == "oldest_first" else "oldest_first"
    return {Spot((), "history's order"): {"history_order": other}}


def unlikeliness(manifest: Manifest, edits: Edits) -> float:
    """In mistakes. Taking the world for the body is a rarer one than taking up for down."""
    usual = {path: _OTHER_WAY_UP.get(_frames(term, natural)[0]) for path, term, natural, _ in _terms(manifest)}
    rare = (spot.path and spot.cause == "frame" and edits[spot]["frame"] != usual[spot.path] for spot in edits)
    return len(edits) + 0.5 * sum(map(bool, rare))
