"""Which kind of problem a user's class makes."""

from typing import Any

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.custom.compiled import compiled_problem
from sigmafree.custom.interpreted import Interpreter
from sigmafree.custom.probe import UserModel
from sigmafree.custom.skimage import adapt, as_ours

REQUIRED = "sample_size", "from_sample", "residuals"
COMPILED = "solve_kernel", "residual_kernel", "from_parameters"


def custom_problem(kind: Any, *arrays: Any) -> Problem:
    if not isinstance(kind, type):
        raise ValueError(f"model must be a class, such as sigmafree.Plane or your own, not {kind!r}")
    if any(base.__module__.startswith("skimage.") for base in kind.__mro__) and not hasattr(kind, "from_sample"):
        arrays = (
            arrays[0] if len(arrays) == 1 and isinstance(arrays[0], tuple) and np.ndim(arrays[0][0]) == 2 else arrays
        )  # Its own (src, dst).
        if problem := as_ours(kind, *arrays):
            return problem
        kind = adapt(kind, *arrays)
    compiled = hasattr(kind, "solve_kernel") or hasattr(kind, "residual_kernel")
    if missing := [name for name in REQUIRED + COMPILED * compiled if not hasattr(kind, name)]:
        raise ValueError(f"model {kind.__name__} lacks {', '.join(missing)}")
    user = UserModel(kind, arrays)
    return compiled_problem(user) if compiled and user.example is not None else Interpreter(user).problem()
