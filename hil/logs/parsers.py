"""Keeps a library's parser from printing, and from ending in a traceback."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from hil.spec.errors import InputError, Place


@contextmanager
def contained(file: Path, format: str) -> Iterator[None]:
    sys.stderr.flush()
    standard_error = os.dup(2)  # pymavlink's indexer is C, and writes a line for each bad byte
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(io.StringIO()), redirect_stderr(nowhere):
            os.dup2(nowhere.fileno(), 2)
            yield
    except Exception as error:  # damaged bytes raise any kind
        raise InputError(f"this {format} is too damaged to read: {error!r:.100}.", Place(file)) from None
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
