"""Finished chunks, kept on disk until the campaign ends, so that the same command goes on after a kill."""

import hashlib
import pickle
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hil.campaign.orders import Order, hil_build
from hil.grade.measurements import Measured
from hil.records.run import write_atomically
from hil.spec.errors import InputError, shown
from hil.spec.model import fingerprint

_CHECKSUM = hashlib.sha256().digest_size


def _checksum(file: Path, content: bytes) -> bytes:
    """Covers where the part belongs too, so that one that was moved counts as damaged."""
    return hashlib.sha256(f"{file.parent.name}/{file.name}".encode() + content).digest()


class Parts:
    def __init__(self, folder: Path, seed: int, versions: dict[str, str]) -> None:
        self._folder, self._circumstances = folder, [seed, versions, hil_build()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot write to {shown(folder)}: {error.strerror}. Choose another --hil-reports."
            ) from None

    def _folder_of(self, order: Order) -> Path:
        return self._folder / fingerprint([order.key, self._circumstances])[:32]

    def load(self, order: Order, name: str) -> Measured | None:
        file = self._folder_of(order) / name
        with suppress(OSError):
            stored = file.read_bytes()
            if stored[:_CHECKSUM] == _checksum(file, stored[_CHECKSUM:]):
                return pickle.loads(stored[_CHECKSUM:])
        return None

    def keep(self, order: Order, name: str, measured: Measured) -> None:
        file, content = self._folder_of(order) / name, pickle.dumps(measured)
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, _checksum(file, content) + content)

    def discard(self, orders: Iterable[Order]) -> None:
        for order in orders:
            shutil.rmtree(self._folder_of(order), ignore_errors=True)
