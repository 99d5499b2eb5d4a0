"""The state of one fit, in the problem's normalised frame."""

import math
import time

import numpy as np

from sigmafree.checks import as_rows, require_length
from sigmafree.engine.driver import Search
from sigmafree.engine.interfaces import Rows
from sigmafree.engine.least_squares import Loss
from sigmafree.engine.polish import polish, refine
from sigmafree.engine.search import Budget
from sigmafree.fitting.constraints import constraints_of
from sigmafree.fitting.options import DEFAULT_SAMPLER, DEFAULT_SCORE, Options
from sigmafree.jit.arrays import Array, Indices, Vector
from sigmafree.models.problem import Problem, WorkingSet, measure_all
from sigmafree.rows.arrange import arrange
from sigmafree.rows.working_set import working_set
from sigmafree.scores.base import ThresholdScore

# The search sees a random subset of this many rows; only the last refinement and the report see more.
MOST_ROWS = 32_768
NARROW_DRAWS = 1000  # For shapes, before the half-width may grow.
SURE_SAMPLES = 5  # This many samples' worth of the likeliest rows count in full.
# The weight of the least likely row. Lying near an epipolar line proves little, so there the prior counts for more.
LEAST_WEIGHT, LEAST_SUPPLE_WEIGHT = 0.35, 0.1
NO_FRAME = np.empty((0, 0))


def _per_row(values: object, name: str, widths: tuple[int, ...] | None, length: int) -> Array | None:
    if values is None:
        return None
    array = as_rows(values, name, widths)
    require_length(array, name, length, "the data")
    return array


class Run:
    def __init__(self, problem: Problem, options: Options, most: int = MOST_ROWS, earlier: "Run | None" = None) -> None:
        """Work on at most `most` rows. An `earlier` run on fewer hands on its clock, its count and its model."""
        self.problem, self.options, self.most = problem, options, most
        if earlier is None:
            self.deadline = math.inf if options.time_limit is None else time.perf_counter() + options.time_limit
            self.random, self.spent, frame = options.random_state(), 0, NO_FRAME
            self.guesses: list[Vector] = []
        else:
            self.deadline, self.random = earlier.deadline, earlier.random
            self.spent, frame = earlier.iterations, problem.frame
            self.guesses = [] if earlier.vector is None else [earlier.vector]
        quality = _per_row(options.quality, "quality", (1,), problem.length)
        features = _per_row(options.features, "features", None, problem.length)
        paired = problem.second is not None
        chosen, counts, points, problem.frame = working_set.run(
            problem.table, problem.length, problem.sides, paired, bool(options.merge_repeats), most, frame, self.random
        )
        if quality is not None:
            quality = np.fmax(quality[:, 0].take(chosen), -math.inf, dtype=float)  # NaN ranks last.
        self.working = WorkingSet(chosen, counts, points, quality, None if features is None else features[chosen])
        self.constraints = constraints_of(problem, options)
        self.geometry = problem.geometry if self.constraints is None else self.constraints.applied(problem.geometry)
        self.unit, self.extent = problem.unit, problem.extent
        self.vector: Vector | None = None
        self.stopped_by: str | None = None

    def arrange(self) -> None:
        """Weigh and order the working set. It must hold a sample at least."""
        problem, working = self.problem, self.working
        self.sampler = sampler = (self.options.sampler or DEFAULT_SAMPLER).for_run(self)
        priors, sure = sampler.priors(problem, working), SURE_SAMPLES * self.geometry.sample_size
        least = LEAST_SUPPLE_WEIGHT if self.geometry.supple else LEAST_WEIGHT
        values, weights, counts, self.points, order, masses = arrange.run(
            problem.table, working.chosen, working.counts, working.points, priors, sure, least
        )
        self.rows = Rows(values, weights, len(order))
        # The priors choose the model. In the final fit, a row's own residual says more than they do.
        self.polish_weights = np.sqrt(np.sqrt(weights))
        self.counts = counts if problem.replicated else np.minimum(counts, 1.0)
        score = self.options.score or DEFAULT_SCORE
        self.scoring = score.scoring(self.unit, self.extent, self.geometry.dim, problem.widths)
        self.scoring = self.scoring._replace(extent=self.extent / problem.folds) if problem.folds > 1 else self.scoring
        self.threshold = self.scoring.width if isinstance(score, ThresholdScore) else math.inf
        drawing = sampler.drawing(problem, working, order, masses)
        self.search = Search(self.geometry, self.rows, self.scoring, drawing, self.random)

    @property
    def answer(self) -> Vector:
        assert self.vector is not None
        return self.vector

    @property
    def iterations(self) -> int:
        return self.spent + (0 if self.stopped_by is None else self.search.progress.iterations)

    @property
    def allowance(self) -> int:
        most = self.options.max_iterations
        return (self.problem.iterations if most is None else min(int(most), 2**62)) - self.spent

    def explore(self, iterations: int) -> None:
        options, problem, full = self.options, self.problem, self.options.refine == "full"
        guesses = self.guesses + ([] if options.initial is None else problem.guesses(options.initial))
        if full and iterations:
            guesses += problem.starts(self)
        budget = Budget(iterations, float(options.confidence), full, full, min(problem.least_iterations, iterations))
        if self.scoring.least_width == self.scoring.width and problem.compact:
            # A loose model that turns up first would widen the score until a thin surface could not win.
            self.search.rescore(self.scoring._replace(least_width=0.0))
            self.search.run(budget._replace(iterations=min(NARROW_DRAWS, iterations // 2)), guesses, self.deadline)
            guesses = self.search.rescore(self.scoring)
        self.stopped_by = self.search.run(budget, guesses, self.deadline)
        self._polish()

    def reconsider(self, guesses: list[Vector]) -> None:
        """Let more models compete with the best."""
        if guesses and self.options.refine == "full":
            before = self.search.progress.best
            self.search.run(Budget(0, 1.0, True, True), guesses)
            if self.search.progress.best != before:
                self._polish()

    def _polish(self) -> None:
        if (best := self.search.best) is not None:
            self.adopt(best)

    def adopt(self, vector: Vector, step: float = 0.0) -> None:
        """Refine `vector` as the options say, and make it the answer. The rows are rounded to `step`."""
        found, how = self.search.progress.best, self.options.refine
        self.loss = Loss(math.inf, min(found.cut, self.threshold))
        if how == "once":
            consensus = self.rows.weights * (self.squares(vector, padded=True) < self.loss.cut**2)
            refine.run(self.geometry, self.rows._replace(weights=consensus), vector, Loss(math.inf, math.inf), 20)
        rows = Rows(self.rows.values, self.polish_weights, self.rows.length)
        scales = max(found.scale, step), max(self.problem.resolution, step / math.sqrt(12)), self.extent, self.threshold
        self.sigma, self.odds, width, cut = polish.run(self.geometry, rows, self.counts, vector, *scales, how == "full")
        self.vector = vector
        self.cut = self.sigma * math.sqrt(max(-2 * math.log(self.odds), self.geometry.dim))
        if width:
            self.loss = Loss(width, cut)

    def allows(self, vector: Vector) -> bool:
        return self.constraints is None or self.constraints.accepts(vector)

    def squares(self, vector: Vector | None = None, padded: bool = False) -> Vector:
        """The working rows' squared residuals, under the answer by default."""
        model = self.answer if vector is None else vector
        squares = measure_all.run(self.geometry.measure, model, self.geometry.constants, self.rows.values)
        return squares if padded else squares[: self.rows.length]

    def inliers(self) -> Indices:
        return (self.squares() <= self.cut**2).nonzero()[0]
