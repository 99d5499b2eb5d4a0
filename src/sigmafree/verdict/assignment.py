"""Giving rows to several structures at once. A row's neighbours say which are likely there, and how noisy."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, squared_residuals
from sigmafree.jit.algebra import copy, pack_count
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.lanes import WIDTH

CHOICES = 3  # As at the corner of a room.
TAILS = 1 / 8  # A variance from a dozen neighbours is itself uncertain.
POOLED = 2.0  # Neighbours that the structure's own variance counts for.
SPREADS = 5.0  # About how far a structure reaches beyond its rows' mean distance, in their deviations.
STRAYS, ODDS = 0.02, 0.08  # The least share of outliers anywhere; and their density, over a structure's in its middle.
FARTHEST = 6.0  # In a structure's sigmas. Without a limit it would climb, from neighbour to neighbour, into clutter.
BLOCK = 64  # Packs that every structure measures before the next are read.


class Structures(NamedTuple):
    """Models of any kinds, in one frame."""

    kernels: Indices  # The address of each one's squared residuals.
    vectors: Matrix
    constants: Vector
    variances: Vector
    dim: int


def structures_of(geometries: Sequence[Geometry], vectors: Sequence[Vector], sigmas: Sequence[float]) -> Structures:
    padded = np.zeros((len(vectors), max(map(len, vectors))))
    for line, vector in zip(padded, vectors, strict=True):
        line[: len(vector)] = vector
    kernels = np.array([geometry.squared_residuals for geometry in geometries])
    return Structures(kernels, padded, geometries[0].constants, np.square(sigmas), geometries[0].dim)


class Outlook(NamedTuple):
    """What is known at each row of a working set, for the likeliest structures there."""

    choices: IndexMatrix  # -1 ends a row's list.
    variances: Matrix
    log_heights: Matrix  # Of each one's density in its middle.
    reaches: Matrix  # The squared residual, in variances, from which an outlier is likelier.


@stage
def _outlook(
    graph: IndexMatrix, labels: Indices, squares: Vector, typical: Vector, dim: int
) -> tuple[IndexMatrix, Matrix, Matrix, Matrix]:
    (n, size), power = graph.shape, 0.5 / TAILS + 0.5 * dim
    choices, variances = np.empty((n, CHOICES), np.int64), np.empty((n, CHOICES))
    heights, reaches, counts = np.empty((n, CHOICES)), np.empty((n, CHOICES)), np.empty(CHOICES, np.int64)
    sums, distances = np.empty(CHOICES), np.sqrt(squares / dim)
    usual = math.sqrt(2 / dim) * math.gamma(0.5 * dim + 0.5) / math.gamma(0.5 * dim)  # The mean distance, in sigmas.
    limits = np.empty((size + 1, size + 1))
    for members in range(size + 1):
        for others in range(size + 1):
            limits[members, others] = ((members / (ODDS * (others + STRAYS * size))) ** (1 / power) - 1) / TAILS
    for i in range(n):
        for k in range(CHOICES):
            choices[i, k], variances[i, k], counts[k], sums[k] = -1, 0.0, 0, 0.0
        others = 0
        for j in graph[i]:
            label = labels[np.uint64(j)]
            others += label < 0
            for k in range(CHOICES if label >= 0 else 0):
                if choices[i, k] == label or choices[i, k] < 0:
                    choices[i, k], counts[k] = label, counts[k] + 1
                    variances[i, k] += squares[np.uint64(j)] / dim
                    sums[k] += distances[np.uint64(j)]
                    break
        for k in range(CHOICES):
            if counts[k]:
                # Where the surface bulges, its rows share one distance, and vary no more than elsewhere.
                mean = (sums[k] + POOLED * usual * math.sqrt(typical[choices[i, k]])) / (counts[k] + POOLED)
                spread = (variances[i, k] + POOLED * typical[choices[i, k]]) / (counts[k] + POOLED) - mean * mean
                reach = mean + SPREADS * math.sqrt(max(spread, 0.0))
                variances[i, k] = (reach / (usual + SPREADS * math.sqrt(1 - usual * usual))) ** 2
                heights[i, k] = math.log(counts[k] / math.sqrt(variances[i, k]) ** dim) if counts[1] else 0.0
                reaches[i, k] = min(limits[counts[k], others], FARTHEST**2 * typical[choices[i, k]] / variances[i, k])
    return choices, variances, heights, reaches


@stage
def assign(structures: Structures, outlook: Outlook, table: Matrix, places: Indices) -> tuple[Indices, Vector]:
    """For rows that lie at the outlook's `places`: each one's label, or -1, and its squared residual."""
    labels, own, power = np.empty(len(places), np.int64), np.empty(len(places)), 0.5 / TAILS + 0.5 * structures.dim
    squares, block = np.empty((len(structures.kernels), BLOCK * WIDTH)), np.empty((len(table), BLOCK * WIDTH))
    for first in range(0, len(places), BLOCK * WIDTH):
        for c in range(len(table)):
            copy(table[c, first : first + BLOCK * WIDTH], block[c])
        count = min(len(places) - first, BLOCK * WIDTH)
        for s in range(len(squares)):
            address, vector = structures.kernels[s], structures.vectors[s]
            squared_residuals(address, vector, structures.constants, block, 0, pack_count(count), squares[s])
        for i in range(count):
            place, best, label = np.uint64(places[first + i]), -math.inf, -1
            for k in range(CHOICES):
                if outlook.choices[place, k] < 0:
                    break
                x = squares[outlook.choices[place, k], i] / outlook.variances[place, k]
                if x < outlook.reaches[place, k]:
                    alone = outlook.choices[place, 1] < 0
                    density = 0.0 if alone else outlook.log_heights[place, k] - power * math.log1p(TAILS * x)
                    if density > best:
                        best, label = density, outlook.choices[place, k]
            labels[first + i], own[first + i] = label, squares[max(label, 0), i]
    return labels, own


def settled(
    structures: Structures, table: Matrix, graph: IndexMatrix, labels: Indices, rounds: Indices
) -> tuple[Indices, Outlook]:
    """Labels for the rows of a neighbour graph, from a start. In each of its `rounds` a structure may take outliers."""
    places, alone = np.arange(len(graph)), np.full((len(graph), CHOICES), -1)
    alone[:, 0], ones = labels, np.ones(alone.shape)
    outlook = Outlook(alone, ones, ones, ones * math.inf)
    for done in range(rounds.max() + 1):
        before, (labels, squares) = labels, assign.run(structures, outlook, table, places)
        labels[(before < 0) & (rounds < done)[labels]] = -1
        outlook = Outlook(*_outlook.run(graph, labels, squares, structures.variances, structures.dim))
    return labels, outlook
