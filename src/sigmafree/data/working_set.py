"""The working set: finite, distinct rows in random order, centred and scaled."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sigmafree.core.interfaces import Geometry, PlainRows, Rows
from sigmafree.core.problem import MAX_MAGNITUDE, Problem, normalise
from sigmafree.core.rows import at_most, copied, spare_rows, squares_of, take_line
from sigmafree.core.spec import NO_VALUES, Facts, Frame, ModelSpec, PlainFrame
from sigmafree.data.distinct import label_equal
from sigmafree.data.frame import frame_of
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Mask, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.jit.random import below

# The search sees a random subset of this many rows; only the last refinement and the report see more.
MAX_ROWS = 32_768
MOSTLY_USABLE = 0.9  # With more rows missing, more are picked.
NO_FRAME = Frame(NO_VALUES, NO_VALUES, NO_VALUES, NO_VALUES, 1.0, 1.0, 0.0)
GOLDEN_STEP = (math.sqrt(5) - 1) / 2  # Its multiples cover the unit interval evenly.


class FlatData(NamedTuple):
    """The first fields of a `Data`, which a stage can take."""

    facts: Facts
    frame: Frame
    geometry: Geometry
    rows: Rows
    source: Indices
    counts: Vector
    points: IndexMatrix
    masses: Vector


@stage
def _taken(
    rows: Rows, source: Indices, counts: Vector, points: IndexMatrix, masses: Vector, chosen: Indices
) -> tuple[Matrix, Vector, Vector, Indices, Vector, IndexMatrix, Vector]:
    n, some = len(chosen), copied(rows, chosen)
    places, repeats, names, shares = (
        np.empty(n, np.int64),
        np.empty(n),
        np.empty((len(points), n), np.int64),
        np.empty(n),
    )
    for i in range(n):
        places[i], repeats[i], shares[i] = source[chosen[i]], counts[chosen[i]], masses[chosen[i]]
        for side in range(len(points)):
            names[side, i] = points[side, chosen[i]]
    return some.values, some.weights, some.precisions, places, repeats, names, shares


@shared_stage
def part_of(data: "Data | FlatData", frame: Frame, rows: Rows, masses: Vector, chosen: Indices) -> FlatData:
    values, weights, precisions, source, counts, points, masses = _taken(
        rows, data.source, data.counts, data.points, masses, chosen
    )
    return FlatData(
        data.facts, frame, data.geometry, Rows(values, weights, precisions, len(chosen)), source, counts, points, masses
    )


class Data(NamedTuple):
    """The rows that one search works on. Each array has an entry for each of them."""

    facts: Facts
    frame: Frame
    geometry: Geometry
    rows: Rows
    source: Indices  # Which of the problem's rows each one is.
    counts: Vector  # How often it occurs.
    points: IndexMatrix  # For matches: a name for its point on each side.
    masses: Vector  # In proportion to how often it should be drawn.
    spec: ModelSpec
    quality: Vector | None
    features: Array | None
    share: float  # Of the usable rows, how many the working set stands for.
    constraints: Any = None  # What the geometry's test of admissible models calls into.
    scatter: float | None = None  # If each row is the mean of some replicates: their sigma about it.
    foreign: Callable[[Problem], Mask] | None = None  # Which of all the rows are another structure's, close beside.
    by_product: Any = None  # What the prior computed that its sampler can use again.

    @property
    def length(self) -> int:
        return self.rows.length

    def holding(self, part: FlatData, chosen: Indices) -> "Data":
        quality = None if self.quality is None else self.quality[chosen]
        features = None if self.features is None else self.features[chosen]
        return Data(*part, self.spec, quality, features, self.share, self.constraints, self.scatter, self.foreign)

    def subset(self, chosen: Indices) -> "Data":
        return self.holding(part_of(self, self.frame, self.rows, self.masses, np.ascontiguousarray(chosen)), chosen)

    def thinned(self, chosen: Indices, most: int) -> "Data":
        return self.subset(at_most(chosen, most))

    def squares(self, vector: Vector) -> Vector:
        return squares_in(self, vector)


AnyData: TypeAlias = Data | FlatData


@shared_stage
def squares_in(data: AnyData, vector: Vector) -> Vector:
    return squares_of(data.geometry, vector, data.rows.values)[: data.rows.length]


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
def gathered(
    facts: Facts, table: Matrix, noise: Vector, merge: bool, most: int, random: RandomState, frame: Frame
) -> tuple[PlainFrame, PlainRows, Indices, Vector, IndexMatrix, int]:
    """The distinct rows of a table, their places in it, and how many are usable. `noise` and `frame` may be empty."""
    chosen, counts, points, usable = _distinct_rows(table, facts.sides, facts.paired, merge, most, random)
    if not len(frame.shift):
        frame = Frame(*frame_of(facts, table, chosen))
    rows = spare_rows(len(table), len(chosen))
    for column in range(len(table)):
        take_line(table[column], chosen, math.nan, rows.values[column])
    for i in range(len(rows.weights)):
        rows.weights[i] = i < len(chosen)
        rows.precisions[i] = noise[chosen[i]] ** -2 if len(noise) and i < len(chosen) else 1.0
    normalise(rows.values, frame.shift, frame.scale)
    return frame[:], rows[:], chosen, counts, points, usable


@stage
def _one_of_each_stretch(length: int, count: int, random: RandomState) -> Indices:
    picked = np.empty(count, np.int64)
    for i in range(count):
        start = i * length // count
        picked[i] = start + below(random, (i + 1) * length // count - start)
    return picked


def picked_rows(problem: Problem, random: RandomState, among: Indices | None, wanted: int) -> Indices | None:
    """Packing every row of a large input would cost more than the search. None stands for all."""
    available = problem.length if among is None else len(among)
    if wanted >= available:
        return among
    picked = _one_of_each_stretch.run(available, wanted, random)
    return picked if among is None else among[picked]


def per_row(values: Vector | None, picked: Indices | None) -> Vector:
    return NO_VALUES if values is None else np.ascontiguousarray(values if picked is None else values[picked], float)


def data_of(problem: Problem, flat: FlatData, picked: Indices | None, share: float) -> Data:
    """From rows that are numbered among those `picked`."""
    flat = flat if picked is None else flat._replace(source=picked[flat.source])
    quality = None if problem.quality is None else problem.quality[flat.source]
    features = None if problem.features is None else problem.features[flat.source]
    return Data(*flat, problem.spec, quality, features, share)


def working_set(
    problem: Problem,
    random: RandomState,
    among: Indices | None = None,
    most: int = MAX_ROWS,
    merge: bool = True,
    frame: Frame | None = None,
) -> Data:
    """At most `most` rows, from `among` or from all, with equal weights. By default they get a frame of their own."""
    facts, available, wanted = problem.spec.facts, problem.length if among is None else len(among), most
    while True:
        picked = picked_rows(problem, random, among, wanted)
        own, rows, chosen, counts, points, usable = gathered.run(
            facts, problem.table(picked), per_row(problem.noise, picked), merge, most, random, frame or NO_FRAME
        )
        if wanted >= available or usable >= MOSTLY_USABLE * most:
            break
        wanted = wanted * most // (usable + 1)
    share = min(most / max(usable, 1), 1.0) * min(wanted / max(available, 1), 1.0)
    frame, masses = frame or Frame(*own), rows[1][: len(chosen)]
    flat = FlatData(facts, frame, problem.spec.geometry(frame), Rows(*rows), chosen, counts, points, masses)
    return data_of(problem, flat, picked, share)


def scattered(rows: Indices) -> Indices:
    """The same rows, in an order that begins with a fair sample of them."""
    return rows[np.argsort(np.arange(len(rows)) * GOLDEN_STEP % 1.0)]


def reframed(problem: Problem, data: Data, on: Indices) -> Data:
    """The same rows, centred and scaled on some of them."""
    table = problem.table(data.source)
    frame = Frame(*frame_of.run(data.facts, table, scattered(on)))
    if data.spec.extent is not None:  # It was measured on all the rows.
        column = data.spec.sides[data.spec.residual_side].first
        frame = frame._replace(
            extent=data.frame.extent * min(frame.radius.item(column) / data.frame.radius.item(column), 1.0)
        )
    normalise.run(table, frame.shift, frame.scale)
    return data._replace(frame=frame, geometry=data.spec.geometry(frame), rows=data.rows._replace(values=table))
