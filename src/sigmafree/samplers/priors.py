"""One probability for each row, from its quality and its neighbours."""

import math

import numpy as np

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import minimum

# Log odds, rounded from a logistic fit on real matches. A row's odds are also inversely proportional to its rank.
NO_VOTES, PER_VOTE, MOST_VOTES = -3.3, 1.1, 4.5


@helper
def _add_rank_evidence(quality: Vector, ranking: Indices, log_odds: Vector) -> None:
    """Only the order of qualities counts, so any scale will do. Ties share their middle rank."""
    start, n = 0, len(ranking)
    while start < n:
        stop = start + 1
        while stop < n and quality[ranking[stop]] == quality[ranking[start]]:
            stop += 1
        evidence = -math.log((n - 0.5 * (start + stop)) / (0.5 * n))
        for i in range(start, stop):
            log_odds[ranking[i]] += evidence
        start = stop


@stage
def combine(length: int, votes: Vector, quality: Vector, ranking: Indices) -> Vector:
    """`votes`, or `quality` and its rising `ranking`, may be empty."""
    priors = np.empty(length)
    fill(priors, NO_VOTES if len(votes) else 0.0)
    for i in range(len(votes)):
        priors[i] += PER_VOTE * minimum(votes[i], MOST_VOTES)
    _add_rank_evidence(quality, ranking, priors)
    for i in range(length):
        priors[i] = 1.0 / (1.0 + math.exp(-priors[i]))
    return priors
