"""How many samples are enough (Fischler and Bolles 1981, section II)."""

import math

from sigmafree.jit.compile import shared


@shared
def clean_chance(inliers: float, rows: float, sample_size: int) -> float:
    """The exact probability that a uniform sample, drawn without replacement, holds only inliers."""
    chance = 1.0
    for drawn in range(sample_size):
        chance *= max(inliers - drawn, 0.0) / max(rows - drawn, 1.0)
    return chance


@shared
def draws_needed(chance: float, confidence: float) -> float:
    """The draws after which one was clean with the given confidence; not rounded up."""
    if chance <= 0.0 or confidence >= 1.0:
        return math.inf
    return 1.0 if chance >= 1.0 else math.log1p(-confidence) / math.log1p(-chance)
