"""`fit_curve` against SciPy's `curve_fit` on the true inliers."""

import math
import pickle

import curves
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numba import njit
from scipy.integrate import odeint
from scipy.optimize import Bounds, curve_fit

import sigmafree as sf
from sigmafree.models.formula import Formula


def decay(t, a, tau, c):
    return a * np.exp(-t / tau) + c


def spoilt(rng, clean, noise=0.02):
    y, wrong = rng.normal(clean, noise), rng.random(len(clean)) < 0.25
    y[wrong] += rng.uniform(20, 100, wrong.sum()) * noise
    return y, ~wrong


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::scipy.optimize.OptimizeWarning")
def test_usual_curves_are_right_and_their_intervals_cover(rng):
    right, covered = [], []
    for name, curve in curves.CURVES.items():
        for case in curves.trials(curve, rng, 30):
            fit = sf.fit_curve(curve.f, case.x, case.y, case.start)
            right.append(bool(fit) and curves.is_right(fit.model.params, *curves.oracle(curve, case)))
            covered += [curves.coverage(name, case, fit, rng)] if fit else []
    assert np.mean(right) > 0.96
    assert np.mean(covered, 0) == pytest.approx([0.95] * 3, abs=0.03)


HARD = {
    "valley": (lambda x, a, b, c: a * (b + x) ** (-1 / c), (7.4, 12.3), (-2523, 46.7, 0.93), (-1500, 45, 0.85), 2e-3),
    "Arrhenius": (lambda T, a, e: a * np.exp(-e / (8.314 * T)), (300, 360), (1e13, 9e4), (5e12, 8e4), 5e-3),
    "decades": (decay, (0, 1e-8), (3e9, 2e-9, 1e7), (2e9, 3e-9, 2e7), 1e7),
    "years": (lambda x, a, b, c: a + b * x + c * x * x, (1990, 2020), (4e4, -40, 0.01), None, 0.05),
    "ones": (decay, (0, 4), (2500, 0.8, 500), None, 20),
    "zeros": (lambda x, a, w, p, c: a * np.sin(w * x + p) + c, (0, 6), (2, 2, 0.5, 0.3), (1, 1.5, 0, 0), 0.1),
    "weak": (lambda x, a, k: a * np.exp(-k * x), (0, 3), (1, 0.7), (2, 1), 0.5),
}


@pytest.mark.parametrize("name", HARD)
def test_clean_rows_give_curve_fits_answer(rng, name):
    f, span, truth, start, noise = HARD[name]
    x, gaps, kept = np.linspace(*span, 100), [], []
    for _ in range(7):
        y = rng.normal(f(x, *truth), noise)
        (best, covariance), fit = curve_fit(f, x, y, truth, maxfev=10**5, ftol=1e-13), sf.fit_curve(f, x, y, start)
        gaps.append(np.abs((fit.model.params - best) / np.sqrt(covariance.diagonal())).max())
        kept.append(fit.n_inliers)
    assert np.median(gaps) < 0.02
    assert max(gaps) < 1
    assert min(kept) >= 99


def test_a_narrow_peak_is_not_taken_for_outliers(rng):
    def peak(x, a, m, s, c):
        return a * np.exp(-0.5 * ((x - m) / s) ** 2) + c

    x = np.linspace(0, 100, 400)
    for _ in range(5):
        y = np.where(rng.random(400) < 0.25, rng.uniform(1, 6, 400), rng.normal(peak(x, 5, 40, 1.5, 1), 0.1))
        np.testing.assert_allclose(sf.fit_curve(peak, x, y, (3, 60, 2.5, 0.7)).model.params, (5, 40, 1.5, 1), rtol=0.06)


def looped(t, a, tau, c):
    out = np.empty(len(t))
    for i in range(len(t)):
        out[i] = a * math.exp(-t[i] / tau) + c
    return out


def in_place(t, a, tau, c):
    t /= -tau
    return a * np.exp(t) + c


