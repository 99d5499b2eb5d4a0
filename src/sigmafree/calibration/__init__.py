"""Learning the scale-free score's settings from a few examples, and keeping them in a file."""

from sigmafree.calibration.learning import calibrate
from sigmafree.calibration.score import Calibration, load

__all__ = ["Calibration", "calibrate", "load"]
