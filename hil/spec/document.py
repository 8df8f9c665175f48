"""YAML as mappings, lists and text that remember their lines.

Every scalar stays text until a field reads it, so YAML's guesses (`no`, `010`, `1:30`) never apply.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from hil.spec.errors import InputError, Place, shown

MAX_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000
_EMPTY = ("", "~", "null", "Null", "NULL")

FieldPath = Sequence[str | int]


class Section(dict[str, Any]):
    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def without(self, *keys: str) -> "Section":
        rest = Section(self.place)
        for key in self:
            if key not in keys:
                rest.put(key, self[key], self.places[key])
        return rest


class Items(list[Any]):
    def __init__(self) -> None:
        self.places: list[Place] = []


def read_text(file: Path, named_at: Place | None = None) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES // 10**6} MB. Is this the right file?", Place(file))
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {shown(file)}: {error.strerror}. Check the path.", named_at) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text. Save the file as UTF-8.", Place(file, line)) from None


class _Builder:
    def __init__(self, stream: Iterator[Any], file: Path) -> None:
        self.stream, self.file = stream, file
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def place(self, event: Any) -> Place:
        return Place(self.file, event.start_mark.line + 1)

    def build(self, event: Any, depth: int) -> Any:
        before = self.values
        self.values += 1
        if depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} deep. Flatten it.", self.place(event))
        value: Any
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"*{event.anchor} has no &{event.anchor} before it.", self.place(event))
            value, size = self.anchors[event.anchor]
            self.values += size
        elif isinstance(event, events.ScalarEvent):
            value = None if not event.style and event.value in _EMPTY else event.value
        elif isinstance(event, events.SequenceStartEvent):
            value = Items()
            while not isinstance(item := next(self.stream), events.SequenceEndEvent):
                value.append(self.build(item, depth + 1))
                value.places.append(self.place(item))
        else:
            value = self.section(event, depth)
        if self.values > MAX_VALUES:
            raise InputError(f"more than {MAX_VALUES} values, aliases included. Split the file.", self.place(event))
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def section(self, start: Any, depth: int) -> Section:
        section = Section(self.place(start))
        while not isinstance(event := next(self.stream), events.MappingEndEvent):
            key, place = self.build(event, depth + 1), self.place(event)
            if not isinstance(key, str):
                raise InputError("a key must be plain text. Check the braces and colons.", place)
            if key in section:
                raise InputError(f"'{key}' is already given on line {section.places[key].line}. Keep one.", place)
            section.put(key, self.build(next(self.stream), depth + 1), place)
        shared = section.get("<<")
        if not isinstance(shared, Section):
            return section
        return merged(shared.without(*section), section.without("<<"))


def parse(text: str, file: Path) -> Section:
    # Text pasted from a web page brings no-break spaces, which YAML does not count as spaces.
    builder = _Builder(iter(YAML(typ="safe", pure=True).parse(text.replace("\u00a0", " "))), file)
    try:
        documents = [
            builder.build(next(builder.stream), 0)
            for event in builder.stream
            if isinstance(event, events.DocumentStartEvent)
        ]
    except YAMLError as error:
        raise _syntax_error(error, text, file) from None
    documents = [document for document in documents if document is not None]
    if len(documents) != 1 or not isinstance(documents[0], Section):
        raise InputError("expected one set of 'key: value' lines. See docs/ for an example.", Place(file))
    return documents[0]


def _syntax_error(error: YAMLError, text: str, file: Path) -> InputError:
    problem = getattr(error, "problem", None) or getattr(error, "reason", "")
    unclosed = re.search("flow|quoted|simple key", getattr(error, "context", None) or "")
    mark = getattr(error, "context_mark" if unclosed else "problem_mark", None)
    line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
    remedy = "Use spaces, not tabs." if "\\t" in problem else "Check the indentation, brackets and quotes."
    return InputError(f"not valid YAML: {problem}. {remedy}", Place(file, line + 1))


def load(file: Path, named_at: Place | None = None, loading: tuple[Path, ...] = ()) -> Section:
    """Read a file, on top of the files that its `extends` names."""
    if file.resolve() in loading or len(loading) > MAX_DEPTH:
        raise InputError(f"{shown(file)} extends itself. Break the loop.", named_at)
    document = parse(read_text(file, named_at), file)
    parents = document.get("extends") or []
    base = Section(document.place)
    for parent in parents if isinstance(parents, list) else [parents]:
        place = document.places["extends"]
        if not isinstance(parent, str):
            raise InputError("extends: give a file name, or a list of them.", place)
        base = merged(base, load(file.parent / parent, place, (*loading, file.resolve())))
    return merged(base, document.without("extends"))


def from_python(value: Any, place: Place) -> Any:
    """A dict of the user's as a document, with everything on one line."""
    if isinstance(value, Mapping):
        section = Section(place)
        for key, part in value.items():
            section.put(str(key), from_python(part, place), place)
        return section
    if isinstance(value, list | tuple | np.ndarray):
        items = Items()
        items.extend(from_python(part, place) for part in value)
        items.places.extend([place] * len(items))
        return items
    return "none" if value is None else str(value)


def merged(base: Section, changes: Section) -> Section:
    """Sections merge key by key; a list or a value replaces."""
    result = base.without()
    result.place = changes.place
    for key, value in changes.items():
        nested = isinstance(value, Section) and isinstance(base.get(key), Section)
        result.put(key, merged(base[key], value) if nested else value, changes.places[key])
    return result


def split_path(path: str) -> list[str | int]:
    """'payload.offset.x' as its steps, with x, y and z as indices."""
    return [int(step) if step.isdecimal() else {"x": 0, "y": 1, "z": 2}.get(step, step) for step in path.split(".")]


def canonical_path(path: str) -> str:
    """'payload.offset.x' as 'payload.offset.0', which is how trials name it."""
    return ".".join(map(str, split_path(path)))


def with_entry(node: Any, path: FieldPath, value: Any, place: Place) -> Any:
    """A copy of a document with one entry set."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str) and (node is None or isinstance(node, Section)):
        section = node.without() if node else Section(place)
        section.put(step, with_entry(section.get(step), rest, value, place), place)
        return section
    if not (isinstance(step, int) and isinstance(node, Items) and step < len(node)):
        raise InputError(f"the file has no entry '{step}' there. Give it a value first.", place)
    items = Items()
    items.extend(node)
    items.places.extend(node.places)
    items[step], items.places[step] = with_entry(node[step], rest, value, place), place
    return items


def place_of(document: Section, path: FieldPath) -> Place:
    """The line of the deepest part of `path` that the document has."""
    node: Any = document
    place = document.place
    for step in path:
        try:
            place, node = node.places[step], node[step]
        except (AttributeError, LookupError, TypeError):
            break
    return place
