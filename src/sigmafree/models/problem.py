"""One fit's data, with all that the engine must know of its kind of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sigmafree.checks import as_rows, require_length
from sigmafree.engine.interfaces import Geometry, measure
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import Kernel, stage
from sigmafree.jit.lanes import WIDTH

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run
    from sigmafree.verdict.degeneracy import Degeneracy

NO_VALUES = np.empty(0)
# The least half-width of the default score, in radii of the data: about 1/100 of an image's diagonal.
LEAST_WIDTH = 1 / 30
# For a model that need not beat chance, the noise may be most of the spread, or nothing. A loose fit can then claim
# every row, which alone would end the search at once.
UNJUDGED_WIDTHS, UNJUDGED_DRAWS = (20.0, 1e-11), 500


class WorkingSet(NamedTuple):
    chosen: Indices  # Rows of the table.
    counts: Vector
    points: IndexMatrix
    quality: Vector | None
    features: Array | None


class Flat(NamedTuple):
    """Inliers that span no more than `rank` dimensions on one side leave the model free by `slack` rows."""

    side: int
    rank: int
    slack: int
    noise_share: float = 1.0  # A transform's residual holds the noise of both sides, so the quieter has half at most.


@stage
def measure_all(address: int, model: Vector, constants: Vector, rows: Matrix) -> Vector:
    squares = np.empty(rows.shape[1])
    measure(address, model, constants, rows, 0, rows.shape[1] // WIDTH, squares)
    return squares


@cache
def geometry_of(
    kernels: tuple[Kernel[Any, Any], ...],
    *,
    sample_size: int,
    size: int,
    dim: int,
    dof: int,
    solutions: int = 1,
    full: tuple[int, int] | None = None,
    free: tuple[int, ...] | None = None,
    constants: tuple[float, ...] = (),
    supple: bool = False,
) -> Geometry:
    """`kernels` solve, measure, linearise and step. `full` are their components and directions, if they have more."""
    components, directions = full or (dim, dof)
    solve, measure, linearise, step = (kernel.address for kernel in kernels)
    moving = np.array(free or range(dof), np.int64)
    sizes = sample_size, solutions, size, dim, dof, components, directions
    return Geometry(
        solve, measure, linearise, step, 0, 0, *sizes, moving, np.array(constants, float), NO_VALUES, supple
    )


@cache
def sides_of(*sides: tuple[int, int, int]) -> IndexMatrix:
    """For each input: its first column, its stop, and how it is scaled."""
    return np.array(sides, np.int64)


def matched(
    first: Any, second: Any, names: tuple[str, str], widths: tuple[tuple[int, ...], ...]
) -> tuple[Array, Array]:
    first, second = as_rows(first, names[0], widths[0]), as_rows(second, names[1], widths[1])
    require_length(second, names[1], len(first), names[0])
    return first, second


class Problem(ABC):
    """The rows in a table that the fit normalises in place, and the model's rules in that table's frame."""

    noun = "model"
    iterations = 10_000
    widths = LEAST_WIDTH, LEAST_WIDTH  # The default score's first and least half-width, in radii of the data.
    residual_side = -1  # The side in whose units residuals are.
    flats: tuple[Flat, ...] = ()
    second: Indices | None = None  # For matches: 1 for each column that belongs to the second side.
    coherent: Indices | None = None  # For matches that move with their neighbours: the columns that show it.
    compact = False  # Whether the structure may be a small part of the space.
    folds = 1.0  # How many times more of the data's space it can sweep than a flat model can.
    least_iterations = 0
    judged = True  # Whether a model must beat chance.
    replicated = False  # Whether a repeated row is more evidence in the final fit.
    has_covariance = True
    validity: Callable[[Any], bool] | None = None  # A test in Python that every model must pass.
    axis: int | None = None  # Where the model's vector holds a direction, and a radius, that can be constrained.
    radius: int | None = None

    def __init__(self, blocks: dict[int, Array], columns: int, sides: IndexMatrix) -> None:
        """`blocks` are the inputs, by their first column. Columns that none fills are zero."""
        self.length = len(blocks[0])
        self.table = np.zeros((columns, -(-self.length // WIDTH) * WIDTH))
        for first, block in blocks.items():
            self.table[first : first + block.shape[1], : self.length] = block.T
        self.table[:, self.length :] = math.nan
        self.sides = sides

    @cached_property
    def frame(self) -> Matrix:
        """Each column's shift and scale, and its centre and radius after them. A fit replaces it."""
        return np.outer((0.0, 1.0, 0.0, 1.0), np.ones(len(self.table)))

    @property
    def unit(self) -> float:
        """The caller's units in one unit of the kernels' residuals."""
        return float(self.frame[1, self.sides[self.residual_side, 0]])

    @property
    def extent(self) -> float:
        return float(self.frame[3, self.sides[self.residual_side, 0]])

    @property
    def resolution(self) -> float:
        """The least noise that the caller's floats can show, in the kernels' units."""
        shifts, scales = self.frame[:2].tolist()
        return self.extent * (
            1e-13 + 4e-16 * max(abs(shift) / scale for shift, scale in zip(shifts, scales, strict=True))
        )

    @cached_property
    @abstractmethod
    def geometry(self) -> Geometry: ...

    @abstractmethod
    def decode(self, vector: Vector) -> Any:
        """The model in the caller's units."""

    @abstractmethod
    def encode(self, model: Any) -> Vector: ...

    def difference(self, model: Any, other: Any) -> Array:
        """From one model to a nearby one, in the parameters of `covariance`."""
        return np.concatenate([np.ravel(offset) for offset in model.offsets_from(other).values()])

    def release(self) -> None:
        """Let go of the rows. Models can still be decoded."""
        self.table = self.table[:, :0].copy()

    def hide(self, rows: Array) -> None:
        """Make the masked rows outliers of whatever is fitted."""
        self.table[0, : self.length][rows] = math.nan

    def guesses(self, model: Any) -> list[Vector]:
        """The vectors to try for a caller's initial model."""
        return [self.encode(model)]

    def starts(self, run: "Run") -> list[Vector]:
        """Models to try before any sample."""
        return []

    def unfit(self, run: "Run") -> "Degeneracy | None":
        """A reason why no search can succeed."""
        return None

    def examine(self, run: "Run") -> "Degeneracy | None":
        """A degeneracy that only this model has. Looking for it may improve the run's model."""
        return None

    def explain_failure(self, run: "Run") -> "Degeneracy | None":
        """A degeneracy that leaves the solver without a solution."""
        return None

    def check_initial(self, model: Any) -> None:
        try:
            with np.errstate(all="ignore"):
                vector = self.encode(model)
        except (AttributeError, TypeError, ValueError) as cause:
            raise ValueError(f"initial must be a {self.noun} like the one being fitted, not {model!r}") from cause
        if vector.shape != (self.geometry.size,) or not np.isfinite(vector).all():
            raise ValueError(f"initial must be a finite {self.noun} like the one being fitted, not {model!r}")

    def reporting_constants(self) -> Vector:
        """The constants under which `measure` gives the documented distance, with no test of orientation."""
        return self.geometry.constants

    def residuals(self, vector: Vector) -> Vector:
        squares = measure_all.run(self.geometry.measure, vector, self.reporting_constants(), self.table)
        _to_distances.run(squares, self.unit)
        return squares[: self.length]


@stage
def _to_distances(squares: Vector, unit: float) -> None:
    for i in range(len(squares)):
        squares[i] = math.sqrt(squares[i]) * unit if squares[i] < math.inf else math.inf
