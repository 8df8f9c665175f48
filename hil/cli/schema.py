"""`hil schema`."""

from pathlib import Path

from hil.spec.errors import shown
from hil.spec.schema import editor_settings, schema_files


def write_schemas(folder: Path) -> None:
    files = schema_files()
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    print(f"Wrote {len(files)} schemas to {shown(folder)}. To use them, put this in .vscode/settings.json:")
    print(editor_settings(shown(folder)), end="")
