import cv2
import numpy as np
import pytest
from command_line import K, R, T, project, scene
from scipy.spatial.transform import Rotation

from sigmafree.compat import cv2 as ours

LENS = np.array([-0.2, 0.05, 1e-3, -1e-3, 0])
MASK, PARAMS = np.zeros((300, 1), np.uint8), cv2.UsacParams()
CALLS = [
    ("findHomography", "homography", (cv2.RANSAC,)),
    ("findHomography", "homography", (cv2.USAC_PROSAC, 3.0, None, 500, 0.99)),
    ("findHomography", "homography", (PARAMS,)),
    ("findFundamentalMat", "fundamental", ()),
    ("findFundamentalMat", "fundamental", (cv2.FM_RANSAC, 2.0, 0.99, MASK)),
    ("findFundamentalMat", "fundamental", (cv2.USAC_MAGSAC, 2.0, 0.99, 1000)),
    ("findEssentialMat", "fundamental", (K, cv2.RANSAC, 0.999, 2.0)),
    ("findEssentialMat", "fundamental", (800.0, (320, 240), cv2.LMEDS)),
    ("findEssentialMat", "fundamental", (K, None, K, np.zeros(5), cv2.RANSAC, 0.999, 2.0)),
    ("findEssentialMat", "fundamental", (K, K, np.zeros(4), np.zeros(4), PARAMS)),
    ("estimateAffine2D", "affine", ()),
    ("estimateAffine2D", "affine", (None, cv2.RANSAC, 3.0, 2000, 0.99, 10)),
    ("estimateAffine2D", "affine", (PARAMS,)),
    ("estimateAffinePartial2D", "affine", (None, cv2.LMEDS)),
]


def form(results):
    return [(part.shape, part.dtype) if isinstance(part, np.ndarray) else part for part in results]


@pytest.mark.parametrize("shape", [(-1, 2), (-1, 1, 2), (1, -1, 2)])
@pytest.mark.parametrize(("call", "name", "arguments"), CALLS)
def test_results_have_opencvs_form_and_inliers(call, name, arguments, shape):
    points = [side.astype(np.float32).reshape(shape) for side in scene(name)]
    theirs = [part.copy() for part in getattr(cv2, call)(*points, *arguments)]
    mine = getattr(ours, call)(*points, *arguments)
    assert form(mine) == form(theirs)
    assert (mine[1] == theirs[1]).mean() > 0.85
    assert "Affine" in call or (np.linalg.norm(mine[0]) if "Essential" in call else mine[0][2, 2]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "rows"),
    [("findHomography", 4), ("findFundamentalMat", 8), ("estimateAffine2D", 3), ("estimateAffinePartial2D", 2)],
)
def test_the_fewest_points_and_failures_are_as_in_opencv(call, rows):
    x1, x2 = (side.astype(np.float32) for side in scene("homography" if rows < 8 else "fundamental"))
    for points in ((x1[:rows], x2[:rows]), (x1[[0] * 30], x2[[0] * 30])):
        mine, theirs = getattr(ours, call)(*points), getattr(cv2, call)(*points)
        assert form(mine) == form(theirs)
        assert rows == 8 or np.array_equal(mine[1], theirs[1])
        assert rows == 8 or mine[0] is None or np.allclose(mine[0], theirs[0], rtol=1e-3, atol=1e-5)
    assert ours.findFundamentalMat(x1[:6], x2[:6]) == ours.findEssentialMat(x1[:4], x2[:4], K) == (None, None)


@pytest.mark.parametrize("rows", range(5, 16))
def test_a_few_clicked_points_give_a_homography(rows):
    for seed in range(5):
        x1, x2 = scene("homography", seed=seed)
        H, mask = ours.findHomography(x1[:rows], x2[:rows])
        assert mask.sum() >= 4
        assert np.median(np.abs(cv2.perspectiveTransform(x1[None, :rows], H) - x2[:rows])) < 2


def test_method_zero_is_least_squares_on_all_points():
    x1, x2 = scene("homography")
    x1, x2 = x1[:200], x2[:200] + 8 * (np.arange(200) < 30)[:, None]
    mine, theirs = (cv2.perspectiveTransform(x1[None], module.findHomography(x1, x2, 0)[0]) for module in (ours, cv2))
    assert np.abs(mine - theirs).max() < 0.05


