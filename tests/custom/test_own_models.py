import itertools
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from own_models import CompiledCircle, ParametrisedCircle, PlainCircle, RefittingCircle
from scenes import scene

import sigmafree as sf

CIRCLES = [PlainCircle, RefittingCircle, ParametrisedCircle, CompiledCircle]


@dataclass
class Shift:
    offset: np.ndarray
    sample_size = 1

    @classmethod
    def from_sample(cls, a, b):
        return [cls(a[0] - b[0]), cls(b[0] - a[0])]

    def residuals(self, a, b):
        return a + self.offset - b


@dataclass
class Parabola:
    coefficients: np.ndarray
    sample_size = 3

    @classmethod
    def from_sample(cls, x, y):
        return cls(np.linalg.solve(np.vander(x, 3), y))

    def residuals(self, x, y):
        return np.polyval(self.coefficients, x) - y


@dataclass
class Chord:
    point: np.ndarray
    normal: np.ndarray
    sample_size = 2

    @classmethod
    def from_sample(cls, points):
        x, y = points[1] - points[0]
        return [cls(points[0], np.array([-y, x]) / np.hypot(x, y))]

    def residuals(self, points):
        return np.abs((points - self.point) @ self.normal)


@pytest.mark.parametrize("kind", CIRCLES)
@pytest.mark.parametrize("rows", [203, 6001])
def test_gives_what_the_built_in_model_gives(rng, kind, rows):
    (points,) = scene("circle", rng, rows // 2, rows - rows // 2).arrays
    points[7] = np.nan
    ours, theirs = sf.fit_circle(points), sf.fit(kind, points)
    assert type(theirs.model) is kind
    assert abs(theirs.model.radius - ours.model.radius) < 0.6 * ours.standard_errors["radius"]
    assert theirs.sigma == pytest.approx(ours.sigma, rel=0.05)
    assert (theirs.inliers == ours.inliers).mean() > 0.99
    if hasattr(kind, "from_parameters"):
        np.testing.assert_allclose(theirs.covariance.diagonal(), ours.covariance.diagonal(), rtol=0.3)
    assert pickle.loads(pickle.dumps(theirs)).to_json() == theirs.to_json()


@pytest.mark.parametrize("kind", [PlainCircle, CompiledCircle, Chord])
def test_noise_and_too_few_rows_are_no_model(rng, kind):
    for rows in (0, 1, 30, 400):
        assert sf.fit(kind, rng.uniform(size=(rows, 2)), max_iterations=500).status == sf.NO_MODEL


@pytest.mark.parametrize("options", [{"threshold": 0.004}, {"sampler": sf.samplers.Prosac()}, sf.ransac_1981(0.004, 9)])
def test_takes_every_score_and_sampler(rng, options):
    case = scene("circle", rng)
    fit = sf.fit(PlainCircle, *case.arrays, quality=rng.normal(case.labels), **options)
    assert fit.model.radius == pytest.approx(0.3, abs=1e-3)


def test_vector_residuals_and_several_solutions(rng):
    a = rng.uniform(size=(300, 3))
    b = rng.normal(a + [0.1, 0.2, 0.3], 0.002)
    b[:150] = rng.uniform(size=(150, 3))
    fit = sf.fit(Shift, a, b)
    np.testing.assert_allclose(fit.model.offset, [0.1, 0.2, 0.3], atol=7e-4)
    assert fit.sigma == pytest.approx(0.002, rel=0.15)


def test_flat_arrays_in_unlike_units(rng):
    x = rng.uniform(0, 1e4, 300)
    y = rng.normal(1e-11 * x**2, 2e-6)
    y[:120] = rng.uniform(0, 1e-3, 120)
    fit = sf.fit(Parabola, x, y)
    assert fit.model.coefficients[0] == pytest.approx(1e-11, rel=0.01)
    assert fit.sigma == pytest.approx(2e-6, rel=0.2)


def test_a_clean_line_along_an_axis_is_found(rng):
    assert sf.fit(Chord, np.c_[rng.uniform(size=100), rng.normal(0, 1e-3, 100)]).n_inliers > 95


@pytest.mark.parametrize("base", [PlainCircle, CompiledCircle])
def test_invalid_models_are_never_returned(rng, base):
    class Small(base):
        def is_valid(self):
            return self.radius < 0.2999

    assert sf.fit(Small, *scene("circle", rng).arrays).model.radius < 0.2999


@pytest.mark.parametrize("method", ["from_sample", "residuals", "least_squares"])
def test_an_exception_in_the_users_code_reaches_the_user(rng, method):
    calls = []

    def failing(*arguments):
        calls.append(method)
        if len(calls) > (0 if method == "least_squares" else 12):
            raise KeyError("mine")
        return getattr(RefittingCircle, method)(*arguments[method != "residuals" :])

    kind = type("Failing", (RefittingCircle,), {method: failing if method == "residuals" else classmethod(failing)})
    if method != "from_sample":
        kind.from_sample = classmethod(PlainCircle.from_sample.__func__)
    with pytest.raises(KeyError, match="mine"):
        sf.fit(kind, *scene("circle", rng).arrays)


def test_a_class_that_breaks_the_protocol_is_told_how(rng):
    points = rng.uniform(size=(50, 2))
    with pytest.raises(ValueError, match="lacks from_sample, residuals"):
        sf.fit(type("Empty", (), {"sample_size": 2}), points)
    with pytest.raises(ValueError, match=r"Short\.residuals must give shape"):
        sf.fit(type("Short", (PlainCircle,), {"residuals": lambda _self, _points: np.zeros(3)}), points)


def test_an_easy_problem_takes_few_calls(rng):
    class Counted(PlainCircle):
        calls = 0

        def residuals(self, points):
            Counted.calls += 1
            return super().residuals(points)

    for _ in range(20):
        assert sf.fit(Counted, *scene("circle", rng, 100, 100).arrays, confidence=0.99)
    assert Counted.calls < 20 * 100


def test_the_budget_follows_the_rows_and_the_cost_of_a_call(rng, monkeypatch):
    assert sf.fit(PlainCircle, rng.uniform(size=(12, 2))).iterations < 100
    monkeypatch.setattr("time.thread_time", itertools.count(step=0.01).__next__)
    assert sf.fit(PlainCircle, rng.uniform(size=(500, 2))).iterations < 300
