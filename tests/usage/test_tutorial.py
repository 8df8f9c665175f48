"""Runs docs/tutorial.md as it is written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, latest_record, user_environment, write

BLOCKS = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text())


def without_measurements(text):
    """Their last digits depend on the processor."""
    return re.sub(r"\d+\.\d+|(?<=trial.)\d+|\d+(?= of 64)", "N", text)


def spoiled_by_the_host(folder):
    (scenario,) = latest_record(folder)["scenarios"]
    return scenario["verdict"] == "rig_error" and all(flight["spoiled"] for flight in scenario["wire"])


def test_every_block_does_what_the_page_says(tmp_path):
    folder, said = tmp_path / "hil", ""
    shutil.copytree(ROOT / "examples/tutorial", folder / "examples/tutorial")
    environment = {**user_environment(), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for kind, text in BLOCKS:
        if kind == "yaml":
            write(folder, text.splitlines()[0].removeprefix("# "), text)
        elif kind == "text":
            assert without_measurements(text) in without_measurements(said)
        for line in text.splitlines() if kind == "sh" else ():
            if line.startswith("cd "):
                folder = (folder / line[3:]).resolve()
                continue
            done = subprocess.run(line, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
            said, wanted = done.stdout, int(line.partition("# exits with ")[2] or 0)
            excused = "--rig=realtime" in line and spoiled_by_the_host(folder)
            assert done.returncode == wanted or excused, f"{line}\n{said}{done.stderr}"
    assert "SIMULATION ONLY" in said
