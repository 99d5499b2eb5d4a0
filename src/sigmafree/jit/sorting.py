"""Sorts that need no allocation and compile fast."""

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import helper
from sigmafree.jit.lanes import stack_integers


@helper
def sort_pairs(keys: Vector, values: Vector) -> None:
    """Shell's sort of both arrays by `keys`."""
    gap = len(keys)
    while gap > 1:
        gap = gap * 5 // 11 if gap > 12 else 1
        for i in range(gap, len(keys)):
            key, value, j = keys[i], values[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j], values[j] = keys[j - gap], values[j - gap]
                j -= gap
            keys[j], values[j] = key, value


@helper
def select(values: Vector, middle: int) -> float:
    """The value that sorting would put at `middle`, by Hoare's method. Reorders `values`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j
    return float(values[middle])


@helper
def sort_by_byte(keys: Indices, shift: int, order: Indices, out: Indices) -> None:
    """Stably reorder the indices in `order` by one byte of their keys."""
    starts = stack_integers(257)
    fill(starts, 0)
    for i in range(len(order)):
        starts[(keys[i] >> shift & 255) + 1] += 1
    for byte in range(256):
        starts[byte + 1] += starts[byte]
    for i in range(len(order)):
        byte = keys[order[i]] >> shift & 255
        out[starts[byte]] = order[i]
        starts[byte] += 1
