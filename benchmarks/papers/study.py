"""What the experiments on fixed pools share: their problems, their split and their seven scores."""

import argparse
import hashlib
from functools import cache, cached_property
from pathlib import Path

import numpy as np

import sigmafree as sf
from benchmarks import problems
from benchmarks.papers import pools
from sigmafree.calibration.noise import Unusable, noise_of
from sigmafree.calibration.priors import PRIORS
from sigmafree.io.atomic import replacing

TITLES = {"homography": "H, transfer error (px)", "fundamental": "F, rotation error (°)"}
TITLES["relative_pose"] = "E, rotation error (°)"
LEARNT = {"IG-Robust": "robust", "IG-MLE": "mle"}
SCORES = (*pools.THRESHOLD_SCORES, "Jeffreys", *LEARNT)
TRUE_WITHIN = {"homography": 3.0, "fundamental": 2.0, "relative_pose": 2.0}  # Pixels.


def parser_for(description, plot):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="see benchmarks/problems.py; else generate")
    parser.add_argument("--count", type=int, default=200, help="how many problems to make (default %(default)s)")
    parser.add_argument("--plot", type=Path, default=Path(plot), help="the picture to save (default %(default)s)")
    return parser


def pool_parser(description, plot):
    parser = parser_for(description, plot)
    parser.add_argument("--tasks", nargs="+", choices=list(pools.MODELS), default=list(pools.MODELS))
    parser.add_argument("--least-share", type=float, default=0.0, help="keep problems with this share of true matches")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keep pools; empty it when a solver changes")
    return parser


def truth_of(task, problem):
    if task == "homography":
        return sf.Homography(problem["H"])
    pose = sf.RelativePose(problem["R"], np.ravel(problem["t"]))
    if task == "relative_pose":
        return pose
    return sf.Fundamental(np.linalg.inv(problem["K2"]).T @ pose.essential @ np.linalg.inv(problem["K1"]))


def true_residuals(task, problem):
    return truth_of(task, problem).residuals(*pools.arrays_of(task, problem))


def with_rows(problem, rows):
    return {name: value[rows] if name in problems.PER_MATCH else value for name, value in problem.items()}


def distinct(problem):
    """A repeated match is a second exact row for every sample that holds it, and Jeffreys' score has no bound then."""
    return with_rows(problem, np.sort(np.unique(np.c_[problem["x1"], problem["x2"]], axis=0, return_index=True)[1]))


def cached_pool(task, problem, folder):
    if folder is None:
        return pools.reduce_pool(task, problem)
    path = folder / f"{task}-{hashlib.sha256(np.c_[problem['x1'], problem['x2']].tobytes()).hexdigest()[:20]}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            np.savez(stream, **pools.reduce_pool(task, problem)._asdict())
    with np.load(path) as file:
        return pools.Pool(**file)


def best_setting(curve):
    """The index of the least error; the middle one, if several tie."""
    ties = np.flatnonzero(curve == curve.min())
    return ties[len(ties) // 2]


def settings_of(score):
    return pools.THRESHOLDS if score in pools.THRESHOLD_SCORES else pools.HALF_WIDTHS


class Study:
    """Problems alternate between the validation set, which tunes every score, and the test set."""

    def __init__(self, task, chosen, reduced, sampler=None):
        if len(chosen) < 4:
            raise SystemExit(f"an experiment needs 4 {task} problems or more, and there are {len(chosen)}")
        self.task, self.problems, self.pools, self.sampler = task, chosen, reduced, sampler
        self.validation, self.test = np.arange(0, len(chosen), 2), np.arange(1, len(chosen), 2)
        self.errors_with = cache(lambda prior: np.array([pool.by_half_width(prior) for pool in reduced], np.float32))

    @classmethod
    def load(cls, task, given):
        chosen = [distinct(problem) for problem in problems.load(given.data, task, given.count)]
        chosen = [p for p in chosen if np.mean(true_residuals(task, p) < TRUE_WITHIN[task]) >= given.least_share]
        return cls(task, chosen, [cached_pool(task, problem, given.cache) for problem in chosen])

    @cached_property
    def sigmas(self):
        """By index, the noise under the true model of each validation problem that shows it."""
        found = {}
        for i in self.validation:
            arrays, truth = pools.arrays_of(self.task, self.problems[i]), truth_of(self.task, self.problems[i])
            try:
                found[i] = noise_of(pools.MODELS[self.task], arrays, truth, {})
            except Unusable:
                continue
        return found

    def prior(self, score, chosen=None):
        if score not in LEARNT:
            return 0.0, 0.0
        return PRIORS[LEARNT[score]]([self.sigmas[i] ** 2 for i in (self.sigmas if chosen is None else chosen)])

    def errors(self, score, prior=None):
        """For each problem, and each of the score's settings."""
        if score in pools.THRESHOLD_SCORES:
            return np.array([pool.by_threshold[pools.THRESHOLD_SCORES.index(score)] for pool in self.pools])
        return self.errors_with(prior or self.prior(score))

    def best(self, score):
        return best_setting(np.median(self.errors(score)[self.validation], axis=0))

    def around_best(self, score):
        """The indices of the settings from 0.1 to 10 times the best."""
        best = self.best(score)
        return np.arange(max(best - pools.DECADE, 0), min(best + pools.DECADE + 1, len(pools.THRESHOLDS)))

    def tuned_errors(self, score):
        return self.errors(score)[self.test, self.best(score)]

    @cached_property
    def default_errors(self):
        """Of the library's own fit on the same pools, with its default score and so with no setting."""
        model, errors = pools.MODELS[self.task], []
        for problem in (self.problems[i] for i in self.test):
            fit = sf.fit(model, *pools.arrays_of(self.task, problem), **pools.options(self.sampler))
            errors.append(pools.error_of(self.task, fit.model, problem))
        return np.array(errors)