def test_a_homography_feeds_warp_perspective():
    image = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 255, (480, 640)), (0, 0), 6)
    mine, theirs = (
        module.warpPerspective(image, module.findHomography(*scene("homography"), module.RANSAC)[0], (640, 480))
        for module in (ours, cv2)
    )
    assert np.median(np.abs(mine - theirs)) < 0.2


def test_an_essential_matrix_feeds_recover_pose():
    x1, x2 = scene("fundamental")
    E, mask = ours.findEssentialMat(x1, x2, cameraMatrix=K)
    count, rotation, t, _ = cv2.recoverPose(E, x1, x2, K, mask=mask)
    assert count > 195
    assert np.allclose(np.c_[rotation, t], np.c_[R, T], atol=0.02)


def test_a_planar_scene_gives_a_matrix_and_a_warning():
    with pytest.warns(ours.DegenerateWarning):
        assert ours.findFundamentalMat(*scene("homography"))[0].shape == (3, 3)


@pytest.mark.parametrize("rvec", [[0, 0, 0], [0.1, -0.2, 0.3], [0, np.pi, 0], [-2, 2, 1]])
@pytest.mark.parametrize("rows", [4, 6, 300])
def test_pnp_through_a_lens(rvec, rows):
    rotation = Rotation.from_rotvec(rvec)
    X = rotation.inv().apply(scene("rigid")[0][:rows] - T)
    x = cv2.projectPoints(X, np.array(rvec, float), T, K, LENS)[0]
    x[200:] = x[:199:-1]
    mine = ours.solvePnPRansac(X, x, K, LENS)
    assert form(mine) == form(cv2.solvePnPRansac(X, x, K, LENS, reprojectionError=0.01))
    assert (Rotation.from_rotvec(mine[1].ravel()) * rotation.inv()).magnitude() < 1e-6
    assert np.allclose(mine[2].ravel(), T, atol=1e-6)
    assert np.allclose(ours._rotation_matrix(rvec), rotation.as_matrix())


def test_pnp_guess_params_and_failure():
    x, X = scene("absolute-pose")
    rvec, tvec = cv2.Rodrigues(R)[0], T[:, None] + 0.001
    found = ours.solvePnPRansac(X, x, K, None, rvec, tvec, True, 1)
    assert found[1] is rvec
    assert len(found[3]) > 195
    mine, theirs = (module.solvePnPRansac(X, x, K.copy(), None, params=PARAMS) for module in (ours, cv2))
    assert form(mine[:4]) == form(theirs[:4])
    same = X[[0] * 30], project(X[[0] * 30]), K, None
    assert form(ours.solvePnPRansac(*same)) == form(cv2.solvePnPRansac(*same))


@pytest.mark.parametrize("guessed", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 1)])
def test_a_guess_is_overwritten_only_where_opencv_does(shape, dtype, guessed):
    x, X = scene("absolute-pose")
    guess, seen = np.array([[0.04, -0.2, 0.1], T], dtype).reshape(2, *shape), []
    for module in (cv2, ours):
        rvec, tvec = guess.copy()
        found = module.solvePnPRansac(X, x, K, None, rvec, tvec, guessed)
        seen.append((form(found[:3]), found[1] is rvec, np.array_equal([rvec, tvec], guess)))
    assert seen[0] == seen[1]
    assert np.allclose(cv2.Rodrigues(found[1])[0], R, atol=0.01)


@pytest.mark.parametrize(("call", "name", "arguments"), CALLS)
def test_umats_give_the_same_results_with_a_umat_as_the_mask(call, name, arguments):
    arguments = *scene(name), *arguments
    umats = [cv2.UMat(each) if np.ndim(each) == 2 else each for each in arguments]
    (matrix, mask), expected = getattr(ours, call)(*umats), getattr(ours, call)(*arguments)
    assert np.array_equal(matrix, expected[0])
    assert np.array_equal(mask.get(), expected[1])


def test_a_umat_is_filled_as_an_output():
    mask = cv2.UMat(np.zeros((300, 1), np.uint8))
    ours.findHomography(*scene("homography"), mask=mask)
    assert mask.get().sum() == 210
    x, X = scene("absolute-pose")
    assert np.allclose(ours.solvePnPRansac(cv2.UMat(X), x, K, None)[2].get().ravel(), T, atol=0.02)


