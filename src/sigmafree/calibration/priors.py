"""The inverse-gamma prior on the variance, from each problem's variance (Pritts, Seegräber and Köser 2026)."""

import math
import statistics
from collections.abc import Sequence

# Equal variances have no maximum of likelihood. At this shape the prior holds sigma to 7% either way.
MAX_SHAPE = 50.0
MIN_SHAPE, SEARCH_STEPS = 1e-4, 60


def middle(scales: Sequence[float]) -> float:
    """The median. Between two it is their geometric mean, on which one wild problem pulls far less."""
    return math.sqrt(statistics.median_low(scales)) * math.sqrt(statistics.median_high(scales))


def robust_prior(variances: Sequence[float]) -> tuple[float, float]:
    """IG-Robust: two pseudo-residuals with the median variance."""
    return 1.0, middle(variances)


def likeliest_prior(variances: Sequence[float]) -> tuple[float, float]:
    """IG-MLE: the gamma distribution that best fits the precisions."""
    harmonic = float(statistics.harmonic_mean(variances))
    spread = math.log(statistics.geometric_mean(variances) / harmonic)

    def likelihood(shape: float) -> float:
        """At the best rate for the shape, less a constant. It is concave."""
        return shape * (math.log(shape) - 1 - spread) - math.lgamma(shape)

    low, high = MIN_SHAPE, MAX_SHAPE
    for _ in range(SEARCH_STEPS):
        third = (high / low) ** (1 / 3)
        low, high = (low * third, high) if likelihood(low * third) < likelihood(high / third) else (low, high / third)
    return high, high * harmonic


PRIORS = {"robust": robust_prior, "mle": likeliest_prior}
