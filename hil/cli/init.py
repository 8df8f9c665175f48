"""`hil init`."""

import shlex
from pathlib import Path

from hil.spec.errors import InputError, shown
from hil.spec.lookup import shipped_root
from hil.spec.schema import editor_settings, schema_files

_STARTER = Path(__file__).parent / "starter"
_KINDS = {"scenarios": "scenario", "vehicles": "vehicle", "rigs": "rig"}  # by folder


def _schema_line(file: Path) -> str:
    """For editors other than VS Code, which has its settings."""
    kind = next(_KINDS[folder] for folder in file.parts if folder in _KINDS)
    return f"# yaml-language-server: $schema={'../' * (len(file.parts) - 1)}schemas/{kind}.json\n"


def _contents() -> dict[Path, str]:
    shipped = shipped_root()
    copied = [*(shipped / "scenarios" / "any").glob("*.yaml"), shipped / "rigs" / "sim.yaml"]
    files = {file.relative_to(shipped): file.read_text("utf-8") for file in copied}
    quad = (shipped / "fixtures" / "vehicles" / "x500.yaml").read_text("utf-8")
    files[Path("fixtures/vehicles/my_quad.yaml")] = "# Replace these figures with your own.\n" + quad.replace(
        "name: x500", "name: my_quad"
    )
    # The suffix keeps pytest, git and linters from acting on the templates where they lie.
    files |= {file.relative_to(_STARTER).with_suffix(""): file.read_text("utf-8") for file in _STARTER.rglob("*.in")}
    for file in [file for file in files if file.suffix == ".yaml"]:
        files[file] = _schema_line(file) + files[file]
    files |= {Path("schemas", name): text for name, text in schema_files().items()}
    files[Path(".vscode/settings.json")] = editor_settings("schemas")
    return files


def start_project(directory: Path) -> None:
    files = {directory / path: text for path, text in _contents().items()}
    if existing := [file for file in files if file.exists()]:
        raise InputError(f"{shown(existing[0])} exists, and nothing was written. Choose an empty or new folder.")
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    print(f"Wrote {len(files)} files. Next:\n  cd {shlex.quote(str(directory))}\n  pytest scenarios/ --rig=sim")
