"""JSON Schemas of hil's files, for editors. They are drawn from the models, and describe keys with their comments.

No key is required, because any file may be a part that another extends.
"""

import inspect
import json
import re
import types
from collections.abc import Collection, Iterable
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from hil.spec.cases import ANY_VEHICLE, DEFAULT_VEHICLE
from hil.spec.conditions import WIND_AT_20_FEET, Wind
from hil.spec.expectations import METRICS, Expectation
from hil.spec.lookup import shipped_root
from hil.spec.manifest import COMMANDS, INPUTS, Input, Manifest, Output
from hil.spec.mapping import Mapping
from hil.spec.model import Model, Reading
from hil.spec.nightly import Nightly
from hil.spec.rig import Rig
from hil.spec.scenario import Scenario
from hil.spec.units import LARGEST, SPELT_OUT, UNITS, Quantity, Scales, display
from hil.spec.vehicle import LAWS, UNLIMITED, Vehicle, read_vehicle

Schema = dict[str, Any]

MODELS: dict[str, type[Model]] = {
    "scenario": Scenario,
    "vehicle": Vehicle,
    "rig": Rig,
    "manifest": Manifest,
    "nightly": Nightly,
    "mapping": Mapping,
}
_PLACES = {
    "scenario": "scenarios/**/*",
    "vehicle": "fixtures/vehicles/*",
    "rig": "rigs/*",
    "manifest": "fixtures/policies/*",
    "nightly": "/nightly",
    "mapping": "mappings/*",
}

# Text fields whose words the models check in code.
_WORDS: dict[tuple[type, str], Collection[str]] = {(Input, "signal"): INPUTS, (Output, "command"): COMMANDS}
_SUGGESTED: dict[str, Collection[str]] = {"policy": LAWS, "baseline": LAWS, "vehicle": [ANY_VEHICLE], "metric": METRICS}

_NUMBER = r"[-+\u2010-\u2014\u2212]?(\d+([.,]\d*)?|\.\d+)([eE][-+\u2212]?\d+)?"
_BETWEEN = r"[\s*·⋅^.-]*"  # the parts of a unit
_LOOKALIKES = {"2": "²", "3": "³", "µ": "\u03bc", "Ω": "\u2126"}
_BOUNDS = {"ge": "minimum", "le": "maximum", "min_length": "minItems", "max_length": "maxItems"}
_TEXT: Schema = {"type": ["string", "number"]}


def _any_case(words: Iterable[str]) -> str:
    """JSON Schema's patterns have no flag for it."""

    def letter(character: str) -> str:
        forms = sorted({character, character.lower(), character.upper(), *_LOOKALIKES.get(character, "")})
        return f"[{''.join(forms)}]" if len(forms) > 1 or character in "()" else character

    return f"({'|'.join(''.join(map(letter, word)) for word in words)})"


def _or_text(kind: str | None, pattern: str | None, wanted: str, **more: Any) -> Schema:
    """A JSON type, text that matches, or `none`. Editors explain this better than they do `anyOf`."""
    return {
        "type": [kind, "string"] if kind else "string",
        "pattern": f"^({'|'.join(filter(None, [pattern, _any_case(['none'])]))})$",
        "patternErrorMessage": f"Expected {wanted}.",
        **more,
    }


def _section(properties: dict[str, Schema], others: Schema | bool = False) -> Schema:
    section = _or_text("object", None, "'key: value' pairs", additionalProperties=others)
    if properties:
        section |= {"properties": properties, "patternProperties": {f"^{_any_case(properties)}$": {}}}
    return section


def _list(entry: Schema, **more: Any) -> Schema:
    return _or_text("array", None, "a list", items=entry, **more)


def _unit(name: str) -> str:
    parts = re.findall(r"[a-zA-Z]+|\S", name)
    return _BETWEEN.join(_any_case([part, *SPELT_OUT.get(part.lower(), "").split()]) for part in parts)


@cache
def _comments(model: type) -> dict[str, str]:
    found: dict[str, str] = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(Model)]):
        found |= dict(re.findall(r"^    (\w+): .*  # (.+)$", inspect.getsource(owner), re.MULTILINE))
    return found


