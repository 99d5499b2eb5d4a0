"""From a policy's probabilities to minimal sets, none of them twice."""

import math
from typing import Literal

import numpy as np

from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.random import GOLDEN, below, mix
from sigmafree.samplers.base import draw_distinct

EVEN_SHARE = 0.02  # Of the probability, spread over all rows: none is out of reach.
MAX_REMEMBERED = 2**21
DRAWS, RANKED = 16, 4096  # Tries at a new set: by probability, then in order of rank. After those, blindly.
MIN_TICKETS, TICKETS = 1024, 4  # In all, and for a row.
BLIND, RANK, CHANCE = range(3)


def chances_of(logits: Array) -> Vector:
    odds = np.exp(logits - logits.max(), dtype=float)
    return odds * ((1 - EVEN_SHARE) / odds.sum()) + EVEN_SHARE / len(odds)


@helper
def _claim(table: Indices, sample: Indices) -> bool:
    """Record a set; false if it was there. The table ends with its count, and the count at which it starts afresh."""
    if table[-2] >= table[-1]:
        fill(table[:-1], 0)
    word = np.uint64(0)
    for row in sample:
        word += mix(np.uint64(row) + GOLDEN)
    key, mask = np.int64(word) | 1, len(table) - 3
    place = key >> 1 & mask
    while table[place]:
        if table[place] == key:
            return False
        place = place + 1 & mask
    table[place] = key
    table[-2] += 1
    return True


@stage
def _claim_all(table: Indices, sets: IndexMatrix) -> Indices:
    fresh = np.empty(len(sets), np.int64)
    for i in range(len(sets)):
        fresh[i] = _claim(table, sets[i])
    return fresh


@helper
def _advance(ranks: Indices, length: int) -> bool:
    """The next set of ranks: all those among the best k come before any that holds a worse one."""
    for i in range(len(ranks)):
        if ranks[i] + 1 < (ranks[i + 1] if i + 1 < len(ranks) else length):
            ranks[i] += 1
            return True
        ranks[i] = i
    return False


@helper
def _issue(chances: Vector, random: RandomState, tickets: Indices) -> None:
    """Tickets in proportion to the chances. A row with less than one's worth gets one as often as it should."""
    row, due = 0, chances[0] * len(tickets) - below(random, 2**30) / 2**30
    for ticket in range(len(tickets)):
        while due <= ticket and row + 1 < len(chances):
            row += 1
            due += chances[row] * len(tickets)
        tickets[ticket] = row


@stage
def _propose(
    chances: Vector, ranking: Indices, lead: int, table: Indices, random: RandomState, sets: IndexMatrix
) -> None:
    n, m = len(chances), sets.shape[1]
    tickets, ranks = np.empty(max(TICKETS * n, MIN_TICKETS) + m, np.int64), np.empty(m, np.int64)
    _issue(chances, random, tickets[m:])
    for k in range(m):
        tickets[k], ranks[k] = ranking[k], k  # So that the tickets always name m rows.
    ranked = RANKED
    for i in range(len(sets)):
        sample, way, fresh = sets[i], CHANCE if i else lead, False
        draws = DRAWS if way == CHANCE else 0
        while not fresh:
            if draws:
                draw_distinct(tickets, 0, len(tickets), random, sample)
                draws -= 1
            elif ranked and way != BLIND:
                for k in range(m):
                    sample[k] = ranking[ranks[k]]
                ranked = ranked - 1 if _advance(ranks, n) else 0
            else:
                draw_distinct(tickets[:0], 0, n, random, sample)
            fresh = _claim(table, sample)


class Tried:
    """The sets tried so far. It forgets them when it holds `capacity`, or every set that there is."""

    def __init__(self, rows: int, sample_size: int, capacity: int) -> None:
        capacity = min(max(capacity, 1), MAX_REMEMBERED, math.comb(rows, sample_size))
        self.table = np.zeros(2 ** (2 * capacity).bit_length() + 2, np.int64)
        self.table[-1], self.sample_size = capacity, sample_size

    def claim(self, sets: IndexMatrix) -> Array:
        """Record the sets, and say which were new."""
        return _claim_all.run(self.table, sets) > 0

    def propose(
        self, chances: Vector, count: int, random: RandomState, lead: Literal["uniform", "top", "drawn"] = "drawn"
    ) -> IndexMatrix:
        """Record and return new sets, drawn without replacement. `lead` says how the first is chosen."""
        sets = np.empty((count, self.sample_size), np.int64)
        way = {"uniform": BLIND, "top": RANK, "drawn": CHANCE}[lead]
        _propose.run(chances, (-chances).argsort(), way, self.table, random, sets)
        return sets
