"""Rigs on which the fake autopilot flies."""

import sys
from pathlib import Path

from helpers import NO_VARIATION, make_case, write
from hil.run.firmware import sortie
from hil.run.harness import Harness
from hil.run.options import Options
from wire.inline import NO_WATCHDOG

# The fake holds only a height, so the vehicle must be perfectly balanced.
CLIMB = {
    "trials": 1,
    "duration": "3 s",
    "actual": {"variation": NO_VARIATION},
    "setpoint": [{"at": "0 s", "position": [2, -1, 1], "yaw": "30 deg"}, {"at": "0.5 s", "position": [2, -1, 1.2]}],
}


def rig_file(folder, kind="px4", fault="none", settings=None, **keys):
    fake = [sys.executable, str(Path(__file__).with_name("fake.py")), fault]
    firmware = {"kind": kind, "command": fake, "network": "host"}  # the fake listens on loopback
    if kind == "px4":
        firmware["etc"] = str(write(folder, "etc/init.d-posix/rcS", "").parents[1])
    given = {key: value for key, value in (firmware | (settings or {})).items() if value is not None}
    return str(write(folder, "rig.yaml", {"firmware": given, **keys}))


def matched(rig, case=None, **options):
    with Harness(Options(rig=str(rig), **options), workers=1) as harness:
        return harness.rig, harness.match(case or make_case(**CLIMB))


def sortie_of(folder, rig, case=None, **options):
    """In this process. Gives the WireFlight, or the RigError."""
    rig, match = matched(rig, case, **options)
    (folder / "flight").mkdir()
    return sortie.fly(NO_WATCHDOG, rig, match, "policy", match.case.trials(1, range(1)), folder / "flight")
