"""Keeps machine code on disk between runs. Nothing depends on it: a cache that fails is a slower start."""

import hashlib
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_MOST_FILES = 2000
_DIGEST = 32  # bytes


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hil" / "kernels"


def _sealed(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest() + content


def first_run_notice() -> str:
    """For the one caller that finds the cache new, and otherwise empty."""
    try:
        _folder().mkdir(0o700, parents=True)
    except (OSError, RuntimeError):
        return ""
    return f"hil: this first run compiles its equations, which takes a few seconds. They are kept in {_folder()}."


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """`key` must hold everything that the result depends on."""
    name = hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError, RuntimeError):  # the latter where there is no home folder
        stored = (_folder() / name).read_bytes()
        if stored == _sealed(name, stored[_DIGEST:]):  # damaged code would run, and give wrong numbers
            return stored[_DIGEST:]
    if notice := first_run_notice():
        print(notice, file=sys.stderr)
    content = build()
    with suppress(OSError, RuntimeError):
        _store(_folder(), name, _sealed(name, content))
    return content


def _store(folder: Path, name: str, content: bytes) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    partial = folder / secrets.token_hex(8)
    partial.write_bytes(content)
    partial.replace(folder / name)
    if len(os.listdir(folder)) > _MOST_FILES:
        for file in sorted(folder.iterdir(), key=os.path.getmtime)[: _MOST_FILES // 2]:
            file.unlink(missing_ok=True)
