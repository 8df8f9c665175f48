"""Says which file a fit's complaint is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hil.spec.errors import InputError, Place


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.message, error.place or Place(file)) from None
