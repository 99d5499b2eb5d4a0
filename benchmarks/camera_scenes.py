"""Generated scenes for the cameras' options: estimated lenses, gravity, rays, wide lenses, rigs and single points."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

import sigmafree as sf

GUESS = sf.Camera.guess(1000, 800)
FISHEYE = sf.Camera([[250, 0, 500], [0, 255, 500], [0, 0, 1]], [0.02, -0.004, 0, 0], "fisheye")  # Over 220 degrees.
PANORAMA = sf.Camera.from_colmap({"model": "EQUIRECTANGULAR", "params": [4000, 2000]})
LENSES = {"rays": None, "fisheye": FISHEYE, "panorama": PANORAMA}
RAY_PIXEL = 1e-3  # Radians that stand for a pixel.
NAMES = [
    *(f"absolute {option}" for option in ("focal", "focal+distortion", "gravity", *LENSES)),
    *(f"relative {option}" for option in ("focal", "shared_focal", "gravity", *LENSES)),
    *(f"rotation {option}" for option in ("shared_focal", "rays", "panorama")),
    *(f"rig {option}" for option in ("pinhole", "gravity", "rays")),
    "point pinhole",
]


@dataclass
class Scene:
    truth: object
    arguments: tuple
    labels: np.ndarray
    sigma: float
    keywords: dict = field(default_factory=dict)

    def fit(self, **options):
        return sf.fit(type(self.truth), *self.arguments, **self.keywords | options)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def rays_in_view(rng, camera, n):
    if camera is None or camera is PANORAMA:
        return unit(rng.normal(size=(n, 3)))
    if camera is FISHEYE:
        z, turn = rng.uniform(-0.2, 1, n), rng.uniform(0, 2 * np.pi, n)
        return np.c_[np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    return camera.rays(rng.uniform(0, [1000, 800], (n, 2)))


def seen(rng, camera, points, noise, labels=True):
    """Noisy pixels, or rays. Those whose label is false are anywhere."""
    points = np.where(np.reshape(labels, (-1, 1)), points, rays_in_view(rng, camera, len(points)))
    return rng.normal(unit(points), noise * RAY_PIXEL) if camera is None else rng.normal(camera.project(points), noise)


def lens(rng, option):
    if option in LENSES:
        return LENSES[option]
    camera = GUESS.zoomed(np.exp(rng.uniform(-0.6, 0.6))) if "focal" in option else GUESS
    return sf.Camera(camera.K, [rng.uniform(-0.1, 0.1)], "radial") if "distortion" in option else camera


def _absolute(rng, option, labels, noise):
    camera, R, t = lens(rng, option), Rotation.random(rng=rng).as_matrix(), rng.normal(size=3)
    points = rays_in_view(rng, camera, len(labels)) * rng.uniform(3, 9, (len(labels), 1))
    x, given = seen(rng, camera, points, noise, labels), GUESS if "focal" in option else camera
    return sf.AbsolutePose(R, t, camera), (x, (points - t) @ R, given), R[:, 2] * rng.choice([-9.8, 1])


def _two_views(rng, option, labels, noise, moves=True):
    first = lens(rng, option)
    second = lens(rng, option) if option == "focal" else first
    narrow = option not in LENSES
    # A sideways turn about a point that neither camera looks at fixes both focal lengths.
    turn = rng.normal([0.12, -0.15, 0], 0.02) if narrow or first is FISHEYE else rng.normal(size=3)
    R, t = Rotation.from_rotvec(turn).as_matrix(), unit(rng.normal([1, 0, 0.2], 0.1 if narrow else 1)) * moves
    points = rays_in_view(rng, first, len(labels)) * rng.uniform(4, 12, (len(labels), 1))
    x1, x2 = seen(rng, first, points, noise * moves), seen(rng, second, points @ R.T + t, noise, labels)
    truth = sf.RelativePose(R, t, first, second) if moves else sf.Rotation(R, first, second)
    vertical = rng.normal(size=3)
    return truth, (x1, x2, *[GUESS if "focal" in option else first] * 2), (vertical, R @ vertical)


def _rig(rng, option, labels, noise):
    camera, index = lens(rng, option), rng.integers(3, size=len(labels))
    R, t = Rotation.random(rng=rng).as_matrix(), rng.normal(size=3)
    turns, shifts = Rotation.random(3, rng=rng).as_matrix(), rng.normal(0, 0.5, (3, 3))
    points = rays_in_view(rng, camera, len(labels)) * rng.uniform(3, 9, (len(labels), 1))
    X = (np.einsum("ni,nij->nj", points - shifts[index], turns[index]) - t) @ R
    rig = tuple(sf.AbsolutePose(*pose, camera) for pose in zip(turns, shifts, strict=True))
    return sf.RigPose(R, t, rig), (seen(rng, camera, points, noise, labels), X, index, camera, rig), R[:, 2]


def _point(rng, option, labels, noise):
    point, turns = rng.normal(size=3), Rotation.from_rotvec(rng.normal(0, 0.3, (len(labels), 3))).as_matrix()
    points = rays_in_view(rng, GUESS, len(labels)) * rng.uniform(3, 9, (len(labels), 1))
    poses = np.concatenate((turns, (points - turns @ point)[..., None]), axis=2)
    return sf.Point(point), (seen(rng, GUESS, points, noise, labels), poses, GUESS), None


def scene(name, rng, inliers=140, outliers=60, noise=0.5):
    kind, option = name.split()
    labels = rng.permutation(inliers + outliers) < inliers
    if kind in ("relative", "rotation"):
        truth, arguments, gravity = _two_views(rng, option, labels, noise, kind == "relative")
    else:
        truth, arguments, gravity = {"absolute": _absolute, "rig": _rig, "point": _point}[kind](
            rng, option, labels, noise
        )
    keywords = {"estimate": option} if "focal" in option else {"gravity": gravity} if option == "gravity" else {}
    return Scene(truth, arguments, labels, noise * (RAY_PIXEL if option == "rays" else 1), keywords)


def standard_scores(fit, truth):
    """Each parameter's error over its standard error."""
    errors, offsets = fit.standard_errors, fit.model.offsets_from(truth)
    return np.hstack([np.ravel(offsets[name]) / np.ravel(errors[name]) for name in errors])
