"""The keywords that every call takes."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import require_count, require_positive
from sigmafree.jit.arrays import RandomState
from sigmafree.samplers import Guided, Sampler, Uniform
from sigmafree.scores import Msac, Ransac, ScaleFree, Score

DEFAULT_SCORE, DEFAULT_SAMPLER = ScaleFree(), Guided()


@dataclass(slots=True)
class Options:
    """See docs/reference.md for each."""

    quality: ArrayLike | None = None
    score: Score | None = None
    threshold: float | None = None
    sampler: Sampler | None = None
    seed: int | np.random.Generator | None = 0
    max_iterations: int | None = None
    confidence: float = 0.9999
    time_limit: float | None = None
    min_inliers: int | None = None
    features: ArrayLike | None = None
    initial: Any = None
    direction: ArrayLike | None = None
    max_angle: float | None = None
    radius: tuple[float, float] | None = None
    accept: Callable[[Any], bool] | None = None
    refine: Literal["full", "once", "none"] = "full"
    verdict: bool = True
    merge_repeats: bool = True

    def __post_init__(self) -> None:
        if self.score is not None and self.threshold is not None:
            raise ValueError("give score or threshold, not both: threshold is short for score=Msac(threshold)")
        if self.score is not None and not isinstance(self.score, Score):
            raise ValueError(f"score must be an instance from sigmafree.scores, not {self.score!r}")
        if self.sampler is not None and not isinstance(self.sampler, Sampler):
            raise ValueError(f"sampler must be an instance from sigmafree.samplers, not {self.sampler!r}")
        if self.threshold is not None:
            self.score, self.threshold = Msac(self.threshold), None
        if self.max_iterations is not None:
            require_count(self.max_iterations, "max_iterations")
        if self.min_inliers is not None:
            require_count(self.min_inliers, "min_inliers")
        if self.time_limit is not None:
            require_positive(self.time_limit, "time_limit")
        if not (isinstance(self.confidence, float | Real) and 0 < self.confidence <= 1):
            raise ValueError(f"confidence must be above 0 and at most 1, not {self.confidence!r}")
        if not (self.seed is None or isinstance(self.seed, int | Integral | np.random.Generator)):
            raise ValueError(f"seed must be an integer, a NumPy Generator or None, not {self.seed!r}")
        if self.refine not in ("full", "once", "none"):
            raise ValueError(f"refine must be 'full', 'once' or 'none', not {self.refine!r}")
        if self.accept is not None and not callable(self.accept):
            raise ValueError(f"accept must be a function of a model, not {self.accept!r}")

    def random_state(self) -> RandomState:
        if self.seed is None or isinstance(self.seed, np.random.Generator):
            return np.random.default_rng(self.seed).integers(2**64, size=1, dtype=np.uint64)
        return np.array([int(self.seed) % 2**64], np.uint64)


OPTION_NAMES = frozenset(field.name for field in fields(Options))


def ransac_1981(threshold: float, min_inliers: int) -> dict[str, Any]:
    """The options for RANSAC as first published: uniform samples, counting, a least support and one refit.

    Use it as `fit_line(points, **ransac_1981(0.8, 5))`.
    """
    return {
        "score": Ransac(threshold),
        "sampler": Uniform(),
        "min_inliers": min_inliers,
        "refine": "once",
        "verdict": False,
        "merge_repeats": False,
    }
