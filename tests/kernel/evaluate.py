"""Runs a function of trees through a backend."""

import numpy as np

from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.trace import shape_of
from hil.maths.tree import leaves


def evaluate(function, *arguments, backend=Native):
    """The result's leaves, as (leaves, vehicles)."""
    count = max(np.size(leaf) for leaf in leaves(arguments))
    reads = [Block(argument, count) for argument in arguments]
    result = Block(shape_of(function, *reads), count)
    backend(lambda *values: (function(*values),), reads, [result])()
    return result.read_table()
