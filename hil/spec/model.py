"""The base of every file's model: field types with units, and validation errors with lines."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from hil.maths.vector import Vec3
from hil.spec.document import FieldPath, Section, place_of
from hil.spec.errors import FieldError, InputError, suggestion
from hil.spec.units import Quantity, Scales

_WITH_EXPONENT = re.compile(r"\d{1,9}(\.\d{1,9})?e\+?\d{1,2}", re.IGNORECASE)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation):
            yield from _parts(inner)


class _Key(NamedTuple):
    name: str
    keywords: dict[str, str]  # the words that it takes, by their lower case
    whole: bool

    def tidied(self, value: Any) -> Any:
        """A keyword in any letter case, or a whole number such as 1e4, as pydantic takes it."""
        if isinstance(value, list) and self.keywords:
            return [self.tidied(entry) for entry in value]
        if not isinstance(value, str):
            return value
        if self.whole and _WITH_EXPONENT.fullmatch(value):
            return float(value)
        return self.keywords.get(value.lower(), value)


@cache
def _keys(model: type[BaseModel]) -> dict[str, _Key]:
    """By their lower case."""
    keys = {}
    for name, field in model.model_fields.items():
        parts, typed = list(_parts(field.annotation)), field.alias or name
        words = [word for part in parts if get_origin(part) is Literal for word in get_args(part)]
        keys[typed.lower()] = _Key(typed, {str(word).lower(): word for word in words}, int in parts)
    return keys


class Model(BaseModel):
    """A comment at the end of a field's line is also what editors show for its key."""

    model_config = ConfigDict(frozen=True, validate_default=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        known = _keys(cls)
        for key in written:
            if key.lower() in known:
                continue
            if re.match(r"\d", key) and written[key] is None:
                raise FieldError(f"a comma splits a number before '{key}'. Write a decimal point.", key)
            if ":" in key:
                raise FieldError(f"unknown key '{key}'. Put a space after the colon.", key)
            raise FieldError(f"unknown key '{key}'. {suggestion(key, [each.name for each in known.values()])}", key)
        # An empty value is most often a slip. `none` says on purpose that an inherited part is not wanted.
        for key, value in written.items():
            if value is None:
                raise FieldError("this has no value. Give one, or write 'none' to leave it out.", key)
        given = ((known[key.lower()], value) for key, value in written.items() if value != "none")
        return {key.name: key.tidied(value) for key, value in given}


def lower_if_among(name: str, known: Collection[str]) -> str:
    """hil's names may be typed in any letter case, and the user's own keep theirs."""
    return name.lower() if name.lower() in known else name


def names_lowered(written: Any, known: Collection[str]) -> Any:
    """A section of named entries, less those that are `none`."""
    if not isinstance(written, dict):
        return written
    entries: dict[str, Any] = {}
    for typed, entry in written.items():
        if (name := lower_if_among(typed, known)) in entries:
            raise FieldError(f"'{name}' is also given in another letter case. Spell it the same way in both.", typed)
        entries[name] = entry
    return {name: entry for name, entry in entries.items() if entry != "none"}


def fingerprint(inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Reading:
    """A field's validator that can tell editors what it takes."""

    parse: Callable[[Any, Scales | None], Any]
    quantity: Quantity
    shape: Literal["one", "three", "one or three"]

    def __call__(self, written: Any, info: ValidationInfo) -> Any:
        return self.parse(written, info.context)


def number(kind: str, **limits: Any) -> Any:
    """Annotation for a float field with a unit."""
    quantity = Quantity(kind, **limits)
    return PlainValidator(Reading(quantity.parse, quantity, "one"))


def parse_vector(written: Any, quantity: Quantity, scales: Scales | None) -> Vec3:
    if not isinstance(written, list | tuple):
        raise ValueError("expected three values, as [x, y, z].")
    if len(written) != 3:
        hint = " A decimal comma splits a number in two: write a point." if len(written) > 3 else ""
        if len(written) < 3 and any(re.search(r";|\d\s+-?\d", str(part)) for part in written):
            hint = " Put commas between them, and write decimal points."
        raise ValueError(f"expected three values, as [x, y, z], and found {len(written)}.{hint}")
    parts = []
    for index, part in enumerate(written):
        try:
            parts.append(quantity.parse(part, scales))
        except ValueError as error:
            raise FieldError(str(error), index) from None
    return Vec3(*parts)


def vector(kind: str, one_for_all: bool = False, **limits: Any) -> Any:
    """Annotation for a Vec3 field with a unit."""
    quantity = Quantity(kind, **limits)

    def parse(written: Any, scales: Scales | None) -> Vec3:
        single = one_for_all and not isinstance(written, list | tuple)
        return parse_vector([written] * 3 if single else written, quantity, scales)

    return PlainValidator(Reading(parse, quantity, "one or three" if one_for_all else "three"))


def pointing(check: Callable[[Vec3], Vec3]) -> Any:
    """Annotation for a Vec3 field of bare numbers, which `check` may refuse or change."""
    quantity = Quantity("number")
    return PlainValidator(Reading(lambda written, _: check(parse_vector(written, quantity, None)), quantity, "three"))


def _direction(direction: Vec3) -> Vec3:
    if not any(direction):
        raise ValueError("a direction cannot be zero. Point it somewhere, as in [1, 0, 0].")
    return direction


Triple = Annotated[Vec3, PlainSerializer(list)]
Position = Annotated[Triple, vector("length", low=-1e4, high=1e4)]
Direction = Annotated[Triple, pointing(_direction)]
Size = Annotated[float, number("length", positive=True)]
Angle = Annotated[float, number("angle")]
Time = Annotated[float, number("time", low=0)]
Period = Annotated[float, number("time", positive=True)]
Delay = Annotated[float, number("time", low=0, high=1)]
Share = Annotated[float, number("ratio", low=0, high=1)]
Number = Annotated[float, number("number")]
NonNegative = Annotated[float, number("number", low=0)]
Positive = Annotated[float, number("number", positive=True)]
Speed = Annotated[float, number("speed", low=0, high=100)]
ControlRate = Annotated[float, number("frequency", low=1, high=1000)]
Baud = Annotated[int, Field(ge=300, le=100_000_000)]

ModelType = TypeVar("ModelType", bound=Model)

_EXPECTED = {
    "model_type": "expected 'key: value' pairs here, indented or within {{ }}.",
    "dict_type": "expected 'key: value' pairs here, indented or within {{ }}.",
    "tuple_type": "expected a list here. Start each entry with '- ', or put them within [ ].",
    "string_type": "expected plain text here. Put it in quotes if it holds brackets or colons.",
    "bool_parsing": "write true or false.",
    "int_parsing": "expected a whole number, such as 64.",
    "int_from_float": "expected a whole number, such as 64.",
    "too_long": "this has {actual_length} entries. Give at most {max_length}.",
    "too_short": "this is empty or too short. Give at least {min_length}.",
}


def validate(model: type[ModelType], document: Section, scales: Scales | None = None) -> ModelType:
    try:
        return model.model_validate(document, context=scales)
    except ValidationError as errors:
        error = errors.errors()[0]
    cause = error.get("ctx", {}).get("error")
    path = (*error["loc"], *getattr(cause, "path", ()))
    if error["type"] == "missing":
        path, message = path[:-1], f"'{path[-1]}' is missing. Add it."
    elif error["type"] in _EXPECTED:
        message = _EXPECTED[error["type"]].format(**error.get("ctx", {}))
    else:
        message = str(cause) if cause else error["msg"] + "."
    raise field_error(document, path, message)


def field_error(document: Section, path: FieldPath, message: str) -> InputError:
    dotted = ".".join(map(str, path))
    return InputError(f"{dotted}: {message}" if dotted else message, place_of(document, path))


def value_at(node: Any, path: FieldPath) -> Any:
    """The typed value at a field path. Raises ValueError with the remedy."""
    for step in path:
        if isinstance(node, Model):
            if step not in type(node).model_fields:
                raise ValueError(f"there is no field '{step}'. {suggestion(str(step), type(node).model_fields)}")
            node = getattr(node, str(step))
        elif isinstance(node, tuple) and isinstance(step, int) and step < len(node):
            node = node[step]
        else:
            raise ValueError(f"there is no entry '{step}' there. Check the path; lists count from 0.")
        if node is None:
            raise ValueError(f"the scenario has no '{step}'. Give it a nominal value first.")
    return node


def with_value(node: Any, path: FieldPath, value: Any) -> Any:
    """A copy with one field replaced and not validated: the value may be an array with one entry per trial."""
    if not path:
        return value
    step = path[0]
    changed = with_value(value_at(node, [step]), path[1:], value)
    if isinstance(node, Model):
        return node.model_copy(update={str(step): changed})
    parts = [changed if index == step else part for index, part in enumerate(node)]
    return Vec3(*parts) if isinstance(node, Vec3) else tuple(parts)
