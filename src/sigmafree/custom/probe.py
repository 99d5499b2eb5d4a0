"""What a user's class and arrays tell the engine before the search: sizes, and the scale of the residuals."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from sigmafree.checks import as_real, require_length
from sigmafree.core.problem import MAX_MAGNITUDE, Problem
from sigmafree.core.spec import MIN_WIDTH, UNTESTED_WIDTHS, Frame, Kernels, ModelSpec, Scaling, Side
from sigmafree.jit.algebra import copy
from sigmafree.jit.arrays import Array, Indices, Matrix, RandomState, Tensor, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.random import below
from sigmafree.jit.sorting import select
from sigmafree.samplers.base import draw_distinct

PROBE_POOL, PROBE_ROWS, PROBE_MODELS, PROBE_DRAWS = 4096, 64, 3, 2000
DRAWS, MIN_DRAWS, PATIENCE = 10_000, 256, 4.0  # The last is in seconds, for a search that finds nothing.


def is_valid(model: Any) -> bool:
    return not hasattr(model, "is_valid") or bool(model.is_valid())


@stage
def _usable(table: Matrix) -> Indices:
    """The rows of a table that has one to a line."""
    chosen, count = np.empty(len(table), np.int64), 0
    for i in range(len(table)):
        chosen[count], usable = i, True
        for value in table[i]:
            usable &= abs(value) < MAX_MAGNITUDE
        count += usable
    return chosen[:count]


@stage
def _unrelated(pool: Matrix, random: RandomState) -> tuple[Matrix, Matrix, Vector]:
    """Rows whose columns are mixed up; rows turned about the middle, which suits coordinates, since mixing would
    leave a shape that lies along an axis intact; and how large each column's values are."""
    columns = pool.shape[1]
    mixed, turned = np.empty((PROBE_ROWS, columns)), np.empty((PROBE_ROWS, columns))
    middle, sizes, work = np.empty(columns), np.empty(columns), np.empty(PROBE_ROWS)
    largest = 0.0
    for c in range(columns):
        for i in range(PROBE_ROWS):
            mixed[i, c] = work[i] = pool[below(random, len(pool)), c]
        middle[c] = select(work, PROBE_ROWS // 2)
        for i in range(PROBE_ROWS):
            work[i] = abs(work[i] - middle[c])
        sizes[c] = select(work, PROBE_ROWS // 2)
        largest = max(sizes[c], largest)
    for c in range(columns):
        sizes[c] = (sizes[c] if sizes[c] else largest if largest else 1.0) + 1e-3 * abs(middle[c])
    for i in range(PROBE_ROWS):
        row, wanted, length = pool[below(random, len(pool))], 0.0, 0.0
        for c in range(columns):
            turned[i, c] = below(random, 1000) + below(random, 1000) + below(random, 1000) - 1498.5
            wanted, length = wanted + (row[c] - middle[c]) ** 2, length + turned[i, c] ** 2
        factor = math.sqrt(wanted / length) * (0.5 + below(random, 1000) / 1000)  # Or a circle would turn into itself.
        for c in range(columns):
            turned[i, c] = middle[c] + turned[i, c] * factor
    return mixed, turned, sizes


@stage
def _samples(pool: Matrix, size: int, random: RandomState) -> Tensor:
    samples, chosen = np.empty((PROBE_MODELS, size, pool.shape[1])), np.empty(size, np.int64)
    for s in range(PROBE_MODELS):
        draw_distinct(chosen[:0], 0, len(pool), random, chosen)
        for member in range(size):
            copy(pool[chosen[member]], samples[s, member])
    return samples


def _quantile(lengths: Array, share: float) -> float:
    return float(np.sort(np.abs(lengths))[int(share * len(lengths))])


def _difference(model: Any, other: Any) -> Array:
    return np.ravel(np.subtract(model.parameters, other.parameters))


class UserModel:
    """The user's code sees the rows in the caller's own units, as float64 arrays of the caller's shapes."""

    def __init__(self, kind: Any, arrays: tuple[Any, ...]) -> None:
        self.kind, self.noun = kind, kind.__name__
        if not isinstance(kind.sample_size, Integral) or kind.sample_size < 1:
            raise ValueError(f"model.sample_size must be a whole number from 1 up, not {kind.sample_size!r}")
        inputs = [as_real(array, f"arrays[{i}]") for i, array in enumerate(arrays)]
        if not inputs or not all(array.ndim and math.prod(array.shape[1:]) for array in inputs):
            raise ValueError("arrays must be one or more arrays, each with a row for every observation")
        for i, array in enumerate(inputs):
            require_length(array, f"arrays[{i}]", len(inputs[0]), "arrays[0]")
        self.shapes = [array.shape[1:] for array in inputs]
        self.spans = list(pairwise(accumulate((math.prod(shape) for shape in self.shapes), initial=0)))
        self.blocks = {a: array.reshape(len(array), b - a) for (a, b), array in zip(self.spans, inputs, strict=True)}
        self.columns, self.length = self.spans[-1][1], len(inputs[0])
        self.example, self.dim, self.spread = None, 1, 1.0
        self.plain = False  # Whether `residuals` is known to give one number a row.
        self.seconds, self.sizes = 0.0, np.ones(self.columns)  # For a sample; and how large each column's values are.
        self.checks = hasattr(kind, "is_valid")
        for step in (self.length // PROBE_POOL + 1, 1):
            pool = np.ascontiguousarray(np.concatenate([b[::step] for b in self.blocks.values()], 1, dtype=float))
            if len(pool := pool.take(_usable.run(pool), 0)) >= PROBE_ROWS or step == 1:
                break
        if len(pool) >= kind.sample_size:
            self._probe(pool)

    def split(self, rows: Array) -> list[Array]:
        """The caller's arrays, read-only, from rows whose last axis lists the table's columns."""
        rows.setflags(write=False)
        if self.shapes == [(self.columns,)]:
            return [rows]
        parts = zip(self.spans, self.shapes, strict=True)
        return [rows[..., first:stop].reshape(rows.shape[:-1] + shape) for (first, stop), shape in parts]

    def arrays(self, columns: Array) -> list[Array]:
        return self.split(columns.T)

    def models_of(self, sample: Sequence[Array]) -> Sequence[Any]:
        found = self.kind.from_sample(*sample)
        if type(found) is not list:
            found = () if found is None else (found,) if hasattr(found, "residuals") else tuple(found)
        return [model for model in found if model.is_valid()] if self.checks else found

    def errors(self, model: Any, arrays: list[Array]) -> Array:
        """The residuals, one component to a line."""
        errors, count = np.asarray(getattr(model, "residual_vectors", model.residuals)(*arrays)), len(arrays[0])
        if errors.ndim not in (1, 2) or len(errors) != count:
            raise ValueError(f"{self.noun}.residuals must give shape ({count},) or ({count}, d), not {errors.shape}")
        return errors[None] if errors.ndim == 1 else errors.T

    def lengths(self, model: Any, arrays: list[Array]) -> Array:
        """Of the residuals, with any sign."""
        if self.plain:
            return model.residuals(*arrays)
        errors = self.errors(model, arrays)
        return errors[0] if len(errors) == 1 else np.sqrt(np.einsum("ij,ij->j", errors, errors, dtype=float))

    def _is_isotropic(self, model: Any, sample: Array, rows: Array) -> bool:
        """Whether the columns are coordinates of one space: shifting them round then changes no distance."""
        if len(self.spans) > 1 or self.columns < 2:
            return False
        before, order = np.abs(self.lengths(model, self.split(rows))), np.arange(-1, self.columns - 1)
        tolerance, turned = 1e-6 * _quantile(before, 0.5), self.split(rows.take(order, 1))
        gaps = (
            np.abs(self.lengths(twin, turned)) - before for twin in self.models_of(self.split(sample.take(order, 1)))
        )
        return any(_quantile(gap, 0.5) <= tolerance < math.inf for gap in gaps)

    def _drawn(self, pool: Array, random: RandomState) -> Iterator[tuple[Any, Array]]:
        for _ in range(PROBE_DRAWS // PROBE_MODELS):
            for sample in _samples.run(pool, self.kind.sample_size, random):
                yield from ((model, sample) for model in self.models_of(self.split(sample))[:1])

    @np.errstate(all="ignore")
    def _probe(self, pool: Array) -> None:
        """The data's extent in the residuals' units is how far a few models lie from rows that were mixed up."""
        random, spreads, seconds = np.zeros(1, np.uint64), [], []
        mixed, turned, self.sizes = _unrelated.run(pool, random)
        last = time.thread_time()
        for model, sample in islice(self._drawn(pool, random), PROBE_MODELS):
            if self.example is None:
                self.example, self.dim = model, len(self.errors(model, self.split(mixed)))
                self.plain = (
                    not hasattr(model, "residual_vectors") and np.ndim(model.residuals(*self.split(mixed))) == 1
                )
                mixed = turned if self._is_isotropic(model, sample, mixed) else mixed
            spreads.append(_quantile(self.lengths(model, self.split(mixed)), 2 / 3))
            seconds.append(-last + (last := time.thread_time()))
        self.spread = min((spread for spread in spreads if 0 < spread < math.inf), default=1.0)
        self.seconds = min(seconds, default=0.0)

    def affordable_draws(self) -> int:
        """The usual budget, unless the class is slow. It falls in coarse steps, so that timing rarely changes it."""
        draws = DRAWS
        while draws * self.seconds > PATIENCE and draws > MIN_DRAWS:
            draws //= 4
        return draws

    @property
    def dof(self) -> int:
        return int(getattr(self.kind, "dof", self.kind.sample_size * self.dim))

    def problem(
        self, kernels: Kernels, encode: Callable[[Any], Vector], decode: Callable[[Vector], Any], **facts: Any
    ) -> Problem:
        def checked(model: Any, frame: Frame) -> Vector:
            if not isinstance(model, self.kind):
                raise TypeError(f"{model!r} is no {self.noun}")
            return encode(model)

        def distances(vector: Vector, frame: Frame, table: Array) -> Vector:
            usable, residuals = np.isfinite(table.sum(0)), np.full(table.shape[1], math.inf)
            residuals[usable] = self.lengths(decode(vector), self.arrays(table if usable.all() else table[:, usable]))
            return np.fmin(np.abs(residuals), math.inf)

        tested, last = bool(getattr(self.kind, "judged", True)), self.spans[-1][0]
        spec = ModelSpec(
            self.noun,
            kernels,
            checked,
            lambda vector, frame: decode(vector),
            self.columns,
            tuple(Side(*span, Scaling.KEEP) for span in self.spans),
            unit=1.0,
            extent=self.spread,
            response=(np.arange(self.columns) >= last).astype(np.int64) if last else None,
            place=(0, last or self.columns),
            widths=(MIN_WIDTH, MIN_WIDTH) if tested else UNTESTED_WIDTHS,
            tested_for_significance=tested,
            difference=_difference if hasattr(self.kind, "from_parameters") else None,
            distances=distances,
            **facts,
        )
        return Problem(spec, self.blocks)
