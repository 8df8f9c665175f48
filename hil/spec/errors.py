"""Bad input, reported with where it is and what to do about it."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    absolute, here = Path(os.path.abspath(path)), Path.cwd()
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else absolute).as_posix()


class Place(NamedTuple):
    file: Path
    line: int = 1

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}"


class InputError(Exception):
    """Shown to the user as it is, without a traceback."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class RigError(Exception):
    """A part of the rig failed, which says nothing about the policy."""


class FieldError(ValueError):
    """Raised while validating a part of a file. `path` leads on from that part to the culprit."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    spelt = {choice.lower(): choice for choice in choices}
    # A shared first word says more than a long shared ending: torque_coefficient is not thrust_coefficient.
    akin = [choice for choice in spelt if "_" in word and choice.startswith(word.lower().partition("_")[0] + "_")]
    nearest = difflib.get_close_matches(word.lower(), akin or spelt, n=1, cutoff=0.0 if akin else 0.6)
    return f"Did you mean '{spelt[nearest[0]]}'?" if nearest else f"Use one of: {', '.join(choices)}."
