"""How many minimal samples a problem needs (Fischler and Bolles 1981, section II)."""

import math
from numbers import Real
from typing import NamedTuple

from sigmafree.checks import require_count
from sigmafree.core.stopping import clean_chance, draws_needed

MIN_CHANCE = 1e-300  # Under it the number of draws overflows a float.


class Iterations(NamedTuple):
    exact: int  # The draws after which one was clean, with the confidence asked for.
    independent: int  # The same by the usual formula, which lets a sample hold a row twice. It is never more.
    expected: float  # The mean number of draws up to the first clean one ...
    spread: float  # ... and its standard deviation.


def _whole_draws(chance: float, confidence: float) -> int:
    # Rounding must not push a whole number up to the next.
    return max(math.ceil(draws_needed(chance, confidence) * (1 - 1e-14)), 1)


def required_iterations(inliers: int, rows: int, sample_size: int, confidence: float = 0.99) -> Iterations:
    """The uniform samples to draw so that one of them holds only inliers.

    >>> required_iterations(5, 10, 2)[:2]
    (19, 17)
    """
    for name, value in (("inliers", inliers), ("rows", rows), ("sample_size", sample_size)):
        require_count(value, name)
    if not 1 <= sample_size <= inliers <= rows:
        raise ValueError(
            f"a clean sample needs 1 <= sample_size <= inliers <= rows, and they are {sample_size}, {inliers}, {rows}"
        )
    if not (isinstance(confidence, float | Real) and 0 < confidence < 1):
        raise ValueError(f"confidence must be above 0 and under 1, not {confidence!r}")
    chance = clean_chance(float(inliers), float(rows), sample_size)
    if chance < MIN_CHANCE:
        raise ValueError(f"a sample of {sample_size} is clean too rarely to count, with {inliers} inliers of {rows}")
    exact, independent = (_whole_draws(each, confidence) for each in (chance, (inliers / rows) ** sample_size))
    return Iterations(exact, independent, 1 / chance, math.sqrt(1 - chance) / chance)
