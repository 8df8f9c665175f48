"""Finds files by name: in the user's project first, then among those that ship with hil."""

import os
from pathlib import Path, PurePosixPath

from hil.spec.errors import InputError, Place, shown, suggestion

SUFFIXES = (".yaml", ".yml")


def shipped_root() -> Path:
    """Where scenarios/, fixtures/ and rigs/ are: inside a wheel, or beside the package in a checkout."""
    package = Path(__file__).parents[1]
    return package / "data" if (package / "data").is_dir() else package.parent


def find(name: str, folder: str, kind: str, near: Path, named_at: Place | None = None) -> Path:
    """A path as given, or the nearest `folder/name.yaml` at or above `near`."""
    if Path(name).suffix.lower() in SUFFIXES or len(Path(name).parts) > 1:
        return (named_at.file.parent if named_at else Path.cwd()) / os.path.expanduser(name)
    start = near.absolute()
    known: set[str] = set()
    for root in (start, *start.parents, Path.cwd(), shipped_root()):
        files = [file for file in sorted((root / folder).glob("[!_.]*")) if file.suffix.lower() in SUFFIXES]
        match [file for file in files if file.stem.lower() == name.lower()]:
            case [file]:
                return file
            case [first, second, *_]:
                raise InputError(f"{kind} '{name}' could be {shown(first)} or {shown(second)}. Remove one.", named_at)
        known |= {file.stem for file in files}
    raise InputError(f"there is no {kind} '{name}' in {folder}/. {suggestion(name, known)}", named_at)


def find_scenario(scenario_id: str, named_at: Place) -> Path:
    """A rig that names a scenario which is not there would otherwise pass without it."""
    path = PurePosixPath(scenario_id.partition("[")[0])
    return find(path.name, f"scenarios/{path.parent}", "scenario", named_at.file.parent, named_at)


def names_scenario(name: str, scenario_id: str) -> bool:
    """A file's id stands for each of its variants."""
    return name in (scenario_id, scenario_id.partition("[")[0])