@pytest.mark.parametrize("threshold", [np.inf, 1e300, np.finfo(np.float32).max])
@pytest.mark.parametrize("call", ["findHomography", "estimateAffine2D", "estimateAffinePartial2D"])
def test_an_infinite_threshold_takes_every_row(call, threshold):
    x1, x2 = scene("affine")
    mine, theirs = (
        getattr(module, call)(x1, x2, method=cv2.RANSAC, ransacReprojThreshold=threshold) for module in (ours, cv2)
    )
    assert mine[1].all()
    assert np.allclose(mine[0], theirs[0], rtol=0.02, atol=0.01)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (-1, -1)])
def test_a_negative_focal_length(signs):
    flipped, X = K * [*signs, 1], scene("rigid")[0]
    x1, x2 = (cv2.projectPoints(X, r, t, flipped, LENS)[0] for r, t in ((np.eye(3), 0 * T), (R, T)))
    found, matrix, rvec, tvec, _ = ours.solvePnPRansac(X, x2, flipped, LENS, params=PARAMS)
    assert found
    assert np.array_equal(matrix, flipped)
    assert np.allclose(np.c_[cv2.Rodrigues(rvec)[0], tvec], np.c_[R, T], atol=1e-6)
    E, true = ours.findEssentialMat(x1, x2, flipped, LENS, flipped, LENS)[0], np.cross(np.eye(3), T) @ R
    assert abs(np.vdot(E, true)) == pytest.approx(np.linalg.norm(true))


def test_the_last_entry_of_a_camera_matrix_is_ignored_as_in_opencv():
    x, X = scene("absolute-pose")
    for module in (ours, cv2):
        assert np.allclose(module.solvePnPRansac(X, x / 2, K / 2, None)[2].ravel(), T, atol=0.02)


@pytest.mark.parametrize("solver", [cv2.FM_7POINT, cv2.FM_8POINT])
@pytest.mark.parametrize("method", [cv2.FM_RANSAC, cv2.FM_LMEDS])
def test_a_solver_may_be_added_to_a_method(method, solver):
    points = scene("fundamental")
    assert np.array_equal(*(ours.findFundamentalMat(*points, flag, 2.0)[0] for flag in (method, method + solver)))


@pytest.mark.parametrize("sign", [1, -1])
def test_usac_estimates_a_camera_matrix_that_is_not_given(sign):
    x, X = scene("absolute-pose")
    x[:, 1] = 240 + sign * (x[:, 1] - 240)
    mine = ours.solvePnPRansac(X, x, None, None, params=PARAMS)
    assert form(mine[:4]) == form(cv2.solvePnPRansac(X, x, None, None, params=PARAMS)[:4])
    assert np.allclose(mine[1], K * [1, sign, 1], atol=8)
    assert np.allclose(np.c_[cv2.Rodrigues(mine[2])[0], mine[3]], np.c_[R, T], atol=0.06)
    assert (mine[4] < 210).sum() > 195
    assert ours.solvePnPRansac(X[[0] * 30], x[[0] * 30], None, None, params=PARAMS) == (False, *[None] * 4)


@pytest.mark.parametrize(("method", "copies"), [(0, 1), (0, 3), (cv2.RANSAC, 1)])
def test_a_crossed_quadrilateral_has_a_homography(method, copies):
    square, crossed = [[0, 0], [100, 0], [100, 100], [0, 100]], [[0, 0], [100, 10], [5, 100], [110, 120]]
    x1, x2 = (np.vstack([np.add(corners, float(k)) for k in range(copies)]) for corners in (square, crossed))
    (mine, mask), (theirs, _) = (module.findHomography(x1, x2, method) for module in (ours, cv2))
    assert np.allclose(mine, theirs, atol=1e-3)
    assert mask.all()
    assert ours.findHomography(x1[:, [0, 0]], x2, method)[0] is None


def test_a_star_import_gives_opencvs_names_and_our_calls():
    mine = {}
    exec("from sigmafree.compat.cv2 import *", mine)
    differing = {name for name in dir(cv2) if name[0] != "_" and mine[name] is not getattr(cv2, name)}
    assert differing == {call for call, *_ in CALLS} | {"solvePnPRansac"}
    assert not {"Camera", "as_real", "warnings"} & mine.keys()
