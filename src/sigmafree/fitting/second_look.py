"""Ways in which the first answer can hide the model that the caller is after, and a second look for each."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sigmafree.engine.interfaces import Scoring
from sigmafree.fitting.run import Run
from sigmafree.jit.arrays import Vector
from sigmafree.scores import ScaleFree, Score
from sigmafree.verdict.flats import flat_inliers
from sigmafree.verdict.scramble import beats_chance

DRAWS = 300  # The model sought has many inliers.
# Noise levels, in radii of the data: exact; tighter than most sensors; the most that displaces another structure; and
# the most that is a structure at all.
EXACT, TIGHT, LOOSE, LOOSEST = 1e-6, 1e-3, 0.1, 0.2
FEW_SAMPLES, FEW_ROWS = 4, 60
WITHIN, ACROSS = 1.5, 6.0  # How far the looser inliers lie from the first answer, in their own sigmas.
COARSENESS = 0.2, 1.0
LATTICE_GAPS, NEXT_LAYER = 64, 0.1
LARGER = 1.3  # Times the first answer's inliers.


@dataclass(frozen=True)
class _Coarse(ScaleFree):
    """Blind to residuals under a few percent of the extent, so that support counts and tightness hardly does."""

    share: float = 1.0  # The half-width, in radii of the data.

    def scoring(self, unit: float, extent: float, dim: int, widths: tuple[float, float]) -> Scoring:
        fine = super().scoring(unit, extent, dim, widths)
        return fine._replace(settings=np.array((1.0, 0.0, 0.0, 1 / 20**2)), width=self.share * extent, least_width=0.0)


def _again(run: Run, draws: int, score: Score | None) -> Run | None:
    second = Run(run.problem, replace(run.options, score=score, initial=None), run.most, run)
    second.guesses = []
    if len(second.working.chosen) <= second.geometry.sample_size or draws <= 0:
        return None
    second.arrange()
    second.explore(draws)
    unround(second)
    run.spent += second.iterations - second.spent
    return second if second.vector is not None and beats_chance(second) and not flat_inliers(second) else None


def looser(run: Run, significant: bool) -> Run | None:
    """A larger, noisier structure that a small exact one outscored.

    The score rewards tightness. But rows are often exact for a dull reason: a lattice, a replicated x, a filled-in
    value, or the luck of a handful.
    """
    if run.options.score is not None or run.options.refine != "full" or run.vector is None:
        return None
    rows, noise = run.rows.length, run.sigma / run.extent
    if not (rows <= FEW_ROWS or (significant and noise < TIGHT and (run.problem.compact or noise < EXACT))):
        return None
    support = len(run.inliers()) if significant else 0
    lucky = support <= FEW_SAMPLES * run.geometry.sample_size
    if LARGER * support > rows or not (lucky or noise < TIGHT):
        return None
    for share in COARSENESS:
        # A default budget that the first search spent is topped up; the caller's own is not.
        second = _again(
            run, DRAWS if run.options.max_iterations is None else min(DRAWS, run.allowance), _Coarse(share=share)
        )
        if second and second.sigma < LOOSEST * run.extent and len(inliers := second.inliers()) >= LARGER * support:
            apart = math.sqrt(np.median(second.squares(run.answer)[inliers])) / second.sigma
            thin = second.sigma < LOOSE * run.extent
            # An exact layer gives way to the band around it, but a real thin surface in parallel clutter does not.
            if lucky or (thin and apart > ACROSS) or (noise < EXACT and (thin or apart < WITHIN)):
                return second
    return None


def _lattice_step(values: Vector, tolerance: float) -> float:
    """The greatest common divisor of the values' differences; about `tolerance` if they have none."""
    step = 0.0
    for gap in np.diff(np.unique(values))[:LATTICE_GAPS].tolist():
        while gap > tolerance:
            step, gap = gap, abs(math.remainder(step, gap))
    return step


def unround(run: Run) -> None:
    """If the answer fits one layer of a lattice exactly and the next is well filled, the rounding is its noise."""
    if run.vector is None or run.sigma > EXACT * run.extent:
        return
    first, stop, _ = run.problem.sides[run.problem.residual_side]
    scale = run.extent / run.problem.frame[3, first]
    steps = [
        _lattice_step(column[: run.rows.length], EXACT * run.extent / scale) for column in run.rows.values[first:stop]
    ]
    step, squares = scale * min(filter(None, steps), default=0.0), run.squares()
    exact = np.count_nonzero(squares <= run.cut**2)
    if np.count_nonzero(squares <= (1.001 * step) ** 2) - exact >= max(2, NEXT_LAYER * exact):
        run.adopt(run.answer, step)


def beside_the_flat(run: Run) -> Run | None:
    """A proper shape among the rows that a dense clump or wire, which any shape can pass through, leaves over."""
    problem = run.problem
    if not problem.compact or run.options.refine != "full":
        return None
    kept = problem.table[0].copy()
    problem.table[0, : problem.length][problem.residuals(run.answer) <= 2 * run.cut * run.unit] = math.nan
    try:
        return _again(run, run.allowance, run.options.score)
    finally:
        problem.table[0] = kept
