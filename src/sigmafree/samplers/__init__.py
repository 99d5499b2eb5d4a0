"""Samplers choose the minimal samples. Give one as `sampler=`."""

from sigmafree.samplers.base import Sampler
from sigmafree.samplers.guided import Guided
from sigmafree.samplers.learned import Learned
from sigmafree.samplers.prosac import Prosac
from sigmafree.samplers.uniform import Uniform

__all__ = ["Guided", "Learned", "Prosac", "Sampler", "Uniform"]
