"""Who may arm real motors, and the interlock that takes the permit."""

import os
import pty
import re
import subprocess
import sys

import pytest

from hil.devices.interlock import Interlock, Limit, Stopped
from hil.devices.operator import UNATTENDED, Operator
from hil.spec.errors import RigError

ASKING = """
from hil.devices.operator import Operator
operator = Operator()
operator.arm("It will spin.", emulated=False)
operator.arm("It will spin.", emulated=False)
operator.have_done("Attach it.", emulated=False)
print("answers:", [entry["answer"] for entry in operator.answers])
"""


def ask_on_a_terminal(reply):
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", UNATTENDED)}
    near, far = pty.openpty()
    take_terminal = f"import os; os.close(os.open({os.ttyname(far)!r}, os.O_RDWR))"
    words = [sys.executable, "-c", f"{take_terminal}\n{ASKING}"]
    with subprocess.Popen(words, env=environment, stdout=far, stderr=far, start_new_session=True):
        os.close(far)
        said = ""
        while not re.search(r"answers.*\n|RigError: .*\n", said):
            said += os.read(near, 4096).decode()
            if question := re.search(r"(?:'(arm \d+)' to go on:|\[yes/no\]) $", said):
                os.write(near, f"{reply(question[1])}\n".encode())
    os.close(near)
    return said


def test_only_the_code_of_this_run_arms_real_motors_and_the_answers_are_kept():
    assert re.search(
        r"answers: \['ARM \d+', 'Yes, 498 g'\]", ask_on_a_terminal(lambda code: code.upper() if code else "Yes, 498 g")
    )
    assert "did not arm" in ask_on_a_terminal(lambda code: "yes")
    assert "did not confirm: Attach it." in ask_on_a_terminal(lambda code: code or "no")


def test_no_unattended_run_arms_real_motors(monkeypatch):
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", UNATTENDED)}
    done = subprocess.run(
        [sys.executable, "-c", ASKING], env=environment, input=b"yes\n", capture_output=True, start_new_session=True
    )
    assert b"no terminal" in done.stderr
    monkeypatch.delenv(UNATTENDED, raising=False)
    monkeypatch.setenv("CI", "true")
    with pytest.raises(RigError, match="CI says"):
        Operator().arm("", emulated=False)


def test_the_interlock_needs_a_permit_takes_nan_for_a_breach_and_latches():
    with pytest.raises(Stopped, match="nobody has armed"):
        Interlock(None, {})
    interlock = Interlock(Operator().arm("", emulated=True), {"speed": Limit("speed", 2.0)})
    interlock.check({"speed": 2.0, "other": 1e9})
    for readings in ({"speed": float("nan")}, {"speed": 1.0}):
        with pytest.raises(Stopped, match="speed was nan"):
            interlock.check(readings)
