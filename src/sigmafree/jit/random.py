"""SplitMix64 (Steele, Lea and Flood 2014), with its state in the caller's hands."""

import numpy as np

from sigmafree.jit.arrays import RandomState
from sigmafree.jit.compile import inlined

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def below(random: RandomState, limit: int) -> int:
    """A uniform integer from 0 to limit - 1, for limits under 2^32."""
    random[0] += GOLDEN
    return int(np.int64(((mix(random[0]) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))
