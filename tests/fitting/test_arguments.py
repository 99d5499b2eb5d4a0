from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scenes import K, scene

import sigmafree as sf

XY, XYZ = np.random.default_rng(0).uniform(size=(2, 30, 3))
XY = XY[:, :2]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: sf.fit_homography(XY, XY[:20]), "x2 has 20 rows, but x1 has 30"),
        (lambda: sf.fit_homography(XYZ, XY), r"x1 must have shape \(N, 2\)"),
        (lambda: sf.fit_plane(XY), "points"),
        (lambda: sf.fit_plane([[1, 2, 3], [1, 2]]), "points"),
        (lambda: sf.fit_plane(XYZ.astype(complex)), "points"),
        (lambda: sf.fit_line([["a", "b"]]), "points"),
        (lambda: sf.fit_line(None), "points"),
        (lambda: sf.fit_rigid(XYZ, XY), "b has 2 columns"),
        (lambda: sf.fit_linear(XYZ, XY), "y must"),
        (lambda: sf.fit_linear(np.zeros((3, 1001)), np.zeros(3)), "X must"),
        (lambda: sf.fit_cylinder(XYZ, XYZ[1:]), "normals"),
        (lambda: sf.fit_relative_pose(XY, XY, K, np.zeros((3, 3))), "camera2"),
        (lambda: sf.fit_absolute_pose(XY, XYZ, K.T), "camera"),
        (lambda: sf.fit_fundamental(XY, XY, solver="6-point"), "solver"),
        (lambda: sf.fit("plane", XYZ), "model"),
        (lambda: sf.fit_line(XY, sampler=sf.samplers.Prosac()), "quality"),
        (lambda: sf.fit_line(XY, threshold=1, score=sf.scores.Msac(1)), "not both"),
        (lambda: sf.fit_line(XY, initial=sf.Plane(np.ones(3), 0.0)), "initial"),
        (lambda: sf.fit_line(XY, initial=sf.Line(np.zeros(2), np.zeros(2))), "initial"),
    ],
)
def test_malformed_input_is_named(call, named):
    with pytest.raises(ValueError, match=named):
        call()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("quality", np.ones(29)),
        ("features", np.ones((29, 4))),
        ("threshold", -1),
        ("score", sf.scores.Msac),
        ("sampler", "uniform"),
        ("seed", 0.5),
        ("max_iterations", -1),
        ("confidence", 99),
        ("time_limit", 0),
        ("min_inliers", 2.5),
        ("refine", True),
        ("accept", 1),
        ("radius", (1, 2)),
        ("max_angle", 5),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        sf.fit_line(XY, **{name: value})


def test_a_misspelt_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="treshold"):
        sf.fit_homography(XY, XY, treshold=3)


@pytest.mark.parametrize("rows", [[], np.empty((0, 3)), XYZ[:2], np.full((9, 3), np.nan)])
def test_too_few_rows_are_no_model(rows):
    fit = sf.fit_plane(rows)
    assert (fit.status, fit.model, len(fit.inliers)) == (sf.NO_MODEL, None, len(rows))
    assert "a plane needs 3" in fit.reason


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        read_only,
        lambda a: pd.DataFrame(a).astype("Float64"),
        lambda a: a[:, None],
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.uint16),
        lambda a: a.astype(">f8"),
        lambda a: np.c_[a, a][:, :2],
        lambda a: pytest.importorskip("torch").tensor(a, requires_grad=True),
    ],
)
def test_any_form_of_array_gives_the_same_fit_and_is_left_alone(rng, form):
    x1, x2 = (np.round(1000 * (x + 2)) for x in scene("homography", rng).arrays)
    given, spare = (form(x1), form(x2)), x1.copy()
    assert np.array_equal(sf.fit_homography(*given).model.matrix, sf.fit_homography(x1, x2).model.matrix)
    assert np.array_equal(x1, spare)


def test_masked_and_missing_rows_are_outliers(rng):
    case = scene("line", rng)
    hidden = np.flatnonzero(case.labels)[:5]
    masked, frame = np.ma.array(case.arrays[0], copy=True), pd.DataFrame(case.arrays[0]).astype("Float64")
    masked[hidden, 0], frame.iloc[hidden, 1] = np.ma.masked, pd.NA
    for points in (masked, frame):
        fit = sf.fit_line(points)
        assert fit.n_inliers > 125
        assert np.isinf(fit.residuals[hidden]).all()
        assert not fit.probabilities[hidden].any()


@pytest.mark.parametrize("kind", [np.float32, np.float16, np.array, Fraction, Decimal, np.longdouble])
def test_options_take_any_real_scalar(rng, kind):
    case, plain = scene("plane", rng), {"threshold": 2**-8, "confidence": 0.875, "time_limit": 64.0, "max_angle": 90.0}
    given = {name: kind(value) for name, value in plain.items()}
    fit = case.fit(**given, direction=[0, 0, 1], max_iterations=np.array(99), min_inliers=np.uint8(5))
    assert np.array_equal(fit.residuals, case.fit(**plain, direction=[0, 0, 1], max_iterations=99).residuals)
    assert sf.scores.ScaleFree(kind(0.5)) == sf.scores.ScaleFree(0.5)


def test_a_matchers_batch_of_one(rng):
    torch = pytest.importorskip("torch")
    case, quality = scene("homography", rng), torch.rand(1, 200).bfloat16()
    fit = sf.fit_homography(*(torch.tensor(x)[None] for x in case.arrays), quality=quality)
    assert np.array_equal(fit.residuals, case.fit(quality=quality[0].float().numpy()).residuals)


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("homography", lambda model: 3 * model.matrix),
        ("fundamental", lambda model: model.matrix.tolist()),
        ("affine", lambda model: model.matrix[:2]),
        ("similarity", lambda model: model.matrix),
        ("rigid_2d", lambda model: model.matrix[:2]),
        ("rigid", lambda model: (model.R, model.t)),
        ("relative_pose", lambda model: (model.R, model.t[:, None])),
        ("absolute_pose", lambda model: np.c_[model.R, model.t]),
        ("rotation", lambda model: model.R),
        ("plane", lambda model: (model.normal, model.offset)),
        ("circle", lambda model: {"center": model.center, "radius": model.radius}),
    ],
)
def test_an_initial_model_in_plain_numbers(rng, name, plain):
    case = scene(name, rng)
    fits = [case.fit(initial=given, max_iterations=0, refine="none") for given in (case.truth, plain(case.truth))]
    np.testing.assert_allclose(fits[1].residuals, fits[0].residuals, atol=1e-9)


@pytest.mark.parametrize("noise", [np.ones(29), np.zeros(30), np.r_[np.nan, np.ones(29)], -np.ones(30)])
def test_bad_noise_is_named(noise):
    with pytest.raises(ValueError, match="noise"):
        sf.fit_line(XY, noise=noise)
