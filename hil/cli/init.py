"""`hil init`."""

import shlex
from pathlib import Path

from hil.spec.errors import InputError, shown
from hil.spec.lookup import shipped_root

_STARTER = Path(__file__).parent / "starter"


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
    return files


def start_project(directory: Path) -> None:
    files = {directory / path: text for path, text in _contents().items()}
    if existing := [file for file in files if file.exists()]:
        raise InputError(f"{shown(existing[0])} exists, and nothing was written. Choose an empty or new folder.")
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    print(f"Wrote {len(files)} files. Next:\n  cd {shlex.quote(str(directory))}\n  pytest scenarios/ --rig=sim")
