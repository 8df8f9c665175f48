"""The files behind a user's Python, as far as reading it can tell."""

import ast
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_WEIGHTS = (".npy", ".npz", ".pt", ".pth", ".pt2", ".ckpt", ".onnx", ".pkl", ".zip", ".safetensors", ".h5", ".bin")
_LONGEST_NAME = 255


def files_hash(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _mentioned(file: Path, root: Path) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # importing it says more
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for name in (f"{package}.{alias.name}" for alias in node.names):
                path = file.parents[min(level, len(file.parents)) - 1] if level else root
                for part in filter(None, name.split(".")):
                    path /= part
                    yield from (path / "__init__.py", path.with_name(f"{part}.py"))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    texts = {text for text in texts if len(text) < _LONGEST_NAME}
    folders = [file.parent, *(file.parent / text for text in texts if os.path.isdir(file.parent / text))]
    yield from (folder / text for text in texts if text.lower().endswith(_WEIGHTS) for folder in folders)


def sources_of(file: Path) -> list[Path]:
    """The file, then the modules beside it that it imports and the weights that they name in full."""
    found, unread = {file}, [file]
    while unread:
        for other in {Path(os.path.normpath(path)) for path in _mentioned(unread.pop(), file.parent)} - found:
            if os.path.isfile(other):
                found.add(other)
                unread += [other] * (other.suffix == ".py")
    return [file, *sorted(found - {file})]


def sources_hash(file: Path) -> str:
    return files_hash(sources_of(file))
