"""Changes values in a YAML file's text, and leaves every other character as it is."""

from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, SequenceNode

from hil.spec.document import plain_yaml


def _nested(path: Sequence[str | int], value: str) -> str:
    return f"{path[0]}: " + (f"{{{_nested(path[1:], value)}}}" if path[1:] else value)


def _added(text: str, section: Any, entry: str) -> str:
    if section.flow_style:
        at = section.value[-1][1].end_mark.index if section.value else section.end_mark.index - 1
        return text[:at] + ", " * bool(section.value) + entry + text[at:]
    last = section
    while isinstance(last, MappingNode | SequenceNode) and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, MappingNode) else last.value[-1]
    newline = "\r\n" if "\r\n" in text else "\n"
    at = (text + newline).index(newline, len(text[: last.end_mark.index].rstrip()))
    return text[:at] + newline + " " * section.value[0][0].start_mark.column + entry + text[at:]


def _replaced(text: str, node: Any, value: str) -> str:
    start, end = node.start_mark.index, node.end_mark.index
    rest = text[end:]
    gap = len(rest) - len(rest.lstrip(" "))
    if gap > 1 and rest[gap:].startswith("#"):  # keeps a column of comments in line
        rest = " " * max(2, gap + end - start - len(value)) + rest[gap:]
    return text[:start] + " " * (start == end) + value + rest


def with_value(text: str, path: Sequence[str | int], value: str) -> str:
    """The entry is added if the text lacks it."""
    node = YAML(typ="safe", pure=True).compose(plain_yaml(text))
    for depth, step in enumerate(path):
        if isinstance(node, SequenceNode) and isinstance(step, int):
            node = node.value[step]
        elif not isinstance(node, MappingNode):
            return _replaced(text, node, f"{{{_nested(path[depth:], value)}}}")
        elif found := [child for key, child in node.value if key.value.lower() == str(step).lower()]:
            node = found[0]
        else:
            return _added(text, node, _nested(path[depth:], value))
    return _replaced(text, node, value)
