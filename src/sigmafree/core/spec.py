"""What a model declares about itself. A `ModelSpec` holds facts and kernels, and no rows."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sigmafree.core import interfaces
from sigmafree.core.interfaces import BLOCK, Geometry
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import Kernel, shared_stage
from sigmafree.jit.lanes import WIDTH
from sigmafree.jit.pointers import address_of

NO_VALUES, NO_ROWS = np.empty(0), np.empty(0, np.int64)
SLACK = 0  # Where an oriented model's constants hold how far a row may lie on the wrong side.
CONSTANTS_FIELD = Geometry._fields.index("constants")
AFTER_CONSTANTS = CONSTANTS_FIELD + 1
# The least half-width of the default score, in radii of the data: about 1/100 of an image's diagonal.
MIN_WIDTH = 1 / 30
MAX_BENT = 16  # Parameters, or columns of a place. The search for a second part costs their square.
# For a model that need not beat chance, the noise may be most of the spread, or nothing.
UNTESTED_WIDTHS = 20.0, 1e-11


class Scaling(IntEnum):
    KEEP = 0
    OWN = 1
    SHARED = 2  # One scale for all sides, for models that keep lengths.
    ANCHORED = 3  # Its own scale and no shift, for models that pass through the origin.


class Side(NamedTuple):
    """The columns of the table that hold one point of a row."""

    first: int
    stop: int
    scaling: Scaling


class Frame(NamedTuple):
    """How the caller's units become the kernels'. The vectors have an entry for each column."""

    shift: Vector
    scale: Vector
    centre: Vector  # The median row, after the shift and the scale.
    radius: Vector  # The median distance from it, on the column's side.
    unit: float  # The caller's units in one unit of the kernels' residuals.
    extent: float  # The radius of the data in those units.
    resolution: float  # The least noise that the caller's floats can show, likewise.


PlainFrame: TypeAlias = tuple[Vector, Vector, Vector, Vector, float, float, float]


class Solver(NamedTuple):
    kernel: Kernel[Any, Any]
    sample_size: int
    solutions: int = 1  # The most that one sample gives.
    batch: int = WIDTH  # The samples that one call takes.
    reliability: float = 1.0  # The share of clean samples that give the model: a descent can end elsewhere.


class Kernels(NamedTuple):
    """`core/interfaces.py` has each one's prototype."""

    solver: Solver
    squared_residuals: Kernel[Any, Any]
    jacobian: Kernel[Any, Any]
    retract: Kernel[Any, Any]
    size: int  # The length of a model's vector.
    dim: int  # The components of a residual.
    dof: int
    written: tuple[int, int] | None = None  # The components and directions that `jacobian` writes, if they are more.
    free: tuple[int, ...] | None = None  # Which of those directions move. By default, the first `dof`.
    high_leverage: bool = False  # Whether a few rows can decide the model, as those off a dominant plane do.
    refit: Kernel[Any, Any] | None = None
    block: int = BLOCK
    spreads: tuple[float, ...] = ()  # Of Gaussian priors about zero, on the vector's last entries and last directions.


class AffineDegeneracy(NamedTuple):
    """Inliers that span no more than `rank` dimensions on one side leave `freedom` degrees undetermined."""

    side: int
    rank: int
    freedom: int
    noise_share: float = 1.0  # A transform's residual holds the noise of both sides, so the quieter has half at most.


class Submodel(NamedTuple):
    """For epipolar geometry: the homography that explains matches with no parallax."""

    reason: str
    decode: Callable[[Array, Frame], Any]
    with_epipole: Callable[[Array, Vector], list[Vector]]  # From the homography and a fundamental matrix's vector.
    calibrated: bool = False  # If so, only a rotation is degenerate, and a plane has two poses.


class Limit(NamedTuple):
    """A simpler shape that a model tends to. Rows that fit it about as well do not determine the model."""

    spec: "ModelSpec"
    start: Callable[[Vector, Array], Vector]  # Its vector, roughly, from the model's and the inliers' columns.
    slack: float = 0.0  # The variances that it may add to each row, if the model can fold around its noise.


