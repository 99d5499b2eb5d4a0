"""Scores rank models by their residuals. Each can be given as `score=`, or called on an array of residuals."""

from sigmafree.scores.base import Score
from sigmafree.scores.gau import Gau
from sigmafree.scores.magsac import Magsac
from sigmafree.scores.msac import Msac
from sigmafree.scores.ransac import Ransac
from sigmafree.scores.scale_free import ScaleFree

__all__ = ["Gau", "Magsac", "Msac", "Ransac", "ScaleFree", "Score"]
