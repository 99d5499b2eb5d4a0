"""What every fitted model can do."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sigmafree.jit.arrays import Array

if TYPE_CHECKING:
    from sigmafree.models.problem import Problem


class Model(ABC):
    """A frozen dataclass, in the caller's units."""

    parameters: ClassVar[tuple[str, ...]]  # The fields that `covariance` covers, in its order.

    @classmethod
    @abstractmethod
    def problem(cls, *arrays: Any, **options: Any) -> "Problem":
        """Check and pack the arrays of a fit."""

    def residuals(self, *arrays: Any) -> Array:
        """The distance of each row from the model."""
        problem = self.problem(*arrays)
        return problem.residuals(problem.encode(self))

    def offsets_from(self, other: "Model") -> dict[str, Array]:
        """How each parameter differs from that of a nearby model. A rotation differs by a rotation vector."""
        offsets = {}
        for name in self.parameters:
            mine, theirs = getattr(self, name), getattr(other, name)
            if name == "R":
                turn = (mine @ theirs.T - theirs @ mine.T) / 2
                offsets[name] = turn[(2, 0, 1), (1, 2, 0)] if len(turn) == 3 else turn[1, 0]
            else:
                offsets[name] = np.subtract(mine, theirs)
        return offsets

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {
            name: value.to_dict() if hasattr(value, "to_dict") else np.asarray(value).tolist()
            for name, value in values.items()
        }


def leading_positive(vector: Array) -> float:
    """The sign that makes the largest entry positive, so that equal models read alike."""
    return 1.0 if max(vector.ravel().tolist(), key=abs) >= 0 else -1.0
