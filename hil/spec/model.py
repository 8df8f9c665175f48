"""The base of every file's model: field types with units, and validation errors with lines."""

import hashlib
import json
import re
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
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


def _keywords(annotation: Any) -> frozenset[str]:
    """The words that a Literal field takes, which may be typed in any letter case."""
    if get_origin(annotation) is Literal:
        return frozenset(get_args(annotation))
    return frozenset().union(*map(_keywords, get_args(annotation))) if get_origin(annotation) is Union else frozenset()


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, validate_default=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        known = {field.alias or name: field.annotation for name, field in cls.model_fields.items()}
        for key in written:
            if key in known:
                continue
            if re.match(r"\d", key) and written[key] is None:
                raise FieldError(f"a comma splits a number before '{key}'. Write a decimal point.", key)
            if ":" in key:
                raise FieldError(f"unknown key '{key}'. Put a space after the colon.", key)
            raise FieldError(f"unknown key '{key}'. {suggestion(key, known)}", key)
        # An empty value is most often a slip. `none` says on purpose that an inherited part is not wanted.
        for key, value in written.items():
            if value is None:
                raise FieldError("this has no value. Give one, or write 'none' to leave it out.", key)
        return {
            key: value.lower() if isinstance(value, str) and value.lower() in _keywords(known[key]) else value
            for key, value in written.items()
            if value != "none"
        }


def fingerprint(inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def number(kind: str, **limits: Any) -> Any:
    """Annotation for a float field with a unit."""
    quantity = Quantity(kind, **limits)
    return PlainValidator(lambda written, info: quantity.parse(written, info.context))


def parse_vector(written: Any, quantity: Quantity, scales: Scales | None) -> Vec3:
    if not isinstance(written, list | tuple):
        raise ValueError("expected three values, as [x, y, z].")
    if len(written) != 3:
        hint = " A decimal comma splits a number in two: write a point." if len(written) > 3 else ""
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

    def parse(written: Any, info: ValidationInfo) -> Vec3:
        single = one_for_all and not isinstance(written, list | tuple)
        return parse_vector([written] * 3 if single else written, quantity, info.context)

    return PlainValidator(parse)


def _direction(written: Any) -> Vec3:
    direction = parse_vector(written, Quantity("number"), None)
    if not any(direction):
        raise ValueError("a direction cannot be zero. Point it somewhere, as in [1, 0, 0].")
    return direction


Triple = Annotated[Vec3, PlainSerializer(list)]
Position = Annotated[Triple, vector("length", low=-1e4, high=1e4)]
Direction = Annotated[Triple, PlainValidator(_direction)]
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

ModelType = TypeVar("ModelType", bound=Model)

_EXPECTED = {
    "model_type": "expected 'key: value' pairs here, indented or within { }.",
    "dict_type": "expected 'key: value' pairs here, indented or within { }.",
    "tuple_type": "expected a list here. Start each entry with '- ', or put them within [ ].",
    "string_type": "expected plain text here. Put it in quotes if it holds brackets or colons.",
    "bool_parsing": "write true or false.",
    "int_parsing": "expected a whole number, such as 64.",
    "too_short": "this is empty. Give at least one entry.",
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
    else:
        message = str(cause) if cause else _EXPECTED.get(error["type"], error["msg"] + ".")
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
