"""What it takes, besides the inputs, to reproduce a run."""

import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from hil import __version__

_PACKAGES = ("numpy", "llvmlite", "scipy", "onnxruntime", "torch", "pymavlink", "pytest")


def _commit(folder: Path) -> str | None:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10).stdout.strip() or None
    except (OSError, subprocess.TimeoutExpired):
        return None


def provenance(project: Path) -> dict[str, Any]:
    versions = {name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)}
    return {
        "commit": _commit(project),
        "versions": {"hil": __version__, "python": platform.python_version(), **versions},
        "machine": {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()},
    }
