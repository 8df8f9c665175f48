"""Storage for one tree of values per vehicle."""

from typing import Generic

import numpy as np

from hil.maths.tree import Tree, leaves, rebuild

LANES = 16
_ALIGNMENT = 64


class Block(Generic[Tree]):
    """Float32 values laid out as (group, row, lane): one row of a group is one SIMD vector."""

    def __init__(self, initial: Tree, count: int) -> None:
        self.shape = initial
        self.count = count
        self.rows = len(leaves(initial))
        groups = -(-count // LANES)
        size = groups * self.rows * LANES * 4
        memory = np.zeros(size + _ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        self.data = memory[start : start + size].view(np.float32).reshape(groups, self.rows, LANES)
        self.write(initial)

    def write(self, values: Tree) -> None:
        table = np.empty((self.rows, self.count), np.float32)
        for row, leaf in zip(table, leaves(values), strict=True):
            row[:] = leaf
        self.write_table(table)

    def write_table(self, table: np.ndarray) -> None:
        """Set everything from an array of (rows, count), or (rows, 1) for all vehicles alike."""
        if table.shape[1] == 1:
            self.data[:] = table
            return
        whole, rest = divmod(self.count, LANES)
        self.data[:whole] = table[:, : whole * LANES].reshape(self.rows, whole, LANES).swapaxes(0, 1)
        if rest:
            self.data[whole, :, :rest] = table[:, whole * LANES :]

    def read_table(self) -> np.ndarray:
        """A copy as (rows, count)."""
        if len(self.data) == 1:
            return self.data[0, :, : self.count].copy()
        return np.array(self.data.swapaxes(0, 1), order="C").reshape(self.rows, -1)[:, : self.count]

    def read(self) -> Tree:
        return rebuild(self.shape, self.read_table())
