"""Gives each public call the list of options, in its signature and in its help."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from sigmafree.fitting.options import Keywords, Options

Call = TypeVar("Call", bound=Callable[..., Any])

OPTIONS = """Other Parameters
----------------
quality : (N,) array
    Higher for likelier inliers. Only the order counts.
noise : (N,) array
    In proportion to each row's noise, such as error bars. The common factor is still estimated.
score : sigmafree.scores.Score
    ScaleFree() by default; or Ransac, Msac, Gau or Magsac, each with a threshold; or a calibration.
threshold : float
    Your own tolerance, short for score=Msac(threshold). None is needed.
sampler : sigmafree.samplers.Sampler
    Guided() by default; or Uniform(), Prosac() or Learned().
prior : sigmafree.priors.Prior
    How the rows are weighed: Agreement() by default, or Equal().
seed : int, numpy.random.Generator or None
    The same seed gives the same result. None takes fresh entropy.
max_iterations : int
    The most samples for the search to draw: 10,000 for most models.
confidence : float
    Stop when a clean sample has been drawn with this probability.
time_limit : float
    Seconds for the search.
min_inliers : int
    With fewer inliers, the status is NO_MODEL.
features : (N, k) array
    More columns, for a learned sampler.
initial : model, matrix or tuple of fields
    A model to try first. With max_iterations=0 it is only refined.
direction, max_angle : array, float
    A normal or an axis must lie within max_angle degrees of direction.
radius : (float, float)
    The smallest and the largest radius.
accept : callable
    Says whether a model is admissible.
refine : "full", "once" or "none"
    "once" is one least-squares refit, and "none" keeps the best sample's model.
verdict : bool
    False returns the same best model as OK, whatever the evidence.
merge_repeats : bool
    False lets repeated rows and shared points each count.

"""
DEFAULTS = Options._field_defaults | dict.fromkeys(("score", "sampler", "prior", "threshold"))


def with_options(call: Call) -> Call:
    """For a call that ends in `**options`, and whose docstring ends in examples."""
    signature = inspect.signature(call)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=DEFAULTS[name])
        for name in Keywords.__annotations__
    ]
    plain = [parameter.replace(annotation=parameter.empty) for parameter in own]
    call.__signature__ = signature.replace(parameters=plain + options)  # type: ignore[attr-defined]
    call.__doc__ = inspect.cleandoc(call.__doc__ or "").replace("Examples\n", OPTIONS + "Examples\n")
    return call
