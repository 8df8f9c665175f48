"""The person at the rig, who arms it and does what no program can."""

import os
import secrets
from contextlib import suppress
from datetime import UTC, datetime

from hil.spec.errors import RigError

UNATTENDED = "HIL_UNATTENDED"
_TERMINAL = "/dev/tty"  # which pytest does not capture, and which a pipe or a scheduler does not have


class Permit:
    """Leave to turn motors, for this run. Only an Operator gives one."""


def warn(text: str) -> None:
    """At once, past whatever captures the output."""
    with suppress(OSError), open(_TERMINAL, "w", encoding="utf-8") as terminal:
        terminal.write(f"\a\n{text}\n")


class Operator:
    def __init__(self) -> None:
        self.answers: list[dict[str, str]] = []
        self._permit: Permit | None = None
        self._refusal: RigError | None = None

    def _note(self, question: str, answer: str, by: str) -> str:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        self.answers.append({"time": time, "question": question, "answer": answer, "by": by})
        return answer

    def _ask(self, question: str) -> str:
        if name := next((name for name in (UNATTENDED, "CI") if os.environ.get(name)), None):
            raise RigError(f"real motors need a person at the rig, and {name} says that this run has none")
        try:
            with open(_TERMINAL, "r+b", buffering=0) as terminal:
                import termios

                termios.tcflush(terminal, termios.TCIFLUSH)  # what was typed before the question is no answer to it
                terminal.write(f"\n{question} ".encode())
                return self._note(question, terminal.readline().decode(errors="replace").strip(), "operator")
        except OSError:
            raise RigError("real motors need a person at the rig, and this run has no terminal to ask one on") from None

    def arm(self, warning: str, emulated: bool) -> Permit:
        """Asks once in a run. The code is new each time, so that no script can hold the answer."""
        if self._refusal:
            raise self._refusal
        if emulated:
            return Permit()
        if not self._permit:
            code = f"arm {secrets.randbelow(900) + 100}"
            try:
                if self._ask(f"{warning}\nType '{code}' to go on:").lower().split() != code.split():
                    raise RigError("the operator did not arm the rig")
            except RigError as error:
                self._refusal = error
                raise
            self._permit = Permit()
        return self._permit

    def have_done(self, task: str, emulated: bool) -> None:
        """Raises RigError unless it was done. Anything after the 'yes' is kept as a note."""
        if emulated:
            self._note(task, "yes", "emulator")
            return
        while True:
            answer = self._ask(f"{task}\nDone? [yes/no]").lower().replace(",", " ").split()[:1]
            if answer in (["y"], ["yes"]):
                return
            if answer in (["n"], ["no"], []):
                raise RigError(f"the operator did not confirm: {task}")