T = np.linspace(0, 6, 80)
FORMS = {
    "a formula": "a * exp(-x / tau) + c",
    "a branch": lambda t, a, tau, c: decay(t, a, tau, c) if tau > 0 else np.full(len(t), np.nan),
    "overflowing": lambda t, a, tau, c: a * np.array([math.exp(-each / tau) for each in t]) + c,
    "spread": lambda t, *p: decay(t, *p),
    "shifted by its first row": lambda t, a, tau, c: decay(t - t[0], a, tau, c),
    "a closure over the rows": lambda _, a, tau, c: decay(T, a, tau, c),
    "integrated": lambda t, a, tau, c: odeint(lambda y, _: -y / max(tau, 0.01), a, t)[:, 0] + c,
    "in place": in_place,
    "Numba": njit(decay),
    "a Numba loop": njit(looped),
    "Numba on all rows": njit(lambda t, a, tau, c: a * np.exp(-(t - t.min()) / tau) + c),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_one_function(rng, name):
    (y, good), x = spoilt(rng, decay(T, 3, 1.5, 0.5)), T.copy()
    y[5], good[5] = np.nan, False
    fit, (best, covariance) = sf.fit_curve(FORMS[name], x, y, (2, 2.5, 1)), curve_fit(decay, T[good], y[good])
    assert (np.abs(fit.model.params - best) < 0.5 * np.sqrt(covariance.diagonal())).all()
    assert np.array_equal(x, T)
    np.testing.assert_allclose(fit.model.residuals(x, y), fit.residuals, atol=1e-12)
    low, high = fit.interval(x)
    assert ((high - low > 1e-3) & (high - low < 0.1)).all()
    assert fit.plot(figure=Figure()).axes[0].lines


def surface(x, a, k, b):
    u, v = x
    return a * np.exp(-k * u) + b * v


@pytest.mark.parametrize(
    ("f", "layout"),
    [
        (surface, lambda x: x),
        (surface, tuple),
        (njit(surface), lambda x: x),
        (lambda x, a, k, b: surface((x[:, 0], x[:, 1]), a, k, b), np.transpose),
        (lambda x, a, k, b: surface((x["u"], x["v"]), a, k, b), lambda x: pd.DataFrame(x.T, columns=["u", "v"])),
        (lambda x, a, k, b: surface((x["u"], x["v"]), a, k, b), lambda x: {"u": x[0], "v": x[1]}),
        ("a * exp(-k * u) + b * v", lambda x: pd.DataFrame(x.T, columns=["u", "v"])),
        ("a * exp(-k * x1) + b * x2", lambda x: x),
    ],
)
def test_several_variables_in_any_layout(rng, f, layout):
    x = rng.uniform(0, 3, (2, 150))
    y, _ = spoilt(rng, surface(x, 3, 1.2, 0.4))
    fit = sf.fit_curve(f, layout(x), y, (2, 2, 0.3))
    np.testing.assert_allclose(fit.model.params, (3, 1.2, 0.4), rtol=0.03)
    assert fit.interval(layout(x[:, :5]), "prediction")[0].shape == (5,)
    assert fit.plot(figure=Figure()).axes[0].lines


@pytest.mark.parametrize("bounds", [([0, 0, 0.6], np.inf), Bounds([0, 0, 0.6], [9, 9, 9])])
def test_bounds_hold_at_every_call_and_give_the_constrained_optimum(rng, bounds):
    def checked(t, a, tau, c):
        assert np.all(c >= 0.6)
        return decay(t, a, tau, c)

    y = rng.normal(decay(T, 3, 1.5, 0.57), 0.05)
    best = curve_fit(decay, T, y, (2, 2, 1), bounds=bounds)[0]
    np.testing.assert_allclose(sf.fit_curve(checked, T, y, (2, 2, 1), bounds).model.params, best, rtol=1e-3)


def test_noise_in_proportion_to_a_peaks_value_is_found(rng):
    x = np.linspace(0, 10, 600)
    clean = curves.CURVES["Gaussian peak"].f(x, 100, 3, 1, 3)
    fit = sf.fit_curve(curves.CURVES["Gaussian peak"].f, x, rng.normal(clean, 0.03 * clean), (70, 4, 1.5, 2))
    assert fit.inliers.mean() > 0.98
    assert np.abs(np.log(fit.noise / (0.03 * clean))).mean() < 0.2


def test_an_exception_reaches_the_caller_and_a_redundant_parameter_is_named(rng):
    def failing(t, a, tau, c):
        if np.any(tau < 1.6):
            raise KeyError("mine")
        return decay(t, a, tau, c)

    y = rng.normal(decay(T, 3, 1.5, 0.5), 0.02)
    with pytest.raises(KeyError, match="mine"):
        sf.fit_curve(failing, T, y, (2, 2.5, 1))
    fit = sf.fit_curve(lambda t, a, b, tau, c: decay(t, a * b, tau, c), T, y)
    assert fit.status == sf.DEGENERATE
    assert "determine b" in fit.reason
    assert sf.fit_curve(lambda t, a: np.sqrt(-1 - a * a + 0 * t), T, y).status == sf.NO_MODEL


def test_stored_curves(rng):
    y = rng.normal(decay(T, 3, 1.5, 0.5), 0.02)
    named, local, written = (sf.fit_curve(f, T, y) for f in (decay, FORMS["a branch"], FORMS["a formula"]))
    for fit, again in (
        (named, pickle.loads(pickle.dumps(named))),
        (named, sf.Fit.from_json(named.to_json(), function=decay)),
        (written, sf.Fit.from_json(written.to_json(rows=False))),
        (named, next(sf.fit_batch(sf.Curve, [(T, y)], f=decay))),
    ):
        np.testing.assert_allclose(again.interval(T, "prediction"), fit.interval(T, "prediction"))
    with pytest.raises(ValueError, match="function was not stored"):
        pickle.loads(pickle.dumps(local)).model.predict(T)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"f": 3}, "f must be"),
        ({"f": lambda t, a, tau, c: t[:7]}, "f must give 80"),
        ({"f": lambda t, a, tau, c: 1j * t}, "f must give 80 real"),
        ({"x": T[1:]}, "y has 80 rows, but x has 79"),
        ({"p0": (1, np.nan, 1)}, "p0 must be"),
        ({"p0": {"rate": 1}}, "p0 has rate"),
        ({"f": lambda t, *p: t, "p0": None}, "p0 must be"),
        ({"bounds": (2, 3)}, "p0 must lie within"),
        ({"bounds": (3, 2)}, "bounds must"),
        ({"bounds": ([0, 0], 9)}, "bounds must"),
        ({"initial": (1, 2)}, "initial"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        sf.fit_curve(**{"f": decay, "x": T, "y": T, "p0": (1, 1, 1)} | changes)


def test_a_formula_is_arithmetic():
    formula = Formula("-x^2 + lambda * 2**-`a b` / max(x, pi) - 1e-1 * erf(.5 * x)", ["x"], None)
    assert formula.parameters == ["lambda", "a b"]
    assert formula(2.0, 3, 1) == pytest.approx(-4 + 1.5 / math.pi - 0.1 * math.erf(1))


@pytest.mark.parametrize(
    "text",
    [
        "open('f')",
        "a * x.real()",
        "a * x[0]",
        "print(a, x)",
        "2x + a",
        "a*x, a",
        "(a + x)(x)",
        "a * exp(x, x)",
        "exp(*x)",
    ]
    + ["a + b", "2 * x", "", "x if a else a", "-" * 500 + "x * a", "(" * 900 + "a * x" + ")" * 900],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="formula"):
        Formula(text, ["x"], None)


def test_a_histograms_empty_bins_do_not_outvote_its_peak(rng):
    x = np.linspace(0, 10, 100)
    for _ in range(10):
        y = rng.poisson(200 * np.exp(-2 * (x - 4) ** 2))
        fit = sf.fit_curve("a * exp(-((x - m) / s)^2 / 2)", x, y, (300, 5, 0.7))
        assert fit.n_inliers > 95
        np.testing.assert_allclose(fit.model.params, (200, 4, 0.5), rtol=0.12)
        np.testing.assert_allclose(fit.model.residuals(x, y), fit.residuals, atol=1e-9)


def test_a_test_of_the_callers_holds_to_the_end(rng):
    y = rng.normal(decay(T, 3, 1.5, 0.5), 0.02)
    assert sf.fit_curve(decay, T, y, accept=lambda curve: curve.params[1] > 1.55).model.params[1] > 1.55


def test_a_compiled_function_may_divide_by_a_dose_of_zero(rng):
    y = rng.normal(5 * T / (2 + T), 0.02)
    assert sf.fit_curve(njit(lambda x, v, k: v / (1 + k / x)), T, y).model.params == pytest.approx([5, 2], rel=0.03)


@pytest.mark.parametrize(("rows", "top"), [(15, 1e2), (50, 1e4)])
def test_clean_rows_with_noise_in_proportion_are_kept(rng, rows, top):
    x, kept = np.geomspace(1, top, rows), []
    for y in 2 * x**1.5 * rng.normal(1, 0.03, (30, rows)):
        fits = sf.fit_curve(lambda x, a, k: a * x**k, x, y, (3, 1.2)), sf.fit_linear(x**1.5, y)
        kept += [fit.inliers.mean() for fit in fits]
    assert np.mean(np.less(kept, 0.8)) < 0.05


def test_a_peak_of_few_rows_is_right_or_refused(rng):
    peak, x, truth, outcomes = curves.CURVES["Gaussian peak"].f, np.linspace(0, 10, 100), (5, 4, 0.15, 1), []
    for _ in range(30):
        wrong = rng.random(100) < 0.25
        y = np.where(wrong, rng.uniform(-0.5, 7.5, 100), rng.normal(peak(x, *truth), 0.1))
        fit = sf.fit_curve(peak, x, y, (4, 4.1, 0.2, 1.5))
        assert (fit.alternative is not None) == ("different curve" in fit.reason)
        outcomes.append((bool(fit), bool(fit) and np.abs(fit.model.predict(x) - peak(x, *truth)).max() > 1))
    accepted, wrong = np.sum(outcomes, 0)
    assert accepted >= 15
    assert wrong <= 2


def test_a_peak_is_not_drawn_through_a_run_of_outliers(rng):
    peak, x, truth, wrong = curves.CURVES["Lorentzian peak"].f, np.linspace(0, 100, 160), (900, 50, 7, 100), 0
    for _ in range(30):
        y = rng.normal(peak(x, *truth), 12) - 900 * rng.uniform(0.2, 1, 160) * ((x > 45) & (x < 75))
        fit = sf.fit_curve(peak, x, y, (700, 45, 9, 120))
        wrong += bool(fit) and abs(fit.model.params[1] - 50) > 1.5
    assert wrong <= 6  # One in ten takes the run for a noisier stretch.


def test_a_parameter_on_its_bound_is_no_measurement(rng):
    y = rng.normal(decay(T, 3, 1.5, 0.57), 0.05)
    fit, fixed = (
        sf.fit_curve(decay, T, y, (2, 2, 1), ([0, 0, 0.65], np.inf)),
        sf.fit_curve(lambda t, a, tau: decay(t, a, tau, 0.65), T, y, (2, 2)),
    )
    assert fit
    assert "bounds of c" in fit.reason
    np.testing.assert_allclose(fit.standard_errors["params"], [*fixed.standard_errors["params"], np.nan], rtol=0.4)
    assert np.isfinite(fit.interval(T)).all()
    assert not sf.fit_curve(decay, T, y, (2, 2, 1), (0, np.inf)).reason


def test_an_offset_may_start_at_zero_in_any_units(rng):
    fit = sf.fit_curve(decay, T, 1e12 * rng.normal(decay(T, 5, 1.5, 0.5), 0.02), (3e12, 1, 0))
    assert fit
    np.testing.assert_allclose(fit.model.params, (5e12, 1.5, 5e11), rtol=0.05)


def test_a_constant_has_a_value_at_each_x(rng):
    fit = sf.fit_curve(lambda t, a: a, T, rng.normal(3, 1, 80))
    assert np.shape(fit.interval(T[:3], "prediction")) == (2, 3)
    assert fit.plot(figure=Figure()).axes[0].lines


def test_labelled_columns_go_by_name(rng):
    frame = pd.DataFrame(rng.random((50, 2)), columns=["u", "v"])
    y, turned = rng.normal(10 * frame.u - frame.v, 0.01), frame[["v", "u"]]
    linear = sf.fit_linear(frame, y)
    for fit in (linear, sf.Fit.from_json(linear.to_json()), sf.fit_curve("a * u + b * v", dict(frame), y)):
        for x in (turned, dict(turned)):
            np.testing.assert_allclose(fit.interval(x, "prediction"), fit.interval(frame, "prediction"))
            assert fit.model.residuals(x, y).max() < 0.05
        with pytest.raises(ValueError, match="no column v"):
            fit.model.predict(frame.rename(columns={"v": "w"}))
    assert linear.model.predict(turned.iloc[0]) == pytest.approx(y[0], abs=0.05)


def test_dates_point_to_numbers():
    with pytest.raises(ValueError, match="timedelta64"):
        sf.fit_polynomial(pd.date_range("2020", periods=80), T, 2)


def test_scipys_sigma_points_to_noise():
    with pytest.raises(TypeError, match="noise="):
        sf.fit_curve(decay, T, T, sigma=T)
