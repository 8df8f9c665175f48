"""Finds files by name: in the user's project first, then among those that ship with hil."""

from pathlib import Path

from hil.spec.errors import InputError, Place, suggestion

SUFFIXES = (".yaml", ".yml")


def shipped_root() -> Path:
    """Where scenarios/, fixtures/ and rigs/ are: inside a wheel, or beside the package in a checkout."""
    package = Path(__file__).parents[1]
    return package / "data" if (package / "data").is_dir() else package.parent


def _roots(near: Path) -> tuple[Path, ...]:
    start = near.absolute()
    return start, *start.parents, Path.cwd(), shipped_root()


def check_scenario_exists(scenario_id: str, named_at: Place) -> None:
    """A rig that names a scenario which is not there would pass without it."""
    known = {
        file.relative_to(root / "scenarios").with_suffix("").as_posix()
        for root in _roots(named_at.file.parent)
        for file in (root / "scenarios").rglob("[!_.]*")
        if file.suffix.lower() in SUFFIXES
    }
    if (name := scenario_id.partition("[")[0]) not in known:
        raise InputError(f"there is no scenario '{name}' in scenarios/. {suggestion(name, known)}", named_at)


def find(name: str, folder: str, kind: str, near: Path, named_at: Place | None = None) -> Path:
    """A path as given, or the nearest `folder/name.yaml` at or above `near`."""
    if Path(name).suffix.lower() in SUFFIXES or len(Path(name).parts) > 1:
        return (named_at.file.parent if named_at else Path.cwd()) / Path(name).expanduser()
    known: dict[str, Path] = {}
    for root in _roots(near):
        for file in sorted((root / folder).glob("[!_.]*")):
            if file.suffix.lower() in SUFFIXES:
                known.setdefault(file.stem.lower(), file)
    if name.lower() not in known:
        raise InputError(f"there is no {kind} '{name}' in {folder}/. {suggestion(name, known)}", named_at)
    return known[name.lower()]
