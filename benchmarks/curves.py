"""`fit_curve` beside SciPy, on ten usual curves; and `fit_ellipse` on arcs. Prints Markdown.

python benchmarks/curves.py [--trials 120] [--seed 0] [accuracy] [speed] [arcs]

A trial is right if every parameter is within two standard errors of `curve_fit` on the true inliers, from the truth.
"""

import argparse
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from scenes import curved
from scipy.optimize import curve_fit, least_squares
from scipy.stats import t
from skimage.measure import EllipseModel

import sigmafree as sf


class Usual(NamedTuple):
    f: Callable
    truth: tuple
    span: tuple


CURVES = {
    "Decay": Usual(lambda x, a, k, c: a * np.exp(-k * x) + c, (5, 0.8, 1), (0, 6)),
    "Two decays": Usual(lambda x, a, k, b, q: a * np.exp(-k * x) + b * np.exp(-q * x), (6, 2.5, 3, 0.25), (0, 6)),
    "Gaussian peak": Usual(lambda x, a, m, s, c: a * np.exp(-0.5 * ((x - m) / s) ** 2) + c, (4, 5, 1, 1), (0, 10)),
    "Lorentzian peak": Usual(lambda x, a, m, w, c: a / (1 + ((x - m) / w) ** 2) + c, (900, 50, 7, 100), (0, 100)),
    "Logistic": Usual(lambda x, top, k, m: top / (1 + np.exp(-k * (x - m))), (10, 1.2, 5), (0, 10)),
    "Hill": Usual(lambda x, a, b, m, n: a + (b - a) / (1 + (m / x) ** n), (10, 100, 3e-6, 2.5), (2e-7, 1.2e-5)),
    "Michaelis-Menten": Usual(lambda x, v, k: v * x / (k + x), (200, 0.06), (0.005, 0.6)),
    "Power law": Usual(lambda x, a, n: a * x**n, (2, 1.6), (1, 50)),
    "Gompertz": Usual(lambda x, a, b, k: a * np.exp(-b * np.exp(-k * x)), (50, 5, 0.15), (0, 40)),
    "Damped sine": Usual(lambda x, a, k, w, p: a * np.exp(-k * x) * np.sin(w * x + p), (3, 0.2, 2.5, 0.8), (0, 10)),
}
KINDS = "scattered", "one-sided", "in a run"
SCALES = 0.25, 0.5, 1, 2, 4  # For SciPy's f_scale, in true sigmas.


