"""What all priors share, and the one that believes in every row alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Vector


class Belief(NamedTuple):
    probabilities: Vector
    by_product: Any = None  # For a sampler that is its own prior. It has a method `reordered(order)`.


class Prior(ABC):
    """How likely each row is to be an inlier, before any model is known. The score weighs the rows by it."""

    @abstractmethod
    def belief(self, data: Data) -> Belief:
        """For a working set in random order."""


@dataclass(frozen=True)
class Equal(Prior):
    """Every row counts alike, as in the papers."""

    def belief(self, data: Data) -> Belief:
        return Belief(np.ones(data.length))
