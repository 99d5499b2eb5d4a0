import numpy as np
import pandas as pd
import pytest
from scenes import NAMES, scene
from scipy import stats

import sigmafree as sf


def test_with_many_clean_rows_they_are_the_textbooks(rng):
    x, at = rng.uniform(0, 10, 3000), np.array([-5.0, 5, 10])
    y = rng.normal(2 * x, 0.5)
    fit, leverage = sf.fit_linear(x, y), (1 + (at - x.mean()) ** 2 / x.var()) / 3000
    for kind, variance in (("confidence", leverage), ("prediction", 1 + leverage)):
        low, high = fit.interval(at, kind, 0.9)
        np.testing.assert_allclose((high + low) / 2, fit.model.predict(at))
        np.testing.assert_allclose((high - low) / 2, stats.norm.ppf(0.95) * 0.5 * np.sqrt(variance), rtol=0.06)
    assert np.ptp(fit.interval([5], "prediction", noise=10)) == pytest.approx(2 * 19.6, rel=0.01)


@pytest.mark.parametrize(
    ("rows", "law", "told"),
    [(7, "even", False), (15, "even", False), (300, "tails", False)] + [(300, "growing", False), (40, "growing", True)],
)
def test_they_cover_at_both_ends(rng, rows, law, told):
    def drawn(x):
        sigmas = 0.02 * x if law == "growing" else np.full(len(x), 0.1)
        return 2 * x + sigmas * (rng.standard_t(3, len(x)) if law == "tails" else rng.normal(size=len(x))), sigmas

    hits, at = [], np.repeat([2.0, 19.0], 20)
    for _ in range(300):
        y, sigmas = drawn(x := rng.uniform(1, 20, rows))
        fit = sf.fit_linear(x, y, noise=sigmas if told else None)
        bounds = (fit.interval(at), 2 * at), (fit.interval(at, "prediction"), drawn(at)[0])
        hits.append([((low < value) & (value < high)).reshape(2, -1).mean(1) for (low, high), value in bounds])
    assert np.mean(hits, 0) == pytest.approx(np.full((2, 2), 0.95), abs=0.04)


def test_what_has_no_interval_says_why(rng):
    fit = scene("polynomial", rng).fit()
    for arguments, message in (
        ({"kind": "both"}, "kind"),
        ({"level": 95}, "level"),
        ({"kind": "prediction", "noise": [1, 2]}, "noise"),
    ):
        with pytest.raises(ValueError, match=message):
            fit.interval([1.0], **arguments)
    with pytest.raises(ValueError, match="NO_MODEL"):
        sf.fit_linear([1], [1]).interval([1])
    with pytest.raises(TypeError, match="not for a Plane"):
        scene("plane", rng).fit().interval([[1, 2, 3]])


def test_a_summary_has_the_frames_names_and_the_usual_tests(rng):
    frame = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["area", "age"]).assign(price=lambda f: rng.normal(f.area))
    fit = sf.fit_linear(frame[["area", "age"]], frame.price)
    text, plain = fit.summary(), stats.linregress(frame.age, frame.price - frame.area)
    estimate, error, low, high, t, p = map(float, next(line for line in text.splitlines() if "age" in line).split()[1:])
    assert "Linear fit of price: OK" in text
    assert (estimate, error) == pytest.approx((plain.slope, plain.stderr), abs=0.003)
    assert (low, high, t) == pytest.approx(
        (estimate - 1.96 * error, estimate + 1.96 * error, estimate / error), abs=0.01
    )
    assert p == pytest.approx(2 * stats.norm.sf(abs(t)), abs=0.01)
    assert sf.Fit.from_json(fit.to_json()).summary() == text


@pytest.mark.parametrize("name", NAMES)
def test_every_model_has_a_summary(rng, name):
    fit = scene(name, rng).fit()
    assert f"{fit.n_inliers} inliers of 200 rows" in fit.summary()
    assert "NO_MODEL" in scene(name, rng, 1, 0).fit().summary()


def test_a_category_of_one_row_has_the_noise_of_the_others(rng):
    X = np.c_[rng.uniform(0, 5, 200), np.arange(200) < 1]
    assert sf.fit_linear(X, rng.normal(X @ [1, 2], 0.1)).standard_errors["coef"][1] == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize("rows", [30, 60])
def test_a_new_row_is_covered_where_noise_is_likely_but_not_proven_wider(rng, rows):
    x, hits = np.linspace(0, 1, rows), []
    for _ in range(200):
        low, high = sf.fit_linear(x, rng.normal(2 * x, 0.05 + 0.25 * x)).interval([1], "prediction")
        hits.append(stats.norm.cdf(high, 2, 0.3) - stats.norm.cdf(low, 2, 0.3))
    assert np.mean(hits) > 0.89
