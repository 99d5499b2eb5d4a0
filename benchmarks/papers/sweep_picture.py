"""Draws the picture in docs/score.md: the score's sweep over the sorted residuals of a good line and of a poor one."""

import argparse
from pathlib import Path

import numpy as np
from scipy.special import gammaln

import sigmafree as sf
from benchmarks.papers import report

SCORE, DOF = sf.scores.ScaleFree(half_width=3.0, prior=(1.0, 0.02)), 2
LINES = {"the true line": (0.5, 2.0, "#08519c"), "a poor line": (0.15, 4.2, "#d7301f")}


def sweep(residuals):
    """The score of each number of inliers."""
    sizes = np.arange(DOF + 1, len(residuals) + 1)
    shape, rate = (sizes - DOF) / 2 + SCORE.prior[0], np.cumsum(residuals**2)[DOF:] / 2 + SCORE.prior[1]
    scores = gammaln(shape) - shape * np.log(rate) - (sizes - DOF) / 2 * np.log(2 * np.pi)
    scores -= (len(residuals) - sizes) * np.log(2 * SCORE.half_width)
    assert np.isclose(scores.max(), SCORE(residuals, dof=DOF))
    return sizes, scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("sweep.png"))
    given, rng = parser.parse_args(), np.random.default_rng(2)
    x, y = rng.uniform(0, 10, (2, 120))
    y[:60] = 0.5 * x[:60] + 2 + rng.normal(0, 0.15, 60)
    figure, (points, ranked, swept) = report.panels(
        ["Two lines", "Their residuals, sorted", "The score of the k smallest"]
    )
    points.scatter(x, y, 8, "grey")
    for name, (slope, intercept, colour) in LINES.items():
        residuals = np.sort(np.abs(slope * x + intercept - y)) / np.hypot(1, slope)
        (sizes, scores), ends = sweep(residuals), np.array([0, 10])
        best = sizes[scores.argmax()]
        band = SCORE.evaluate(residuals, dof=DOF).cut * np.hypot(1, slope)
        points.plot(ends, slope * ends + intercept, color=colour, label=name)
        points.fill_between(
            ends,
            slope * ends + intercept - band,
            slope * ends + intercept + band,
            color=colour,
            alpha=0.12,
            linewidth=0,
        )
        ranked.plot(np.arange(len(x)) + 1, residuals, color=colour)
        ranked.plot(best, residuals[best - 1], "o", color=colour)
        swept.plot(sizes, scores, color=colour)
        swept.plot(best, scores.max(), "o", color=colour)
    ranked.set(xlabel="k", ylabel="distance from the line")
    swept.set(xlabel="k, the number of inliers", ylabel="S(k)")
    report.save(figure, given.plot)


if __name__ == "__main__":
    main()
