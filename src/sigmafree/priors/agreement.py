"""One probability for each row, from its quality and its neighbours."""

import math
from dataclasses import dataclass

import numpy as np

from sigmafree.core.spec import NO_VALUES
from sigmafree.data.neighbours import FEW, neighbour_graph
from sigmafree.data.working_set import AnyData, Data
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.jit.lanes import minimum
from sigmafree.priors.base import Belief, Prior
from sigmafree.priors.local_affine import votes as affine_votes

# Log odds, rounded from a logistic fit on real matches. A row's odds are also inversely proportional to its rank.
NO_VOTES, PER_VOTE, MAX_VOTES = -3.3, 1.1, 4.5
# Neighbours are sought among this many times the root of the number of rows: a few true matches even if they are rare.
REACH, HIGH_LEVERAGE_REACH = 1.2, 3.0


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
def _combine(length: int, votes: Vector, quality: Vector, ranking: Indices) -> Vector:
    """`votes`, or `quality` and its rising `ranking`, may be empty."""
    priors = np.empty(length)
    fill(priors, NO_VOTES if len(votes) else 0.0)
    for i in range(len(votes)):
        priors[i] += PER_VOTE * minimum(votes[i], MAX_VOTES)
    _add_rank_evidence(quality, ranking, priors)
    for i in range(length):
        priors[i] = 1.0 / (1.0 + math.exp(-priors[i]))
    return priors


@shared_stage
def agreement(data: AnyData, quality: Vector, ranking: Indices) -> Vector:
    votes, columns = np.empty(0), data.facts.coherent
    if len(columns):
        graph = neighbour_graph(data, columns, 2, FEW, HIGH_LEVERAGE_REACH if data.geometry.high_leverage else REACH)
        votes = affine_votes(data.rows.values, graph, columns, data.frame.radius)
    return _combine(data.rows.length, votes, quality, ranking)


@dataclass(frozen=True)
class Agreement(Prior):
    """Believes in rows of high `quality`, and in matches that move as their neighbours do."""

    def belief(self, data: Data) -> Belief:
        quality = NO_VALUES if data.quality is None else data.quality
        return Belief(agreement(data, quality, quality.argsort()))
