"""Finding rows, and points within rows, that repeat."""

import numpy as np

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Matrix
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import float_bits
from sigmafree.jit.random import GOLDEN, mix


@helper
def label_equal(columns: Matrix, chosen: Indices, slots: Indices, first: Indices) -> None:
    """For each chosen row, the position in `chosen` of the first one equal to it.

    `slots` is a hash table, of a power of two above the number of rows.
    """
    fill(slots, -1)
    for i in range(len(chosen)):
        key = np.uint64(0)
        for column in range(len(columns)):
            value = columns[column, chosen[i]]
            word = np.uint64(float_bits(value) if value else 0)  # Zero has two signs.
            key = (key + (word ^ (word >> np.uint64(32)))) * GOLDEN
        first[i] = np.int64(mix(key) >> np.uint64(1)) & (len(slots) - 1)
    for i in range(len(chosen)):
        slot = first[i]
        while slots[slot] >= 0:
            column = 0
            while column < len(columns) and columns[column, chosen[slots[slot]]] == columns[column, chosen[i]]:
                column += 1
            if column == len(columns):
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = i
        first[i] = slots[slot]
