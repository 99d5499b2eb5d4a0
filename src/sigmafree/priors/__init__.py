"""Priors say how likely each row is to be an inlier. Give one as `prior=`."""

from sigmafree.priors.agreement import Agreement
from sigmafree.priors.base import Equal, Prior

__all__ = ["Agreement", "Equal", "Prior"]
