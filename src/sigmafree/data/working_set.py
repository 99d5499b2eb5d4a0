"""The working set: finite, distinct rows in random order, centred and scaled."""

import math
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.problem import MAX_MAGNITUDE, Problem, normalise
from sigmafree.core.rows import at_most, spare_rows, squares_of, subset, take_line
from sigmafree.core.spec import Frame, ModelSpec
from sigmafree.data.distinct import label_equal
from sigmafree.data.frame import frame_of, side_table
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.random import below

# The search sees a random subset of this many rows; only the last refinement and the report see more.
MAX_ROWS = 32_768
GOLDEN_STEP = (math.sqrt(5) - 1) / 2  # Its multiples cover the unit interval evenly.


class Data(NamedTuple):
    """The rows that one search works on. Each array has an entry for each of them."""

    spec: ModelSpec
    frame: Frame
    geometry: Geometry
    rows: Rows
    source: Indices  # Which of the problem's rows each one is.
    counts: Vector  # How often it occurs.
    points: IndexMatrix  # For matches: a name for its point on each side.
    masses: Vector  # In proportion to how often it should be drawn.
    quality: Vector | None
    features: Array | None
    share: float  # Of the usable rows, how many the working set stands for.
    constraints: Any = None  # What the geometry's test of admissible models calls into.
    by_product: Any = None  # What the prior computed that its sampler can use again.

    @property
    def length(self) -> int:
        return self.rows.length

    def subset(self, chosen: Indices) -> "Data":
        quality = None if self.quality is None else self.quality[chosen]
        features = None if self.features is None else self.features[chosen]
        return Data(
            self.spec,
            self.frame,
            self.geometry,
            subset(self.rows, chosen),
            self.source[chosen],
            self.counts[chosen],
            self.points.take(chosen, 1),
            self.masses[chosen],
            quality,
            features,
            self.share,
            self.constraints,
        )

    def thinned(self, chosen: Indices, most: int) -> "Data":
        return self.subset(at_most(chosen, most))

    def squares(self, vector: Vector) -> Vector:
        return squares_of(self.geometry, vector, self.rows.values)[: self.rows.length]


@helper
def _is_usable(table: Matrix, row: int) -> bool:
    usable = True
    for column in range(len(table)):
        usable &= abs(table[column, row]) < MAX_MAGNITUDE
    return usable


@helper
def _choose(table: Matrix, random: RandomState, chosen: Indices) -> int:
    """Fill `chosen` with usable rows in random order: all, or a uniform subset. Returns how many are usable."""
    count = 0
    for i in range(table.shape[1]):
        if _is_usable(table, i):
            place = below(random, count + 1)
            if count < len(chosen):
                chosen[count] = chosen[place]
            if place < len(chosen):
                chosen[place] = i
            count += 1
    return count


@stage
def _distinct_rows(
    table: Matrix, sides: IndexMatrix, paired: bool, merge: bool, most: int, random: RandomState
) -> tuple[Indices, Vector, IndexMatrix, int]:
    chosen = np.empty(min(table.shape[1], most), np.int64)
    usable = _choose(table, random, chosen)
    count, size = min(usable, most), 16
    while size < 3 * count:
        size *= 2
    slots, first, counts = np.empty(size, np.int64), np.empty(count, np.int64), np.empty(count)
    fill(counts, 1.0)
    if merge:
        label_equal(table[: max(sides[0, 1], sides[len(sides) - 1, 1])], chosen[:count], slots, first)
        count = 0
        for i in range(len(first)):
            if first[i] == i:
                chosen[count], slots[i] = chosen[i], count
                count += 1
            else:
                counts[slots[first[i]]] += 1.0
    points = np.empty((2 if paired and merge else 0, count), np.int64)
    for side in range(len(points)):
        label_equal(table[sides[side, 0] : sides[side, 1]], chosen[:count], slots, points[side])
    return chosen[:count], counts[:count], points, usable


@stage
def _equal_rows(table: Matrix, chosen: Indices) -> tuple[Matrix, Vector, Vector]:
    rows = spare_rows(len(table), len(chosen))
    for column in range(len(table)):
        take_line(table[column], chosen, math.nan, rows.values[column])
    for i in range(len(rows.weights)):
        rows.weights[i], rows.precisions[i] = i < len(chosen), 1.0
    return rows.values, rows.weights, rows.precisions


@stage
def _one_of_each_stretch(length: int, count: int, random: RandomState) -> Indices:
    picked = np.empty(count, np.int64)
    for i in range(count):
        start = i * length // count
        picked[i] = start + below(random, (i + 1) * length // count - start)
    return picked


def working_set(
    problem: Problem,
    random: RandomState,
    among: Indices | None = None,
    most: int = MAX_ROWS,
    merge: bool = True,
    frame: Frame | None = None,
) -> Data:
    """At most `most` rows, from `among` or from all, with equal weights. By default they get a frame of their own."""
    spec, available, wanted = problem.spec, problem.length if among is None else len(among), most
    while True:
        picked = among
        if wanted < available:  # Packing every row of a large input would cost more than the search.
            picked = _one_of_each_stretch.run(available, wanted, random)
            picked = picked if among is None else among[picked]
        table, paired = problem.table(picked), spec.second is not None
        chosen, counts, points, usable = _distinct_rows.run(table, side_table(spec.sides), paired, merge, most, random)
        if wanted >= available or usable >= 0.9 * most:
            break
        wanted = wanted * most // (usable + 1)
    share = min(most / max(usable, 1), 1.0) * min(wanted / max(available, 1), 1.0)
    frame = frame or frame_of(spec, table, chosen)
    rows = Rows(*_equal_rows.run(table, chosen), len(chosen))
    normalise.run(rows.values, frame.shift, frame.scale)
    source = chosen if picked is None else picked[chosen]
    if problem.noise is not None:
        rows.precisions[: len(source)] = problem.noise[source] ** -2
    quality = None if problem.quality is None else problem.quality[source]
    features = None if problem.features is None else problem.features[source]
    masses = rows.weights[: len(chosen)]
    return Data(spec, frame, spec.geometry(frame), rows, source, counts, points, masses, quality, features, share)


def scattered(rows: Indices) -> Indices:
    """The same rows, in an order that begins with a fair sample of them."""
    return rows[np.argsort(np.arange(len(rows)) * GOLDEN_STEP % 1.0)]


def reframed(problem: Problem, data: Data, on: Indices) -> Data:
    """The same rows, centred and scaled on some of them."""
    table = problem.table(data.source)
    frame = frame_of(data.spec, table, scattered(on))
    if data.spec.extent is not None:  # It was measured on all the rows.
        column = data.spec.sides[data.spec.residual_side].first
        frame = frame._replace(
            extent=data.frame.extent * min(frame.radius.item(column) / data.frame.radius.item(column), 1.0)
        )
    normalise.run(table, frame.shift, frame.scale)
    return data._replace(frame=frame, geometry=data.spec.geometry(frame), rows=data.rows._replace(values=table))
