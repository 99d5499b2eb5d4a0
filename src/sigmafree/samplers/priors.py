"""One probability for each row, from its quality and its neighbours."""

import math

import numpy as np

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import minimum
from sigmafree.jit.tune import T


@helper
def _add_rank_evidence(quality: Vector, ranking: Indices, strength: float, log_odds: Vector) -> None:
    """Only the order of qualities counts, so any scale will do. Ties share their middle rank."""
    start, n = 0, len(ranking)
    while start < n:
        stop = start + 1
        while stop < n and quality[ranking[stop]] == quality[ranking[start]]:
            stop += 1
        evidence = -strength * math.log((n - 0.5 * (start + stop)) / (0.5 * n))
        for i in range(start, stop):
            log_odds[ranking[i]] += evidence
        start = stop


@stage
def combine(length: int, votes: Vector, quality: Vector, ranking: Indices) -> Vector:
    """`votes`, or `quality` and its rising `ranking`, may be empty."""
    priors = np.empty(length)
    fill(priors, T(44, -3.3) if len(votes) else 0.0)
    for i in range(len(votes)):
        priors[i] += T(45, 1.0) * minimum(votes[i], T(47, 6.0))
    _add_rank_evidence(quality, ranking, T(46, 1.0) if len(votes) else T(48, 0.5), priors)
    for i in range(length):
        priors[i] = 1.0 / (1.0 + math.exp(-priors[i]))
    return priors
