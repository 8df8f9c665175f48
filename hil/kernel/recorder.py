"""Keeps a block's values at every tick."""

from typing import Any

import numpy as np

from hil.kernel.block import LANES, Block
from hil.maths.tree import leaves

_VECTOR = np.dtype((np.void, 4 * LANES))  # NumPy then moves sixteen lanes as one element


class Recorder:
    def __init__(self, block: Block[Any], capacity: int) -> None:
        self._block = block
        self._source: np.ndarray
        self._log: np.ndarray
        if block.count == 1:
            # A lone vehicle may fly in real time, so its ticks lie together in memory that is paged in already.
            self._source = block.data[0, :, :1]
            self._log = np.full((capacity, block.rows, 1), np.nan, np.float32).swapaxes(0, 1)
        else:
            self._source = block.data.view(_VECTOR)[..., 0].T
            self._log = np.empty((block.rows, capacity, len(block.data)), _VECTOR)
        self._length = 0

    def add(self) -> None:
        self._log[:, self._length] = self._source
        self._length += 1

    def by_field(self) -> dict[str, np.ndarray]:
        """Each field of the block's tuple that has any rows, as (rows, ticks, vehicles)."""
        table = self._log.view(np.float32)[:, : self._length, : self._block.count]
        ends = np.cumsum([len(leaves(field)) for field in self._block.shape])
        fields = zip(self._block.shape._fields, np.split(table, ends[:-1]), strict=True)
        return {name: rows for name, rows in fields if len(rows)}
