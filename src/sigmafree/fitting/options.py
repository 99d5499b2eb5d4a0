"""The keywords that every call takes."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from sigmafree.checks import as_count, as_number, as_positive
from sigmafree.jit.arrays import RandomState
from sigmafree.priors import Agreement, Equal, Prior
from sigmafree.samplers import Guided, Sampler, Uniform
from sigmafree.scores import Msac, Ransac, ScaleFree, Score

DEFAULT_SCORE, DEFAULT_SAMPLER, DEFAULT_PRIOR = ScaleFree(), Guided(), Agreement()


class Keywords(TypedDict, total=False):
    """The options as an editor sees them."""

    quality: ArrayLike | None
    noise: ArrayLike | None
    score: Score | None
    threshold: float | None
    sampler: Sampler | None
    prior: Prior | None
    seed: int | np.random.Generator | None
    max_iterations: int | None
    confidence: float
    time_limit: float | None
    min_inliers: int | None
    features: ArrayLike | None
    initial: Any
    direction: ArrayLike | None
    max_angle: float | None
    radius: tuple[float, float] | None
    accept: Callable[[Any], bool] | None
    refine: Literal["full", "once", "none"]
    verdict: bool
    merge_repeats: bool


class Options(NamedTuple):
    """The options as the stages see them: checked, and with their defaults filled in."""

    quality: ArrayLike | None = None
    noise: ArrayLike | None = None
    score: Score = DEFAULT_SCORE
    sampler: Sampler = DEFAULT_SAMPLER
    prior: Prior = DEFAULT_PRIOR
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
    refine: str = "full"
    verdict: bool = True
    merge_repeats: bool = True

    def random_state(self) -> RandomState:
        if self.seed is None or isinstance(self.seed, np.random.Generator):
            return np.random.default_rng(self.seed).integers(2**64, size=1, dtype=np.uint64)
        return np.array([int(self.seed) % 2**64], np.uint64)


DEFAULTS = Options()
OPTION_NAMES = frozenset(Keywords.__annotations__)
PER_ROW = "quality", "noise", "features"
NUMBERS: dict[str, Callable[[Any, str], Any]] = {
    "threshold": as_number,
    "max_iterations": as_count,
    "confidence": as_number,
    "time_limit": as_positive,
    "min_inliers": as_count,
    "max_angle": as_number,
}
KINDS = {"score": Score, "sampler": Sampler, "prior": Prior}


def checked(keywords: Mapping[str, Any]) -> Options:
    if not keywords:
        return DEFAULTS
    given = {
        name: value
        for name, value in keywords.items()
        if value is not None or name in ("seed", "confidence", "refine", "verdict", "merge_repeats")
    }
    for name, value in given.items():
        if name in NUMBERS:
            given[name] = NUMBERS[name](value, name)
        if name in KINDS and not isinstance(value, KINDS[name]):
            raise ValueError(f"{name} must be an instance from sigmafree.{name}s, not {value!r}")
    if "threshold" in given:
        if "score" in given:
            raise ValueError("give score or threshold, not both: threshold is short for score=Msac(threshold)")
        given["score"] = Msac(given.pop("threshold"))
    if "sampler" in given:
        given.setdefault("prior", given["sampler"].prior or DEFAULT_PRIOR)
    options = Options(**given)
    if not 0 < options.confidence <= 1:
        raise ValueError(f"confidence must be above 0 and at most 1, not {options.confidence!r}")
    if not (options.seed is None or isinstance(options.seed, int | Integral | np.random.Generator)):
        raise ValueError(f"seed must be an integer, a NumPy Generator or None, not {options.seed!r}")
    if options.refine not in ("full", "once", "none"):
        raise ValueError(f"refine must be 'full', 'once' or 'none', not {options.refine!r}")
    if options.accept is not None and not callable(options.accept):
        raise ValueError(f"accept must be a function of a model, not {options.accept!r}")
    return options


def ransac_1981(threshold: float, min_inliers: int) -> Keywords:
    """The options for RANSAC as first published: uniform samples, counting, a least support and one refit.

    Use it as `fit_line(points, **ransac_1981(0.8, 5))`.
    """
    return {
        "score": Ransac(threshold),
        "sampler": Uniform(),
        "prior": Equal(),
        "min_inliers": min_inliers,
        "refine": "once",
        "verdict": False,
        "merge_repeats": False,
    }
