"""One call's rows, as the caller gave them, with the kind of model to fit."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sigmafree.core.rows import squares_of
from sigmafree.core.spec import Frame, ModelSpec
from sigmafree.jit.arrays import Array, Indices, Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.lanes import WIDTH, packs, where

MAX_MAGNITUDE = 1e150  # Beyond it squares overflow, so the row is an outlier.


@stage
def normalise(table: Matrix, shift: Vector, scale: Vector) -> None:
    lanes = packs(table)
    for column in range(len(table)):
        offset, factor = shift[column], 1.0 / scale[column]
        for j in range(lanes.shape[1]):
            value = lanes[column, j]
            lanes[column, j] = where(abs(value) < MAX_MAGNITUDE, (value - offset) * factor, math.nan)


@stage
def to_distances(squares: Vector, unit: float) -> None:
    for i in range(len(squares)):
        squares[i] = math.sqrt(squares[i]) * unit if squares[i] < math.inf else math.inf


class Problem(NamedTuple):
    spec: ModelSpec
    blocks: Mapping[int, Array]  # The inputs, by their first column in the table. Columns that none fills are zero.
    quality: Vector | None = None
    features: Array | None = None
    noise: Vector | None = None

    @property
    def length(self) -> int:
        return len(self.blocks[0])

    def table(self, rows: Indices | None = None, frame: Frame | None = None) -> Matrix:
        """A new table of some rows, or all: one column to a line, padded with NaN to whole packs."""
        length = self.length if rows is None else len(rows)
        table = np.zeros((self.spec.columns, -(-length // WIDTH) * WIDTH))
        for first, block in self.blocks.items():
            table[first : first + block.shape[1], :length] = (block if rows is None else block.take(rows, 0)).T
        table[:, length:] = math.nan
        if frame is not None:
            normalise.run(table, frame.shift, frame.scale)
        return table

    def subset(self, rows: Indices) -> "Problem":
        per_row = (None if each is None else each[rows] for each in (self.quality, self.features, self.noise))
        return Problem(self.spec, {first: block.take(rows, 0) for first, block in self.blocks.items()}, *per_row)

    def identity_frame(self) -> Frame:
        zeros, ones = np.zeros(self.spec.columns), np.ones(self.spec.columns)
        return Frame(zeros, ones, zeros, ones, self.spec.unit or 1.0, 1.0, 0.0)

    def distances(self, vector: Vector, frame: Frame, table: Matrix) -> Vector:
        """Every row's distance from a model, in the caller's units. `table` holds them all, in `frame`."""
        if self.spec.distances is not None:
            return self.spec.distances(vector, frame, table[:, : self.length])
        squares = squares_of(self.spec.reporting_geometry(frame), vector, table)
        to_distances.run(squares, frame.unit)
        return squares[: self.length]
