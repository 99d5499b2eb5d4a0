"""Which kind of problem a user's class makes."""

from typing import Any

from sigmafree.custom.compiled import CompiledProblem
from sigmafree.custom.interpreted import InterpretedProblem
from sigmafree.models.problem import Problem

REQUIRED = "sample_size", "from_sample", "residuals"
COMPILED = "solve_kernel", "residual_kernel", "from_parameters"


def custom_problem(kind: Any, *arrays: Any) -> Problem:
    if not isinstance(kind, type):
        raise ValueError(f"model must be a class, such as sigmafree.Plane or your own, not {kind!r}")
    if any(base.__module__.startswith("skimage.") for base in kind.__mro__) and not hasattr(kind, "from_sample"):
        from sigmafree.compat.skimage import adapt

        kind = adapt(kind, *arrays)
    compiled = hasattr(kind, "solve_kernel") or hasattr(kind, "residual_kernel")
    if missing := [name for name in REQUIRED + COMPILED * compiled if not hasattr(kind, name)]:
        raise ValueError(f"model {kind.__name__} lacks {', '.join(missing)}")
    if compiled and (problem := CompiledProblem(kind, arrays)).example is not None:
        return problem
    return InterpretedProblem(kind, arrays)
