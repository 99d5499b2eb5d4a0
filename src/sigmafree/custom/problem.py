"""What a user's class and arrays tell the engine before the search: sizes, and the scale of the residuals."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from sigmafree.checks import as_real, require_length
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.problem import UNJUDGED_DRAWS, UNJUDGED_WIDTHS, Problem, sides_of
from sigmafree.rows.working_set import KEEP, LARGEST_VALUE

PROBE_ROWS, PROBE_MODELS, PROBE_DRAWS = 128, 4, 2000
NUDGE = 1.5e-8  # The root of the floats' precision: the best relative step for a forward difference.


def is_valid(model: Any) -> bool:
    return not hasattr(model, "is_valid") or bool(model.is_valid())


class CustomProblem(Problem):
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
        blocks = {a: array.reshape(len(array), b - a) for (a, b), array in zip(self.spans, inputs, strict=True)}
        super().__init__(blocks, self.spans[-1][1], sides_of(*((*span, KEEP) for span in self.spans)))
        self.usable = np.flatnonzero((np.abs(self.table) < LARGEST_VALUE).all(0))
        if not getattr(kind, "judged", True):
            self.judged, self.widths, self.least_iterations = False, UNJUDGED_WIDTHS, UNJUDGED_DRAWS
        self.example, self.dim, self.spread = None, 1, 1.0
        if len(self.usable) >= kind.sample_size:
            self._probe()

    def hide(self, rows: Array) -> None:
        super().hide(rows)
        self.usable = self.usable[~rows[self.usable]]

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
    def _probe(self) -> None:
        """The data's extent in the residuals' units is how far a few models lie from rows that were mixed up."""
        random, m = np.random.default_rng(0), self.kind.sample_size
        rows = self.table[:, self.usable[random.integers(len(self.usable), size=PROBE_ROWS)]]
        mixed, spreads = random.permuted(rows, axis=1), []
        for _ in range(PROBE_DRAWS):
            sample = self.table[:, self.usable[random.choice(len(self.usable), m, replace=False)]]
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
    def extent(self) -> float:
        return self.spread

    @property
    def resolution(self) -> float:
        centres, radii = self.frame[2:]
        return float(self.spread * (1e-13 + 4e-16 * np.max(np.abs(centres) / radii)))

    @cached_property
    def dof(self) -> int:
        return int(getattr(self.kind, "dof", self.kind.sample_size * self.dim))

    def residuals(self, vector: Vector) -> Vector:
        residuals = np.full(self.length, math.inf)
        whole = len(self.usable) == self.length
        rows = self.table[:, : self.length] if whole else self.table[:, self.usable]
        residuals[slice(None) if whole else self.usable] = self.distances(self.decode(vector), rows)
        return residuals

    def difference(self, model: Any, other: Any) -> Array:
        return np.ravel(np.subtract(model.parameters, other.parameters))

    def check_initial(self, model: Any) -> None:
        if not isinstance(model, self.kind):
            raise ValueError(f"initial must be a {self.noun}, not {model!r}")
