"""YAML as mappings, lists and text that remember their lines.

Every scalar stays text until a field reads it, so YAML's guesses (`no`, `010`, `1:30`) never apply.
Keys become lower case, except names that the user chose. Documents share their parts, so change only a copy.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from hil.spec.errors import InputError, Place, shown

MAX_BYTES = 2_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_EXTENDED = 64
_CHARACTERS_TO_A_VALUE = 100  # so that aliases cannot multiply a long text either
_EMPTY = ("", "~", "null", "Null", "NULL")
_OWN_NAMES = ("controllers", "expect", "parameters", "for_each")  # sections whose keys keep their case

# What word processors and web pages put in place of YAML's own characters.
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_ODD_DASH = re.compile(r"^( *)[\u2013\u2014\u2212\u2022](?= \D)", re.MULTILINE)
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
_ODD_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u201a\u00ab\u00bb"
_TAB_OR_KEPT = re.compile(r"""^[ \t]+(?=[^#\s])|"[^"\n]*"|'[^'\n]*'|(^[ \t]+|\t)""", re.MULTILINE)

FieldPath = Sequence[str | int]


class Section(dict[str, Any]):
    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def without(self, *keys: str) -> "Section":
        rest, dropped = Section(self.place), set(keys)
        for key in self:
            if key not in dropped:
                rest.put(key, self[key], self.places[key])
        return rest


class Items(list[Any]):
    def __init__(self) -> None:
        self.places: list[Place] = []


def read_text(file: Path, named_at: Place | None = None) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot read {shown(file)}: {reason}. Check the path.", named_at) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES // 10**6} MB. Is this the right file?", Place(file))
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text. Save the file as UTF-8.", Place(file, line)) from None


def plain_yaml(text: str) -> str:
    """With spaces and dashes that the parser knows, each at its own index. Tabs that indent stay, and are refused."""
    text = _ODD_DASH.sub(r"\1-", _ODD_SPACE.sub(" ", text))
    return _TAB_OR_KEPT.sub(lambda found: " " * len(found[1]) if found[1] else found[0], text) if "\t" in text else text


def _key(typed: str, parent: str | int | None) -> str:
    return typed if parent in _OWN_NAMES else typed.lower()


def _touch(before: Any, after: Any) -> bool:
    """Whether only a comma stands between two unquoted values."""
    plain = all(isinstance(event, events.ScalarEvent) and not event.style for event in (before, after))
    return plain and after.start_mark.index == before.end_mark.index + 1


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    def __init__(self, text: str, file: Path) -> None:
        self.text, self.file = text, file
        self.stream: Iterator[Any] = iter(YAML(typ="safe", pure=True).parse(text))
        self.anchors: dict[str, _Anchored] = {}
        self.values = self.deepest = 0

    def next(self) -> Any:
        try:
            return next(self.stream)
        except (
            YAMLError,
            AssertionError,
            ValueError,
            OverflowError,
        ) as error:  # the last three: %YAML 1.9, "\UFFFFFFFF"
            raise _syntax_error(error, self.text, self.file) from None

    def place(self, event: Any) -> Place:
        return Place(self.file, event.start_mark.line + 1)

    def document(self) -> Section:
        found = None
        while not isinstance(event := self.next(), events.StreamEndEvent):
            if not isinstance(event, events.DocumentStartEvent) or (value := self.build(self.next(), 0)) is None:
                continue
            if found is not None:
                raise InputError("a second document starts here. Give it a file of its own.", self.place(event))
            found = value
        if not isinstance(found, Section):
            raise InputError("expected one set of 'key: value' lines. See docs/ for an example.", Place(self.file))
        return found

    def reach(self, depth: int, values: int, event: Any) -> None:
        self.deepest, self.values = max(self.deepest, depth), self.values + values
        if depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} deep. Flatten it.", self.place(event))
        if self.values > MAX_VALUES:
            raise InputError(f"more than {MAX_VALUES} values, aliases included. Split the file.", self.place(event))

    def build(self, event: Any, depth: int, key: str | None = None) -> Any:
        if isinstance(event, events.AliasEvent):
            if not (anchored := self.anchors.get(str(event.anchor))):
                raise InputError(f"*{event.anchor} has no &{event.anchor} before it.", self.place(event))
            self.reach(depth + anchored.height, anchored.size, event)
            return anchored.value
        if event.tag and str(event.tag).startswith("!"):
            raise InputError(f"hil has no tag {event.tag}. To use another file, write 'extends'.", self.place(event))
        values, deepest, self.deepest = self.values, self.deepest, 0
        self.reach(depth, 1, event)
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = self.scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = self.items(depth)
        else:
            value = self.section(event, depth, key)
        if event.anchor:
            self.anchors[event.anchor] = _Anchored(value, self.values - values, self.deepest - depth)
        self.deepest = max(self.deepest, deepest)
        return value

    def scalar(self, event: Any) -> str | None:
        text = _INVISIBLE.sub("", event.value)
        self.reach(0, len(text) // _CHARACTERS_TO_A_VALUE, event)
        if event.style:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON escapes an emoji in halves
        if text in _EMPTY:
            return None
        quotes = sum(map(text.count, _ODD_QUOTES)) if text[0] in _ODD_QUOTES else 0
        if quotes == 1:
            raise InputError(f'{text[0]} is not a quote in YAML. Type a straight one: ".', self.place(event))
        if quotes == 2 and text[-1] in _ODD_QUOTES:
            return text[1:-1]
        return "none" if text.lower() == "none" else text

    def items(self, depth: int) -> Items:
        items, last = Items(), None
        runs: list[list[Any]] = []  # of entries with no space between them
        while not isinstance(event := self.next(), events.SequenceEndEvent):
            items.append(self.build(event, depth + 1))
            items.places.append(self.place(event))
            if not _touch(last, event):
                runs.append([])
            runs[-1].append(last := event)
        for first, second in (run for run in runs if len(run) == 2 and len(runs) > 1):
            if re.fullmatch(r"\W?\d+,\d+(?![.\d]).*", both := f"{first.value},{second.value}"):
                remedy = "In a list, write a decimal point, or a space after each comma."
                raise InputError(f"'{both}' could be two values, or have a decimal comma. {remedy}", self.place(first))
        return items

    def section(self, start: Any, depth: int, parent: str | None) -> Section:
        section = Section(self.place(start))
        last: Any = None
        while not isinstance(event := self.next(), events.MappingEndEvent):
            typed, place = self.build(event, depth + 1), self.place(event)
            if not isinstance(typed, str):
                raise InputError("a key must be plain text. Check the braces and colons.", place)
            key, value_event = _key(typed, parent), self.next()
            value = self.build(value_event, depth + 1, key)
            if value is None and _touch(last, event) and re.match(r"\d,\d", f"{last.value[-1:]},{typed}"):
                section[next(reversed(section))] += f",{typed}"  # YAML splits {mass: 1,5 kg} at the comma
                last = event
                continue
            if key in section:
                raise InputError(f"'{key}' is already given on line {section.places[key].line}. Keep one.", place)
            section.put(key, value, place)
            last = value_event
        return _with_shared_keys(section) if "<<" in section else section


def _with_shared_keys(section: Section) -> Section:
    """YAML's merge key: the section's own entries win, and then the earliest."""
    result = section.without("<<")
    for shared in section["<<"] if isinstance(section["<<"], list) else [section["<<"]]:
        if not isinstance(shared, Section):
            raise InputError("'<<' takes a section, as in '<<: *name'.", section.places["<<"])
        for key in shared:
            if key not in result:
                result.put(key, shared[key], shared.places[key])
    return result


def parse(text: str, file: Path) -> Section:
    return _Builder(plain_yaml(text), file).document()


_parse_once = lru_cache(maxsize=64)(parse)  # every scenario of a suite reads the same vehicle and shared parts


def _syntax_error(error: Exception, text: str, file: Path) -> InputError:
    problem = getattr(error, "problem", None) or getattr(error, "reason", None) or str(error)
    unclosed = re.search("flow|quoted|simple key", getattr(error, "context", None) or "")
    mark = getattr(error, "context_mark" if unclosed else "problem_mark", None)
    line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
    remedy = "Check the indentation, brackets and quotes."
    if "\\t" in problem:
        remedy = "Use spaces, not tabs."
    elif "`" in problem:
        remedy = "Remove Markdown's ``` lines."
    elif "escape" in problem:
        remedy = "Put text with backslashes in single quotes."
    elif "<block end>" in problem and re.search(r"\] *[^\s#,}\]]", "".join(text.splitlines()[line : line + 1])):
        remedy = "Nothing may follow a list. Write the unit after each of its values."
    elif "mapping values" in problem:
        remedy = "Check the indentation, put a space after each key's colon, and put text that holds ': ' in quotes."
    return InputError(f"not valid YAML: {problem}. {remedy}", Place(file, line + 1))


def load(file: Path, named_at: Place | None = None) -> Section:
    """Read a file, on top of the files that its `extends` names."""
    return _load(file, named_at, (), [])


def _load(file: Path, named_at: Place | None, loading: tuple[Path, ...], sizes: list[int]) -> Section:
    text = read_text(file, named_at)
    if file.resolve() in loading:
        raise InputError(f"{shown(file)} extends itself. Break the loop.", named_at)
    sizes.append(len(text))
    if len(sizes) > MAX_EXTENDED + 1 or sum(sizes) > MAX_BYTES:
        limits = f"{MAX_EXTENDED} files or {MAX_BYTES // 10**6} MB"
        raise InputError(f"extends: this comes to more than {limits} in all. Extend fewer.", named_at)
    document = _parse_once(text, file)
    parents = document.get("extends", [])
    base = Section(document.place)
    for parent in parents if isinstance(parents, list) else [parents]:
        place = document.places["extends"]
        if not isinstance(parent, str):
            raise InputError("extends: give a file name, or a list of them.", place)
        base = merged(base, _load(file.parent / parent, place, (*loading, file.resolve()), sizes))
    return merged(base, document.without("extends"))


def load_named(file: Path, named_at: Place | None = None) -> Section:
    """A vehicle or rig that extends another is one of its own, so it takes its file's name and not the other's."""
    written = load(file, named_at)
    if "name" not in written or written.places["name"].file != file:
        written.put("name", file.stem, Place(file))
    return written


def from_python(value: Any, place: Place, parent: str | None = None) -> Any:
    """A dict of the user's as a document, with everything on one line."""
    if isinstance(value, Mapping):
        section = Section(place)
        for typed, part in value.items():
            if (key := _key(str(typed), parent)) in section:
                raise InputError(f"'{key}' is given twice. Keep one.", place)
            section.put(key, from_python(part, place, key), place)
        return section
    if isinstance(value, Collection) and not isinstance(value, str):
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
    steps: list[str | int] = []
    for typed in path.split("."):
        step = _key(typed, steps[-1] if steps else None)
        steps.append(int(step) if re.fullmatch(r"\d{1,9}", step) else {"x": 0, "y": 1, "z": 2}.get(step, step))
    return steps


def canonical_path(path: str) -> str:
    """'payload.offset.x' as 'payload.offset.0', which is how trials name it."""
    return ".".join(map(str, split_path(path)))


def with_entry(node: Any, path: FieldPath, value: Any, place: Place) -> Any:
    """A copy of a document with one entry set."""
    if not path:
        return value
    if len(path) > MAX_DEPTH:
        raise InputError(f"this path has more than {MAX_DEPTH} steps. Check it.", place)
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
        if isinstance(node, Section) and step not in node:
            step = next((key for key in node if key.lower() == str(step).lower()), step)
        try:
            place, node = node.places[step], node[step]
        except (AttributeError, LookupError, TypeError):
            break
    return place
