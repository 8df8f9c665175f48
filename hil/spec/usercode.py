"""Users' Python, named as `module:name` or `file.py:name`. It is trusted code."""

import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hil.spec.errors import InputError, Place, shown, suggestion
from hil.spec.sources import files_hash, sources_of

_versions: dict[str, str] = {}  # of each imported file's sources, by module name


def names_code(text: str) -> bool:
    module, _, name = text.rpartition(":")
    return bool(module) and name.isidentifier()


def users_place(frames: Sequence[tuple[str, int | None]]) -> Place | None:
    """The last of these files and lines that is neither ours nor a library's."""
    libraries = [sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "scripts")]
    others = (*(folder + os.sep for folder in (str(Path(__file__).parents[1]), *libraries)), "<")
    return next((Place(Path(file), line or 1) for file, line in reversed(frames) if not file.startswith(others)), None)


def describe(error: BaseException) -> tuple[str, Place | None]:
    """An exception in one line, and the innermost line of the user's own code that it passed."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    return " ".join(f"{type(error).__name__}: {error}".split())[:400].removesuffix(":"), users_place(frames)


class UserCode(NamedTuple):
    text: str
    folder: Path  # where a relative file or a local module is looked for
    named_at: Place | None = None

    @property
    def name(self) -> str:
        return self.text.rpartition(":")[2]

    @property
    def _path(self) -> Path:
        """The file, or the module's dotted name within the folder to import it from."""
        return (self.folder / Path(self.text.rpartition(":")[0]).expanduser()).absolute()

    @property
    def from_anywhere(self) -> str:
        return f"{self._path}:{self.name}"

    @property
    def file(self) -> Path | None:
        """None for a module that is found by importing it."""
        file = self._path if self._path.name.endswith(".py") else self._path.with_name(self._path.name + ".py")
        return file if file.is_file() else None

    def module(self) -> Any:
        folder, name, file = self._path.parent, self._path.name, self.file
        if name.endswith(".py") and not file:
            raise InputError(f"there is no file {shown(self._path)}. Check the path.", self.named_at)
        try:
            _import_first_from(folder.resolve())
            return _import_file(file.resolve()) if file else importlib.import_module(name)
        except (Exception, SystemExit) as error:
            message, place = describe(error)
            raise InputError(
                f"importing {name} failed with {message}. Fix it or its name.", place or self.named_at
            ) from None

    def load(self) -> Any:
        module, name = self.module(), self.name
        if not callable(getattr(module, name, None)):
            known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
            raise InputError(
                f"{self.text}: there is no function or class '{name}'. {suggestion(name, known)}", self.named_at
            )
        return getattr(module, name)


def _import_first_from(folder: Path) -> None:
    """A policy and its baseline may each have a network.py beside them, and each must get its own."""
    sys.path.extend({str(Path.cwd())} - set(sys.path))
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    own = {entry.name.removesuffix(".py") for entry in folder.glob("*")}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        file = getattr(module, "__file__", None) if top in own else None
        if file and users_place([(file, 1)]) and not file.startswith(str(folder / top)):
            del sys.modules[name]


def _import_file(file: Path) -> Any:
    """Again if it has changed, since a policy's hash is of the files as they are now."""
    # Two folders may each have a policy.py, so the path is part of the module's name.
    name = f"{file.stem}_{zlib.crc32(bytes(file)):08x}"
    sources = sources_of(file)
    version = files_hash(sources)
    if _versions.setdefault(name, version) != version:
        _versions[name] = version
        for other, module in list(sys.modules.items()):
            if getattr(module, "__file__", None) in [str(source) for source in sources]:
                del sys.modules[other]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:  # not from cached bytecode, which misses an edit of the same length within the same second
            exec(compile(file.read_bytes(), file, "exec"), vars(sys.modules[name]))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