class Nonlinear(NamedTuple):
    """A regression on a function that is solved numerically, and may have several optima."""

    start: Vector
    predict: Callable[[Vector, Matrix], Vector]  # For each row of a table.
    # Weighted least squares from a vector, roughly or to the end; and why the rows do not determine it, if so.
    converge: Callable[[Vector, Matrix, Vector, bool], tuple[Vector, str | None]]


class Facts(NamedTuple):
    """Those of a `ModelSpec` that stages need, in a form that they can take. What is None there is 0 or empty here."""

    sides: IndexMatrix
    residual_side: int
    offsets: int
    unit: float
    extent: float
    paired: bool
    swapped: Indices  # 1 for each column that an unrelated row takes from another.
    coherent: Indices
    place: tuple[int, int]
    flats: IndexMatrix  # The side and the rank of each affine degeneracy.
    area_factor: float
    slack: float
    oriented: bool
    spatially_local: bool
    keeps_lengths: bool
    span: int
    is_map: bool
    angular: int


@cache
def _as_table(rows: tuple[tuple[Any, ...], ...], width: int) -> IndexMatrix:
    return np.array([row[:width] for row in rows], np.int64).reshape(-1, width)


@shared_stage
def with_slack(geometry: Geometry, slack: float) -> Geometry:
    constants = geometry.constants.copy()
    constants[SLACK] = slack
    return Geometry(*(geometry[:CONSTANTS_FIELD] + (constants,) + geometry[AFTER_CONSTANTS:]))  # type: ignore[arg-type]


