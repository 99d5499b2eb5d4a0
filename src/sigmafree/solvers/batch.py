"""Moving samples into lanes, and solutions out of them."""

from typing import Any

from sigmafree.jit.algebra import Triple
from sigmafree.jit.arrays import IndexMatrix, Matrix
from sigmafree.jit.compile import helper, inlined
from sigmafree.jit.lanes import WIDTH, Lanes, bits, lane, splat, with_lane

# A singular sample gives a huge model, whose residuals round to zero. In the normalised frame no real one is this big.
LARGEST_MODEL = 1e9


@inlined
def pick(rows: Matrix, column: int, samples: IndexMatrix, member: int) -> Lanes:
    """One column of one member of each sample. Spare lanes repeat the last sample."""
    values = splat(0.0)
    for i in range(WIDTH):
        values = with_lane(values, i, rows[column, samples[i if i < len(samples) else len(samples) - 1, member]])
    return values


@helper
def pick_point(rows: Matrix, first: int, samples: IndexMatrix, member: int) -> Triple:
    x, y = pick(rows, first, samples, member), pick(rows, first + 1, samples, member)
    return x, y, pick(rows, first + 2, samples, member)


@helper
def pick_ray(rows: Matrix, first: int, samples: IndexMatrix, member: int) -> Triple:
    """An image point as (x, y, 1)."""
    return pick(rows, first, samples, member), pick(rows, first + 1, samples, member), splat(1.0)


@helper
def emit(models: Matrix, found: int, samples: IndexMatrix, valid: Any, entries: Any) -> int:
    """Append the valid lanes of `entries` to the `found` models so far. Returns the new count."""
    size = splat(0.0)
    for j in range(len(entries)):
        size += abs(entries[j])
    keep = bits(valid & (size < LARGEST_MODEL))
    for i in range(len(samples)):
        if keep >> i & 1:
            for j in range(len(entries)):
                models[found, j] = lane(entries[j], i)
            found += 1
    return found
