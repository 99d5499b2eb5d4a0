import pickle

import numpy as np
import pytest
from command_line import scene
from skimage import measure, transform

import sigmafree as sf


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (measure.LineModelND, "line"),
        (measure.CircleModel, "circle"),
        (measure.EllipseModel, "circle"),
        (transform.EuclideanTransform, "rigid"),
        (transform.SimilarityTransform, "similarity"),
        (transform.AffineTransform, "affine"),
        (transform.PolynomialTransform, "affine"),
        (transform.ProjectiveTransform, "homography"),
        (transform.FundamentalMatrixTransform, "fundamental"),
    ],
)
def test_a_class_is_fitted_as_well_as_from_the_true_inliers(kind, name):
    arrays = scene(name, 100)
    clean = [array[:70] for array in arrays]
    fit = sf.fit(kind, *arrays)
    assert fit
    assert isinstance(fit.model, kind)
    assert fit.inliers[:70].mean() > 0.9 > 0.1 > fit.inliers[70:].mean()
    assert (
        np.abs(fit.model.residuals(*clean)).mean() < 1.2 * np.abs(kind.from_estimate(*clean).residuals(*clean)).mean()
    )
    stored = pickle.loads(pickle.dumps(fit)).model
    assert type(stored) is kind
    assert np.allclose(np.abs(stored.residuals(*arrays)), fit.residuals)


def test_sigma_is_per_axis():
    arrays = scene("affine")
    assert sf.fit(transform.AffineTransform, *arrays).sigma == pytest.approx(sf.fit_affine(*arrays).sigma, rel=0.1)


def test_a_class_with_no_minimal_sample_is_refused():
    with pytest.raises(ValueError, match="PiecewiseAffineTransform has no minimal sample"):
        sf.fit(transform.PiecewiseAffineTransform, *scene("affine"))


@pytest.mark.parametrize("kind", [transform.AffineTransform, transform.SimilarityTransform])
def test_a_sum_keeps_its_kind_and_order(kind):
    model, shift = sf.fit(kind, *scene("affine", 100)).model, kind(translation=(3, 4))
    for first, second in ((model, shift), (shift, model), (model, model.inverse)):
        assert type(first + second) is kind
        assert np.allclose((first + second).params, second.params @ first.params)
    assert type(model + transform.ProjectiveTransform()) is transform.ProjectiveTransform


def test_its_own_pair_of_arrays(rng):
    from skimage.transform import AffineTransform

    src = rng.uniform(0, 100, (40, 2))
    np.testing.assert_allclose(sf.fit(AffineTransform, (src, src + [3, 4])).model.translation, [3, 4])


def test_a_subclass_runs_its_own_code_and_an_initial_model_is_taken():
    class Counted(measure.CircleModel):
        calls = 0

        def residuals(self, data):
            Counted.calls += 1
            return super().residuals(data)

    (points,) = scene("circle")
    own = sf.fit(Counted, points)
    assert Counted.calls > 8
    again = sf.fit(measure.CircleModel, points, initial=own.model, max_iterations=0)
    assert again.model.radius == pytest.approx(own.model.radius, rel=1e-3)