class Trial(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    start: np.ndarray
    inliers: np.ndarray
    sigma: float


def trial(curve, rng, rows, share, kind):
    """Noise is 0.5 to 3% of the curve's range. Outliers fill that range and more, or lie 0.2 to 1 of it to one side."""
    x = np.sort(rng.uniform(*curve.span, rows)) if rng.random() < 0.5 else np.linspace(*curve.span, rows)
    clean, count = curve.f(x, *curve.truth), round(share * rows)
    height = np.ptp(clean)
    sigma = height * np.exp(rng.uniform(np.log(0.005), np.log(0.03)))
    y, wrong = rng.normal(clean, sigma), rng.choice(rows, count, replace=False)
    if kind == "scattered":
        y[wrong] = rng.uniform(clean.min() - height / 4, clean.max() + height / 4, count)
    elif kind == "one-sided":
        y[wrong] += height * rng.uniform(0.2, 1, count)
    else:
        wrong = rng.integers(rows - count + 1) + np.arange(count)
        y[wrong] += height * rng.choice([-1, 1]) * rng.uniform(0.2, 1, count)
    start = curve.truth * 2 ** rng.uniform(-1, 1, len(curve.truth))
    return Trial(x, y, start, ~np.isin(np.arange(rows), wrong), sigma)


def trials(curve, rng, count):
    for index in range(count):
        rows = round(np.exp(rng.uniform(np.log(30), np.log(1000))))
        yield trial(curve, rng, rows, rng.uniform(0, 0.4), KINDS[index % 3])


def with_scipy(curve, case, loss, scale):
    return least_squares(lambda p: curve.f(case.x, *p) - case.y, case.start, loss=loss, f_scale=scale * case.sigma).x


def oracle(curve, case):
    best, covariance = curve_fit(curve.f, case.x[case.inliers], case.y[case.inliers], curve.truth, maxfev=20_000)
    return best, np.sqrt(covariance.diagonal())


def is_right(params, best, errors):
    return bool((np.abs(params - best) <= 2 * errors).all())


def coverage(name, case, fit, rng):
    """Of the 95% intervals for the parameters, for the curve and for new rows."""
    curve, x = CURVES[name], rng.uniform(case.x.min(), case.x.max(), 50)
    misses = np.abs(fit.model.params - curve.truth) / fit.standard_errors["params"]
    shares, clean = [np.mean(misses < t.ppf(0.975, fit.n_inliers - len(misses)))], curve.f(x, *curve.truth)
    for kind, values in (("confidence", clean), ("prediction", rng.normal(clean, case.sigma))):
        low, high = fit.interval(x, kind)
        shares.append(np.mean((low <= values) & (values <= high)))
    return shares


def row(*cells):
    print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else cell for cell in cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def accuracy(args):
    """SciPy gets the best f_scale for each curve, as a multiple of the true sigma."""
    header("Curve", "sigmafree", "Refused", "`soft_l1`", "`cauchy`", "Parameters", "Confidence", "Prediction")
    rng, lines = np.random.default_rng(args.seed), []
    for name, curve in CURVES.items():
        ours, theirs, covered = [], [], []
        for case in trials(curve, rng, args.trials):
            fit, best = sf.fit_curve(curve.f, case.x, case.y, case.start), oracle(curve, case)
            ours.append((bool(fit) and is_right(fit.model.params, *best), not fit))
            covered += [coverage(name, case, fit, rng)] if fit else []
            found = [with_scipy(curve, case, loss, scale) for loss in ("soft_l1", "cauchy") for scale in SCALES]
            theirs.append([is_right(params, *best) for params in found])
        lines.append(100 * np.r_[np.mean(ours, 0), np.mean(theirs, 0).reshape(2, -1).max(1), np.mean(covered, 0)])
        row(name, *lines[-1])
    row("All", *np.mean(lines, 0))


def milliseconds(call, cases):
    """The mean over the cases of the best of three runs."""
    return 1000 * np.mean([min(timeit.repeat(partial(call, case), number=1, repeat=3)) for case in cases])


def speed(args):
    """On 200 rows with 30% outliers. SciPy is told the true sigma."""
    header("Curve", "`soft_l1`", "`cauchy`", "NumPy", "Numba")
    rng, lines = np.random.default_rng(args.seed), []
    for name, curve in CURVES.items():
        cases = [trial(curve, rng, 200, 0.3, KINDS[index % 3]) for index in range(args.trials // 4)]
        calls = [lambda case, c=curve, loss=loss: with_scipy(c, case, loss, 1) for loss in ("soft_l1", "cauchy")]
        calls += [lambda case, f=f: sf.fit_curve(f, *case[:3]) for f in (curve.f, njit(curve.f))]
        lines.append([milliseconds(call, cases) for call in calls])
        row(name, *(f"{each:.2f}" for each in lines[-1]))
    row("Mean", *(f"{each:.2f}" for each in np.mean(lines, 0)))


def arcs(args):
    """The mean error of the longer half-axis, 0.4, on 140 points of a 120 degree arc; and its standard error."""
    header(
        "Noise", "Outliers", "Mean error", "Median", "Covered, %", "Mean error of `EllipseModel` on the true inliers"
    )
    rng = np.random.default_rng(args.seed)
    for noise, outliers in ((1e-3, 0), (1e-3, 60), (3e-3, 0), (3e-3, 60)):
        errors = []
        for _ in range(4 * args.trials):
            truth, (points,), _ = curved("ellipse", rng, 140, np.radians(120))
            points = rng.normal(points, noise)
            fit = sf.fit_ellipse(np.r_[points, rng.uniform(size=(outliers, 2))])
            theirs, miss = max(EllipseModel.from_estimate(points).axis_lengths), fit.model.axes[0] - truth.axes[0]
            errors.append((miss, theirs - truth.axes[0], abs(miss) < 1.98 * fit.standard_errors["axes"][0]))
        means, spreads = np.mean(errors, 0), np.std(errors, 0)
        ours, theirs = (f"{means[k]:+.4f} +/- {spreads[k] / len(errors) ** 0.5:.4f}" for k in (0, 1))
        row(str(noise), str(outliers), ours, f"{np.median(errors, 0)[0]:+.4f}", 100 * means[2], theirs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed", "arcs"])
    parser.add_argument("--trials", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # SciPy's steps overflow.
        for part in arguments.parts:
            {"accuracy": accuracy, "speed": speed, "arcs": arcs}[part](arguments)
