"""The noise of one validation problem."""

import math
from typing import Any

import numpy as np

from sigmafree.api import fit
from sigmafree.arguments import as_model, task_of
from sigmafree.checks import as_real, require_length
from sigmafree.data.working_set import Data
from sigmafree.fitting.search import initial_vectors
from sigmafree.fitting.task import gather
from sigmafree.result import Fit

ROUNDING = 1e4  # Residuals under this many of the floats' own steps are no measurement's noise.
MAX_EXCESS = 10.0  # A truth that leaves this many times the noise that a fit leaves is wrong, not coarse.
SURROUND, MIN_SURPRISE = 6.0, 8.0  # In cuts, and in nats: five rows with none around them are enough.


class Unusable(Exception):
    """The problem is well formed, but tells nothing of the noise."""


class WrongTruth(Unusable):
    """Its rows do not gather round the model that was given as true."""


def _as_mask(truth: Any) -> Any:
    """None unless the truth is one line of booleans, or of zeros and ones."""
    try:
        marks = as_real(truth, "the truth")
    except ValueError:
        return None
    return marks != 0 if marks.ndim == 1 and not isinstance(truth, tuple) and np.isin(marks, (0, 1)).all() else None


def _as_truth(model: Any, truth: Any) -> Any:
    try:
        truth = as_model(model, truth)
    except ValueError as cause:
        raise ValueError(f"the truth must be a mask of inliers, or a model: {cause}") from None
    if not isinstance(truth, model):
        raise ValueError(f"the truth must be a {model.__name__} or a mask of inliers, not a {type(truth).__name__}")
    return truth


def _sigma_of(found: Fit[Any]) -> float:
    if not found:
        raise Unusable(found.reason)
    return found.sigma


def _among_marked(model: Any, arrays: tuple[Any, ...], mask: Any, options: dict[str, Any]) -> float:
    first = as_real(arrays[0], "the first array").astype(float)
    require_length(mask, "the mask of true inliers", len(first), "the problem")
    first[~mask] = math.nan
    return _sigma_of(fit(model, first, *arrays[1:], **options | {"verdict": False}))


def _stands_out(held: Fit[Any], dim: int, extent: float) -> bool:
    """Whether more rows lie within the cut than an even spread round the model would put there (Chernoff's bound)."""
    inside, around = held.n_inliers, int(np.count_nonzero(held.residuals <= SURROUND * held.threshold))
    share, parts = SURROUND**-dim, (inside, around - inside)
    even = share * around, (1 - share) * around
    surprise = sum(part * math.log(part / usual) for part, usual in zip(parts, even, strict=True) if part)
    return SURROUND * held.threshold < extent and inside > even[0] and surprise > MIN_SURPRISE


def _under_model(model: Any, arrays: tuple[Any, ...], truth: Any, options: dict[str, Any], data: Data) -> float:
    alone, dim = options | {"initial": truth, "max_iterations": 0, "refine": "none"}, data.geometry.dim
    held = fit(model, *arrays, **alone | {"verdict": False})
    if not held:
        raise Unusable(held.reason)
    # The verdict alone would ask too much of a few inliers: it allows for a search, and a truth was not searched for.
    if _stands_out(held, dim, data.frame.extent * data.frame.unit) or fit(model, *arrays, **alone).model is not None:
        # The noise estimate's own weights. Nothing was fitted, so no degree of freedom is spent.
        near = held.probabilities > 0
        typical = (held.residuals * held.sigma / held.noise)[near]
        sigma = math.sqrt(np.average(typical**2, weights=held.probabilities[near]) / dim)
        own = fit(model, *arrays, **options)
        if not own or sigma <= MAX_EXCESS * own.sigma:
            return sigma
    raise WrongTruth("Its truth does not fit its rows: check the truth's direction and units.")


def noise_of(model: Any, arrays: tuple[Any, ...], truth: Any, options: dict[str, Any]) -> float:
    """Sigma, per axis. `truth` is a model, a mask of the true inliers, or None."""
    task = task_of("calibrate", model, arrays, options)
    data = gather(task)
    truth = truth.model if isinstance(truth, Fit) else truth
    if truth is None:
        sigma = _sigma_of(fit(model, *arrays, **options))
    elif (mask := _as_mask(truth)) is not None:
        sigma = _among_marked(model, arrays, mask, options)
    else:
        truth = _as_truth(model, truth)
        try:
            initial_vectors(task._replace(options=task.options._replace(initial=truth)), data)
        except ValueError:
            raise ValueError(f"the truth must be a finite {data.spec.noun} for these rows, not {truth!r}") from None
        sigma = _under_model(model, arrays, truth, options, data)
    if not sigma > ROUNDING * data.frame.resolution * data.frame.unit:
        raise Unusable("Its inliers fit exactly, so it has no noise to learn.")
    return sigma