def one(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


class ModelSpec(NamedTuple):
    noun: str
    kernels: Kernels
    encode: Callable[[Any, Frame], Vector]
    decode: Callable[[Vector, Frame], Any]

    # The table.
    columns: int
    sides: tuple[Side, ...]
    residual_side: int = -1  # The side in whose units residuals are.
    offsets: int | None = None  # From this column on, the table holds lengths in the units of the last side.
    unit: float | None = None  # These two replace what that side would give.
    extent: float | None = None
    constants: Vector | Callable[[Frame], Vector] = NO_VALUES
    oriented: bool = False  # Whether the kernels test a row's orientation, which reports omit.
    slack: float = 0.0  # How far that lets a row lie on the wrong side, in radii.
    second: Indices | None = None  # For matches: 1 for each column that belongs to the second side.
    response: Indices | None = None  # Likewise for the columns that a function predicts from the others.
    coherent: Indices | None = None  # For matches that move with their neighbours: the columns that show it.
    place: tuple[int, int] | None = None  # The columns along which noise may vary. By default, the first side's.

    # The search.
    iterations: int = 10_000
    widths: tuple[float, float] = (MIN_WIDTH, MIN_WIDTH)  # The score's first and least half-width, in radii.
    spatially_local: bool = False  # Whether the structure may be a small part of the space.
    linear: bool = False  # Whether least squares needs no start.
    nonlinear: Nonlinear | None = None
    variants: Callable[[Vector], list[Vector]] = lambda vector: [vector]  # What one of the caller's models may mean.
    keeps_lengths: bool = False  # For matches of 3D points: whether distances are the same on both sides.
    with_normals: Solver | None = None  # For a surface: the solver for points whose normals follow them in the table.
    axis: int | None = None  # Where the vector holds a direction, and a radius, that can be constrained.
    radius: int | None = None
    validity: Callable[[Any], bool] | None = None  # A test in Python that every model must pass.

    # The verdict.
    tested_for_significance: bool = True
    area_factor: float = 1.0  # How many times more of the data's space it can sweep than a flat model can.
    replicated: bool = False  # Whether a repeated row is more evidence in the final fit.
    affine_degeneracies: Sequence[AffineDegeneracy] = ()
    limits: Sequence[Limit] = ()
    undetermined: Callable[[Array], str | None] | None = None  # Why these columns cannot determine it, if so.
    # What is too loosely fixed, if anything, and whether the model is of use all the same. It takes the vector, the
    # covariance of its free directions, and its inliers.
    unfixed: Callable[[Vector, Array, Array], tuple[str, bool] | None] | None = None
    submodel: Submodel | None = None
    uncalibrated: bool = False  # Whether it is a relative pose between cameras of which nothing is known.
    angular: int = 0  # For a pose, which can have near-ties: the leading entries of its vector that are directions.
    foreground: Kernel[Any, Any] | None = None

    # The result.
    names: tuple[str, ...] = ()  # Of a regression's features and response, if the caller's arrays have any.
    difference: Callable[[Any, Any], Array] | None = None  # Between nearby models, in the covariance's parameters.
    distances: Callable[[Vector, Frame, Array], Vector] | None = None  # On raw rows, if the kernels' will not do.

    @property
    def place_columns(self) -> tuple[int, int]:
        return self.place or self.sides[0][:2]

    @property
    def is_surface(self) -> bool:
        """Whether it is a surface among 3D points, whose normals, if any, follow them in the table."""
        return self.spatially_local and self.kernels.dim == 1 and self.sides[0].stop == 3

    @property
    def is_map(self) -> bool:
        """Whether it takes one image to another, and is free to bend between two motions as no pose is."""
        return self.coherent is not None and self.submodel is None and not self.angular

    @property
    def span(self) -> int:
        """Along how many axes of its places it can bend towards a second part. An epipolar geometry shows no step."""
        columns = self.place_columns[1] - self.place_columns[0]
        if max(columns, self.kernels.dof) > MAX_BENT or self.submodel:
            return 0
        if self.linear or self.nonlinear or self.coherent is not None or self.keeps_lengths:
            return columns
        across = self.kernels.dim if self.area_factor == 1 else columns - 2
        return max(columns - across, 0) if self.spatially_local else 0

    @property
    def facts(self) -> Facts:
        swapped, coherent = self.second if self.response is None else self.response, self.coherent
        return Facts(
            _as_table(self.sides, 3),
            self.residual_side % len(self.sides),
            self.offsets or 0,
            float(self.unit or 0),
            float(self.extent or 0),
            self.second is not None,
            NO_ROWS if swapped is None else swapped,
            NO_ROWS if coherent is None else coherent,
            self.place_columns,
            _as_table(tuple(self.affine_degeneracies), 2),
            self.area_factor,
            self.slack,
            self.oriented,
            self.spatially_local,
            self.keeps_lengths,
            self.span,
            self.is_map,
            self.angular,
        )

    def on_normals(self) -> "ModelSpec":
        return self._replace(kernels=self.kernels._replace(solver=self.with_normals or self.kernels.solver), columns=6)

    def geometry(self, frame: Frame) -> Geometry:
        before, after = _around_constants(self.kernels)
        constants = self.constants(frame) if callable(self.constants) else self.constants
        geometry = Geometry(*before, constants, *after)  # type: ignore[call-arg]
        return with_slack(geometry, self.slack * frame.extent) if self.slack else geometry

    def reporting_geometry(self, frame: Frame) -> Geometry:
        """For the documented distance, which has no test of orientation."""
        geometry = self.geometry(frame)
        return with_slack(geometry, np.inf) if self.oriented else geometry


@cache
def _around_constants(kernels: Kernels) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The fields of a `Geometry` that no frame changes."""
    solver = kernels.solver
    addresses = (
        address_of(solver.kernel, interfaces.solve),
        address_of(kernels.squared_residuals, interfaces.squared_residuals),
        address_of(kernels.jacobian, interfaces.jacobian),
        address_of(kernels.retract, interfaces.retract),
        0,
        address_of(kernels.refit, interfaces.refit) if kernels.refit else 0,
    )
    written = kernels.written or (kernels.dim, kernels.dof)
    sizes = solver.sample_size, solver.solutions, kernels.size, kernels.dim, kernels.dof, *written
    free = np.array(range(kernels.dof) if kernels.free is None else kernels.free, np.int64)
    return (*addresses, *sizes, free), (NO_VALUES, kernels.high_leverage, kernels.block, np.array(kernels.spreads))
