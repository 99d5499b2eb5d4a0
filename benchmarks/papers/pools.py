"""One pool of hypotheses for a problem, and the error of what each score picks from it at any hyperparameter.

The pool is the one that a fit with `options` draws. Scoring it anew for each of 501 settings would take hours, so it is
reduced first; tests/test_papers.py checks each reduction against the library's own scores and fits.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import isotonic_regression
from scipy.special import gammaln

import sigmafree as sf
from benchmarks import problems
from sigmafree.arguments import task_of
from sigmafree.core.interfaces import draw, solve, squared_residuals
from sigmafree.fitting.task import gather, weigh
from sigmafree.jit.lanes import WIDTH
from sigmafree.scores import Gau, Magsac, Msac

MODELS = {"homography": sf.Homography, "fundamental": sf.Fundamental, "relative_pose": sf.RelativePose}
SAMPLES, DECADE = 1000, 100  # Samples to a pool, and settings to a factor of ten.
THRESHOLDS = 10 ** (np.arange(-2 * DECADE, 3 * DECADE + 1) / DECADE)
HALF_WIDTHS = 10 * THRESHOLDS
# Squared residuals at which the smooth scores are tabulated. GaU still gains beyond its threshold.
NODES = np.r_[0, 10 ** (np.arange(-3 * DECADE, 4 * DECADE + 1) / DECADE)] ** 2
THRESHOLD_SCORES = "RANSAC", "MSAC", "GaU", "MAGSAC++"


def options(sampler=None):
    """Every hypothesis scored in full, every row with the same weight, and no refinement."""
    plain = {"refine": "none", "verdict": False, "merge_repeats": False, "confidence": 1, "max_iterations": SAMPLES}
    return plain | {"sampler": sampler or sf.samplers.Uniform(), "prior": sf.priors.Equal()}


def arrays_of(task, problem):
    return tuple(problem[name] for name in problems.INPUTS[task])


def error_of(task, model, problem):
    """The rotation error in degrees. A homography has no true pose here, so its error is the transfer's, in pixels."""
    if model is None:
        error = np.inf
    elif task == "homography":
        error = problems.error(task, model.matrix, problem)
    elif task == "fundamental":
        error = sf.metrics.fundamental_pose_errors(model.matrix, *(problem[key] for key in ("K1", "K2", "R", "t")))[0]
    else:
        error = sf.metrics.rotation_error(model.R, problem["R"])
    return np.fmin(error, 1e6)  # Finite, so that errors can be averaged and subtracted.


@njit
def _draw(geometry, rows, drawing, random):
    m = geometry.sample_size
    samples, work = np.empty((WIDTH, m), np.int64), np.empty((m, (m + 1) * WIDTH))
    models, count = np.empty((SAMPLES * geometry.solutions, geometry.size)), 0
    for drawn in range(0, SAMPLES, WIDTH):
        draw(drawing.draw, drawing.table, drawing.settings, rows.length, drawn, random, samples)
        count += solve(geometry.solve, rows.values, samples, geometry.constants, work, models[count:])
    squares = np.empty((count, rows.values.shape[1]))
    for i in range(count):
        squared_residuals(
            geometry.squared_residuals,
            models[i],
            geometry.constants,
            rows.values,
            0,
            squares.shape[1] // WIDTH,
            squares[i],
        )
    return models[:count], squares[:, : rows.length]


def draw_pool(task, problem, sampler=None):
    """The model at an index, and each model's sorted squared residuals in pixels."""
    job = task_of("fit", MODELS[task], arrays_of(task, problem), options(sampler))
    data = weigh(job, gather(job))
    vectors, squares = _draw(data.geometry, data.rows, job.options.sampler.draws(data, None).drawing, job.random)
    return lambda index: data.spec.decode(vectors[index], data.frame), np.sort(
        np.fmin(squares, 1e100) * data.frame.unit**2
    )


@njit
def _share_out(squares, nodes):
    """How many residuals lie under each node; and each residual split between its two nodes, for interpolation."""
    counts, masses = np.zeros((2, len(squares), len(nodes)), np.float32)
    for model in range(len(squares)):
        i = 0
        for node in range(1, len(nodes)):
            while i < squares.shape[1] and squares[model, i] < nodes[node]:
                share = (squares[model, i] - nodes[node - 1]) / (nodes[node] - nodes[node - 1])
                masses[model, node - 1] += 1 - share
                masses[model, node] += share
                i += 1
            counts[model, node] = i
    return counts, masses


@cache
def _gains(kind):
    """What the library's score gives for a residual at each node, at each threshold. Only their ratio matters."""
    ratios, places = np.unique(np.round(np.sqrt(NODES)[:, None] / THRESHOLDS, 10), return_inverse=True)
    score = kind(1.0)
    return (np.array([score([ratio]) for ratio in ratios]) - score([np.inf]))[places].astype(np.float32)


def threshold_winners(squares):
    """For each of THRESHOLD_SCORES and THRESHOLDS, the index of the best model."""
    counts, masses = _share_out(squares, NODES)
    values = [counts[:, 1 + DECADE : -DECADE], *(masses @ _gains(kind) for kind in (Msac, Gau, Magsac))]
    return np.array([each.argmax(0) for each in values])


class Pool(NamedTuple):
    """Of all models, the scale-free score can want only the one whose k smallest squares sum to the least."""

    by_threshold: np.ndarray  # The error for each of THRESHOLD_SCORES and THRESHOLDS.
    least_sums: np.ndarray  # For each k from 1 ...
    by_size: np.ndarray  # ... and the error of that model.
    dim: int
    dof: int

    def by_half_width(self, prior):
        """The error for each of HALF_WIDTHS."""
        first = self.dof // self.dim
        freedom = np.arange(first + 1, len(self.least_sums) + 1) * self.dim - self.dof
        shape, rate = freedom / 2 + prior[0], self.least_sums[first:] / 2 + prior[1]
        scores = gammaln(shape) - shape * np.log(np.maximum(rate, 1e-300)) - freedom / 2 * np.log(2 * np.pi)
        # Each inlier saves d ln 2a, so the best k is where the scores' concave hull falls more steeply than that.
        falls = isotonic_regression(-np.diff(scores)).x
        return self.by_size[first + np.searchsorted(falls, self.dim * np.log(2 * HALF_WIDTHS))]


def reduce_pool(task, problem, sampler=None):
    model_at, squares = draw_pool(task, problem, sampler)
    geometry = MODELS[task].problem(*arrays_of(task, problem)).spec.kernels
    if not len(squares):
        model_at, squares = lambda _: None, np.ones((1, squares.shape[1]))
    errors_at = np.vectorize(cache(lambda index: error_of(task, model_at(index), problem)), [float])
    sums = squares.cumsum(1)
    return Pool(
        errors_at(threshold_winners(squares)), sums.min(0), errors_at(sums.argmin(0)), geometry.dim, geometry.dof
    )
