"""What the engine asks of a model, a score and a sampler.

Rows are stored one coordinate to a line, padded with NaN to whole packs of eight. `start` and `stop` count packs.
`squares` are squared residuals. A model is a flat vector.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from sigmafree.jit.arrays import IndexMatrix, Indices, Mask, Matrix, RandomState, Tensor, Vector
from sigmafree.jit.compile import helper, shared
from sigmafree.jit.pointers import slot

# Packs linearised at a time. A Jacobian then fits the first-level cache, and an odd number keeps its lines apart there.
BLOCK = 17
# Real matches share errors, such as a lens's, so that no number of them is worth more than this many. Set by AUC.
INDEPENDENT_ROWS = 250.0


class Rows(NamedTuple):
    values: Matrix
    weights: Vector  # How much each row counts in selection, from 0 to 1.
    precisions: Vector  # The variance of a typical row's noise, over each row's own.
    length: int


PlainRows: TypeAlias = tuple[Matrix, Vector, Vector, int]


class Geometry(NamedTuple):
    """A kind of model. The first six fields are addresses; 0 leaves an optional kernel out."""

    solve: int
    squared_residuals: int
    jacobian: int
    retract: int
    admits: int
    refit: int
    sample_size: int
    solutions: int  # The most that one sample gives.
    size: int  # The length of a model's vector.
    dim: int  # Components of a residual.
    dof: int
    components: int  # What `jacobian` writes: the engine uses the first `dim` ...
    directions: int  # ... and of its directions, those in `free`.
    free: Indices
    constants: Vector
    limits: Vector
    high_leverage: bool = False  # Whether a few rows can decide the model, as those off a dominant plane do.
    block: int = BLOCK
    spreads: Vector = np.empty(0)  # Of Gaussian priors about zero, on the vector's last entries and last directions.


@shared
def prior_variance(spread: float, weight: float) -> float:
    """What weighs a prior against rows of so much `weight`, whose squared weighted residuals sum to `spread`."""
    return spread * (1.0 / weight + 1.0 / INDEPENDENT_ROWS) if weight > 0.0 else 0.0


class Scoring(NamedTuple):
    evaluate: int
    settings: Vector
    width: float  # The threshold, or the half-width to start from.
    least_width: float  # How far an adaptive half-width may fall; 0 if the width is fixed.
    reach: float  # No row beyond this many widths adds to the score.
    extent: float  # The radius of the data, in the residuals' units.


class Drawing(NamedTuple):
    draw: int
    chance: int
    table: Indices
    settings: Vector


class Evaluation(NamedTuple):
    value: float  # Higher is better.
    cut: float  # Rows within it are the model's support.
    scale: float  # The noise that the score sees.


@slot
def solve(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Write the models of up to eight samples, and return how many there are. `work` has m by m + 1 packs."""
    raise NotImplementedError


@slot
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """Write the squared residuals of some packs, at their own positions."""


@slot
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    """Write `out[0, component]`, the residuals, and `out[1 + direction, component]`, their derivatives, from 0."""


@slot
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    """Move a model along its directions."""


@slot
def admits(model: Vector, limits: Vector) -> bool:
    """Whether a model meets the caller's constraints."""
    raise NotImplementedError


@slot
def refit(model: Vector, constants: Vector, rows: Matrix, weights: Vector, moved: Vector) -> bool:
    """A weighted least-squares fit, for models that bring their own."""
    raise NotImplementedError


@slot
def foreground(model: Vector, rows: Matrix, inliers: Mask) -> Indices:
    """The rows that fix what the others leave loose."""
    raise NotImplementedError


@slot
def evaluate(
    squares: Vector, weights: Vector, dim: int, dof: int, width: float, settings: Vector, work: Matrix
) -> Evaluation:
    """Score a model by its squared residuals. `work` has two lines as long as `squares`."""
    raise NotImplementedError


@helper
def score_of(
    geometry: Geometry, rows: Rows, scoring: Scoring, width: float, squares: Vector, work: Matrix
) -> Evaluation:
    return evaluate(scoring.evaluate, squares, rows.weights, geometry.dim, geometry.dof, width, scoring.settings, work)


@slot
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    """Fill `samples` with sets of distinct rows. `drawn` samples came before."""


@slot
def chance(table: Indices, settings: Vector, squares: Vector, cut: float, sample_size: int) -> float:
    """The probability that one draw is clean, for a model as good as the one with these residuals."""
    raise NotImplementedError