def _sentences(*parts: str | None) -> str:
    return " ".join(f"{part[0].upper()}{part[1:].rstrip('.')}." for part in parts if part)


def _default(value: Any, quantity: Quantity | None) -> str | None:
    if isinstance(value, tuple):
        return f"[{', '.join(str(_default(part, quantity)) for part in value)}]" if value else None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and quantity:
        return display(value, quantity.kind) if value and value != UNLIMITED else "no limit" if value else "0"
    return str(value) if isinstance(value, str | int | float) and value != "" else None


def _unwrapped(annotation: Any, notes: list[Any]) -> tuple[Any, list[Any]]:
    """The type within Annotated and Optional, and what was said of it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner = [note for said in arguments[1:] for note in (said.metadata if isinstance(said, FieldInfo) else [said])]
        return _unwrapped(arguments[0], [*notes, *inner])
    if origin in (Union, types.UnionType) and len(given := [one for one in arguments if one is not type(None)]) == 1:
        return _unwrapped(given[0], notes)
    return annotation, notes


def _reading(notes: list[Any]) -> Reading | None:
    return next((note.func for note in notes if isinstance(getattr(note, "func", None), Reading)), None)


class _Writer:
    def __init__(self, scales: Scales) -> None:
        self.scales = scales
        self.definitions: dict[str, Schema] = {}

    def shared(self, name: str, schema: Schema) -> Schema:
        name = name.replace(" ", "_")
        self.definitions[name] = schema
        return {"type": schema["type"], "allOf": [{"$ref": f"#/definitions/{name}"}]}

    def units(self, kind: str) -> list[str]:
        return [name for name in (*UNITS[kind], *self.scales.get(kind, {})) if name]

    def quantity(self, quantity: Quantity) -> Schema:
        kind, units = quantity.kind, self.units(quantity.kind)
        term = _NUMBER + (rf"\s*({'|'.join(map(_unit, units))})?" if units else "")
        wanted = f"a number with one of: {', '.join(units)}" if units else "a bare number"
        schema = _or_text("number", rf"({term}(\s+\+\s+|$))+", wanted)
        if kind == "angle":
            with_unit = {"type": "string", "errorMessage": "An angle needs its unit, as in 30 deg."}
            schema |= {"if": {"not": {"const": 0}}, "then": with_unit}
        low = {"exclusiveMinimum": 0} if quantity.positive else {"minimum": quantity.low}
        limits = {word: limit for word, limit in (low | {"maximum": quantity.high}).items() if abs(limit) < LARGEST}
        return self.shared(kind, schema) | limits

    def words(self, words: Collection[str]) -> Schema:
        return _or_text(None, _any_case(words), f"one of: {', '.join(words)}", examples=list(words))

    def value(self, annotation: Any, notes: list[Any]) -> Schema:
        annotation, notes = _unwrapped(annotation, notes)
        origin, arguments = get_origin(annotation), get_args(annotation)
        bounds = {word: getattr(note, name) for note in notes for name, word in _BOUNDS.items() if hasattr(note, name)}
        if reading := _reading(notes):
            one = self.quantity(reading.quantity)
            three = _list(one, minItems=3, maxItems=3)
            return {"one": one, "three": three, "one or three": {"anyOf": [three, one]}}[reading.shape]
        if origin is Literal:
            return self.words([str(word) for word in arguments])
        if origin is tuple:
            entry = self.value(arguments[0], [])
            if arguments[-1] is not Ellipsis:
                return _list(entry, minItems=len(arguments), maxItems=len(arguments))
            lone_entry_will_do = any(isinstance(note, BeforeValidator) for note in notes)
            return {"anyOf": [_list(entry, **bounds), entry]} if lone_entry_will_do else _list(entry, **bounds)
        if origin is dict:
            return _section({}, self.value(arguments[1], []))
        if inspect.isclass(annotation) and issubclass(annotation, Model):
            return self.shared(f"{annotation.__module__.rpartition('.')[2]}.{annotation.__name__}", self.of(annotation))
        return {
            bool: _or_text("boolean", _any_case(["true", "false", "yes", "no", "on", "off"]), "true or false"),
            int: _or_text("integer", r"[\d_]+(\.\d+)?([eE]\+?\d+)?", "a whole number", **bounds),
            float: _or_text("number", rf"{_NUMBER}.*", "a number"),
            str: _TEXT,
        }.get(annotation, {})

    def field(self, model: type[Model], name: str, field: FieldInfo) -> Schema:
        annotation, notes = _unwrapped(field.annotation, field.metadata)
        quantity = reading.quantity if (reading := _reading(notes)) else None
        schema = self.value(annotation, notes)
        if (model, name) in _WORDS:
            schema = self.words(_WORDS[model, name])
        elif (model, name) == (Wind, "turbulence"):
            schema = {"anyOf": [self.words(WIND_AT_20_FEET), schema]}
        elif (model, name) == (Scenario, "expect"):
            schema = self.expect()
        elif (model, name) == (Scenario, "vary"):
            two = _list(_TEXT, minItems=2, maxItems=2)
            shapes = {"uniform": two, "normal": two, "choice": _list(_TEXT, minItems=1)}
            schema = _section({}, _section(shapes) | {"minProperties": 1, "maxProperties": 1})
        elif name in _SUGGESTED and annotation is str:
            schema = schema | {"examples": list(_SUGGESTED[name])}
        units, default = self.units(quantity.kind) if quantity else [], _default(field.default, quantity)
        about = annotation.__doc__ if inspect.isclass(annotation) and issubclass(annotation, Model) else None
        description = _sentences(
            _comments(model).get(name) or about,
            f"In {', '.join(units)}" if units else None,
            default and f"Default: {default}",
        )
        return schema | {"description": description} if description else schema

    def expect(self) -> Schema:
        entry = self.value(Expectation, [])
        limited = {}
        for name, metric in METRICS.items():
            limit = self.quantity(Quantity(metric.kind))
            limited[name] = entry | {"properties": {"max": limit, "min": limit}}
        return _section(limited, entry)

    def keys(self, model: type[Model]) -> dict[str, Schema]:
        return {field.alias or name: self.field(model, name, field) for name, field in model.model_fields.items()}

    def of(self, model: type[Model]) -> Schema:
        return _section(self.keys(model))


def schema_of(kind: str) -> Schema:
    model = MODELS[kind]
    writer = _Writer(read_vehicle(DEFAULT_VEHICLE, shipped_root())[0].scales() if model is Scenario else {})
    text: Schema = {"type": "string"}
    keys = writer.keys(model)
    keys["extends"] = {
        "anyOf": [text, {"type": "array", "items": text}],
        "description": "Files to start from, in order. Sections merge, lists replace, and none removes a key.",
    }
    conditions: Schema = {}
    if model is Scenario:
        sweep = "One scenario for each value, or combination, of the fields at these paths."
        keys["for_each"] = _section({}, _list({}, minItems=1)) | {"description": sweep}
        # Any other name is a slip, unless it has a metric, which a file that extends another may inherit.
        named = {"patternProperties": {f"^{_any_case(METRICS)}$": {}}, "additionalProperties": {"required": ["metric"]}}
        conditions = {"if": {"not": {"required": ["extends"]}}, "then": {"properties": {"expect": named}}}
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"hil {kind}"}
    return header | _section(keys) | {"type": "object"} | conditions | {"definitions": writer.definitions}


def schema_files() -> dict[str, str]:
    """By file name."""
    return {f"{kind}.json": json.dumps(schema_of(kind), ensure_ascii=False, indent=1) + "\n" for kind in MODELS}


def editor_settings(folder: str) -> str:
    """For .vscode/settings.json: which files take which of the schemas in `folder`."""
    places = {f"{folder}/{kind}.json": [f"{place}.yaml", f"{place}.yml"] for kind, place in _PLACES.items()}
    return json.dumps({"yaml.schemas": places}, indent=2) + "\n"
