"""What it takes, besides the inputs, to reproduce a run."""

import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from hil import __version__

NUMERICAL = ("numpy", "llvmlite", "scipy", "onnxruntime", "torch")  # which can change a flight or its metrics


def _commit(folder: Path) -> str | None:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10).stdout.strip() or None
    except (OSError, subprocess.TimeoutExpired):
        return None


def installed(*packages: str) -> dict[str, str]:
    """The version of each that is there. Of two on the path, Python imports the first."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in packages}
    return {name: distribution.version for name, distribution in found.items() if distribution}


def provenance(project: Path) -> dict[str, Any]:
    versions = installed(*NUMERICAL, "pymavlink", "pytest")
    return {
        "commit": _commit(project),
        "versions": {"hil": __version__, "python": platform.python_version(), **versions},
        "machine": {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()},
    }
