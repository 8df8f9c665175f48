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
    known = files_in(folder, near)
    if name.lower() not in known:
        names = {files[0].stem for files in known.values()}
        raise InputError(f"there is no {kind} '{name}' in {folder}/. {suggestion(name, names)}", named_at)
    return only_one(known[name.lower()], kind, named_at)


def files_in(folder: str, near: Path, suffixes: tuple[str, ...] = SUFFIXES) -> dict[str, list[Path]]:
    """By name in lower case, those of the nearest such folder that has that name."""
    start = near.absolute()
    known: dict[str, list[Path]] = {}
    for root in (start, *start.parents, Path.cwd(), shipped_root()):
        here: dict[str, list[Path]] = {}
        for file in sorted((root / folder).glob("[!_.]*")):
            if file.suffix.lower() in suffixes:
                here.setdefault(file.stem.lower(), []).append(file)
        known = here | known
    return known


def only_one(files: list[Path], kind: str, named_at: Place | None) -> Path:
    first, *others = files
    if others:
        raise InputError(f"{kind} '{first.stem}' could be {shown(first)} or {shown(others[0])}. Remove one.", named_at)
    return first


def find_scenario(scenario_id: str, named_at: Place) -> Path:
    """A rig that names a scenario which is not there would otherwise pass without it."""
    path = PurePosixPath(scenario_id.partition("[")[0])
    return find(path.name, f"scenarios/{path.parent}", "scenario", named_at.file.parent, named_at)


def names_scenario(name: str, scenario_id: str) -> bool:
    """A file's id stands for each of its variants."""
    return name in (scenario_id, scenario_id.partition("[")[0])
