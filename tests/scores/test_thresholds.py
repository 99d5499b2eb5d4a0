import numpy as np
import pytest
from scenes import scene
from scipy import special

from sigmafree.scores import Gau, Magsac, Msac, Ransac, ScaleFree

RESIDUALS = np.linspace(-4, 5, 61)


def test_ransac_counts():
    assert Ransac(2)(RESIDUALS) == (np.abs(RESIDUALS) < 2).sum()
    assert Ransac(5.1)([[3, 4], [4, 4], [np.nan, 0]]) == 1


def test_msac_truncates():
    assert Msac(2)(RESIDUALS) == pytest.approx(-np.minimum(RESIDUALS**2, 4).sum())


@pytest.mark.parametrize(("sigma", "used"), [(None, 2), (0.3, 0.3)])
def test_gau_is_a_softplus(sigma, used):
    assert Gau(2, sigma)(RESIDUALS) == pytest.approx(np.logaddexp(0, (4 - RESIDUALS**2) / (2 * used**2)).sum())


def test_magsac_matches_the_incomplete_gamma_functions():
    s, r = 2 / 3.64, np.minimum(np.abs(RESIDUALS), 2)
    x = r**2 / (2 * s**2)
    upper = special.gamma(1.5) * (special.gammaincc(1.5, x) - special.gammaincc(1.5, 3.64**2 / 2))
    assert Magsac(2)(RESIDUALS) == pytest.approx(
        -(s**2 / 2 * special.gamma(2.5) * special.gammainc(2.5, x) + r**2 / 4 * upper).sum()
    )


@pytest.mark.parametrize("score", [Ransac(4e-3), Msac(4e-3), Gau(4e-3), Magsac(6e-3), ScaleFree(0.02, (0, 0))])
@pytest.mark.parametrize("name", ["line", "homography", "relative_pose"])
def test_every_score_drives_the_engine(rng, name, score):
    case = scene(name, rng)
    fit = case.fit(score=score)
    assert fit
    assert (fit.inliers == case.labels).mean() > 0.95
    assert fit.sigma == pytest.approx(1e-3, rel=0.2)


def test_a_threshold_is_the_cut(rng):
    fit = scene("plane", rng).fit(threshold=1.5e-3)
    assert fit.threshold == pytest.approx(1.5e-3)
    assert np.array_equal(fit.inliers, fit.residuals <= fit.threshold)
