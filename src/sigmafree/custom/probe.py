"""What a user's class and arrays tell the engine before the search: sizes, and the scale of the residuals."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from sigmafree.checks import as_real, require_length
from sigmafree.core.problem import MAX_MAGNITUDE, Problem
from sigmafree.core.spec import MIN_WIDTH, UNTESTED_WIDTHS, Frame, Kernels, ModelSpec, Scaling, Side
from sigmafree.jit.arrays import Array, Vector

PROBE_POOL, PROBE_ROWS, PROBE_MODELS, PROBE_DRAWS = 4096, 128, 4, 2000
NUDGE = 1.5e-8  # The root of the floats' precision: the best relative step for a forward difference.


def is_valid(model: Any) -> bool:
    return not hasattr(model, "is_valid") or bool(model.is_valid())


def _usable(columns: Array) -> Array:
    return columns[:, (np.abs(columns) < MAX_MAGNITUDE).all(0)]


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
        some = slice(None, None, self.length // PROBE_POOL + 1)
        pool = _usable(np.hstack([block[some] for block in self.blocks.values()], dtype=float).T)
        if pool.shape[1] < PROBE_ROWS < self.length:
            pool = _usable(np.hstack(list(self.blocks.values()), dtype=float).T)
        self.sizes = np.ones(self.columns)  # How large each column's values are.
        if pool.shape[1] >= kind.sample_size:
            self._probe(pool)

    def arrays(self, columns: Array) -> list[Array]:
        """The caller's arrays, read-only, from some of the table. Any further axes come first."""
        rows = columns.T
        rows.flags.writeable = False
        parts = zip(self.spans, self.shapes, strict=True)
        return [rows[..., first:stop].reshape(rows.shape[:-1] + shape) for (first, stop), shape in parts]

    def models_of(self, sample: Sequence[Array]) -> list[Any]:
        found = self.kind.from_sample(*sample)
        models = () if found is None else (found,) if hasattr(found, "residuals") else found
        return [model for model in models if is_valid(model)]

    def errors(self, model: Any, arrays: list[Array]) -> Array:
        """The residuals, one component to a line."""
        errors, count = np.asarray(getattr(model, "residual_vectors", model.residuals)(*arrays)), len(arrays[0])
        if errors.ndim not in (1, 2) or len(errors) != count:
            raise ValueError(f"{self.noun}.residuals must give shape ({count},) or ({count}, d), not {errors.shape}")
        return errors[None] if errors.ndim == 1 else errors.T

    def distances(self, model: Any, columns: Array) -> Vector:
        distances = np.sqrt(np.square(self.errors(model, self.arrays(columns)), dtype=float).sum(0))
        return np.where(np.isnan(distances), np.inf, distances)

    def _is_isotropic(self, model: Any, sample: Array, rows: Array) -> bool:
        """Whether the columns are coordinates of one space: shifting them round then changes no distance."""
        if len(self.spans) > 1 or len(rows) < 2:
            return False
        before, turned = self.distances(model, rows), np.roll(rows, 1, 0)
        tolerance = 1e-6 * np.median(before)
        twins = self.models_of(self.arrays(np.roll(sample, 1, 0)))
        return any(np.median(np.abs(self.distances(twin, turned) - before)) <= tolerance < math.inf for twin in twins)

    @np.errstate(all="ignore")
    def _probe(self, pool: Array) -> None:
        """The data's extent in the residuals' units is how far a few models lie from rows that were mixed up."""
        random, m = np.random.default_rng(0), self.kind.sample_size
        rows = pool[:, random.integers(pool.shape[1], size=PROBE_ROWS)]
        middle = np.median(rows, axis=1)
        radii = np.median(np.abs(rows - middle[:, None]), axis=1)
        self.sizes = np.where(radii > 0, radii, radii.max() or 1.0) + 1e-3 * np.abs(middle)
        mixed, spreads = random.permuted(rows, axis=1), []
        for _ in range(PROBE_DRAWS):
            sample = pool[:, random.choice(pool.shape[1], m, replace=False)]
            for model in self.models_of(self.arrays(sample))[:1]:
                if self.example is None:
                    self.example, self.dim = model, len(self.errors(model, self.arrays(rows)))
                    if self._is_isotropic(model, sample, mixed):
                        # Mixing within columns would leave a shape that lies along an axis intact.
                        centre = np.median(rows, axis=1, keepdims=True)
                        turns = random.normal(size=rows.shape)
                        mixed = centre + turns * np.linalg.norm(rows - centre, axis=0) / np.linalg.norm(turns, axis=0)
                spreads.append(np.sort(self.distances(model, mixed))[PROBE_ROWS * 2 // 3])
            if len(spreads) == PROBE_MODELS:
                break
        self.spread = min((float(spread) for spread in spreads if 0 < spread < math.inf), default=1.0)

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
            usable, residuals = (np.abs(table) < MAX_MAGNITUDE).all(0), np.full(table.shape[1], math.inf)
            residuals[usable] = self.distances(decode(vector), table if usable.all() else table[:, usable])
            return residuals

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
