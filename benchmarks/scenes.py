"""A generated scene for every model, with exactly Gaussian noise and uniform outliers, about one unit across."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

import sigmafree as sf
from sigmafree.cli.models import MODELS
from sigmafree.models.formula import Formula

K = np.array([[0.9, 0, 0.5], [0, 0.9, 0.5], [0, 0, 1]])
MATCHES = ["homography", "affine", "fundamental", "relative_pose", "absolute_pose"]
MOTIONS = ["rigid", "rigid_2d", "similarity", "similarity_2d"]
SHAPES = ["line", "line_3d", "plane", "circle", "circle_3d", "sphere", "cylinder"]
# A later model with no generator here gets one from its declaration.
CLASSES = {name.replace("-", "_"): getattr(sf, model) for name, model in MODELS.items()}
DECLARED = [name for name in CLASSES if name not in (*MATCHES, *MOTIONS, *SHAPES, "linear")]
CURVED, REGRESSIONS = ["ellipse", "cone", "torus"], ["linear", "polynomial", "curve"]
GEOMETRIC = MATCHES + MOTIONS + SHAPES + [name for name in DECLARED if name not in REGRESSIONS]
NAMES = GEOMETRIC + REGRESSIONS
FORMULA = "a * exp(-x / tau) + c"


def keywords_of(name):
    """What a model needs besides its arrays."""
    return {"polynomial": {"degree": 3}, "curve": {"f": FORMULA, "p0": [1, 0.5, 0.1]}}.get(name, {})


@dataclass
class Scene:
    truth: object
    arrays: tuple
    cameras: tuple
    labels: np.ndarray

    @property
    def keywords(self):
        return keywords_of(type(self.truth).__name__.lower())

    def fit(self, **options):
        return sf.fit(type(self.truth), *self.arrays, *self.cameras, **self.keywords | options)


def rotation(rng, dim, size=None):
    if dim == 2:
        return Rotation.from_rotvec([0, 0, rng.uniform(-3, 3)]).as_matrix()[:2, :2]
    return (Rotation.random(rng=rng) if size is None else Rotation.from_rotvec(rng.normal(0, size, 3))).as_matrix()


def positive(vector):
    return vector * np.sign(vector.flat[np.abs(vector).argmax()])


def two_views(name, rng, n):
    """The model, its arrays, and which of them are noisy."""
    pixels, R = rng.uniform(0, 1, (n, 2)), rotation(rng, 3, 0.08)
    t = positive(np.array([1, 0.2, 0.3]) + rng.normal(0, 0.2, 3))
    t /= np.linalg.norm(t)
    if name in ("homography", "affine"):
        H = K @ (R + np.outer(t, [0.03, -0.04, 0.2])) @ np.linalg.inv(K)
        model = sf.Homography(H / H[2, 2]) if name == "homography" else sf.Affine(np.r_[H[:2], [[0, 0, 1]]])
        return model, [pixels, model.apply(pixels)], [1]
    X = np.c_[pixels, np.ones(n)] @ np.linalg.inv(K).T * rng.uniform(2.5, 7, (n, 1))
    camera = sf.Camera(K)
    seen = camera.project(X @ R.T + t)
    if name == "absolute_pose":
        return sf.AbsolutePose(R, t, camera), [seen, X], [0]
    model = sf.RelativePose(R, t, camera, camera)
    if name == "fundamental":
        F = np.linalg.inv(K).T @ model.essential @ np.linalg.inv(K)
        model = sf.Fundamental(positive(F) / np.linalg.norm(F))
    return model, [pixels, seen], [0, 1]


def motion(name, rng, n):
    dim = 2 if name.endswith("2d") else 3
    R, t, a = rotation(rng, dim), rng.normal(size=dim), rng.uniform(0, 1, (n, dim))
    model = sf.Rigid(R, t) if name.startswith("rigid") else sf.Similarity(R, t, rng.uniform(0.8, 1.25))
    return model, [a, model.apply(a)], [1]


def shape(name, rng, n):
    dim = 2 if name in ("line", "circle") else 3
    axes, middle, local = rotation(rng, dim), np.full(dim, 0.5), rng.uniform(-0.45, 0.45, (n, dim))
    if name.startswith("line"):
        local[:, 1:], model = 0, sf.Line(middle, positive(axes[0]))
    elif name == "plane":
        local[:, 0], model = 0, sf.Plane(positive(axes[0]), -positive(axes[0]) @ middle)
    elif name == "circle_3d":
        local[:, 0], model = 0, sf.Circle(middle, 0.3, positive(axes[0]))
        local *= 0.3 / np.linalg.norm(local, axis=1, keepdims=True)
    else:
        across = slice(name == "cylinder", None)
        local[:, across] *= 0.3 / np.linalg.norm(local[:, across], axis=1, keepdims=True)
        kind = sf.Circle if name == "circle" else sf.Sphere
        model = sf.Cylinder(middle, positive(axes[0]), 0.3) if name == "cylinder" else kind(middle, 0.3)
    return model, [middle + local @ axes], [0]


def curved(name, rng, n, arc=2 * np.pi):
    turn, other = rng.uniform(0, arc, n), rng.uniform(0, 1, n)
    spokes = np.c_[np.cos(turn), np.sin(turn)]
    if name == "ellipse":
        model = sf.Ellipse(np.full(2, 0.5), np.array([0.4, rng.uniform(0.15, 0.3)]), rng.uniform(0, np.pi))
        c, s = np.cos(model.angle), np.sin(model.angle)
        return model, [0.5 + spokes * model.axes @ [[c, s], [-s, c]]], [0]
    axes, middle = rotation(rng, 3), np.full(3, 0.5)
    if name == "cone":
        slope, height = rng.uniform(0.2, 0.6), 0.6 * other - 0.3
        model, radius = sf.Cone(middle - 0.2 / slope * axes[2], axes[2], np.arctan(slope)), 0.2 + slope * height
    else:
        model = sf.Torus(middle, positive(axes[2]), 0.3, rng.uniform(0.08, 0.15))
        radius, height = model.minor_radius * np.array([np.cos(2 * np.pi * other), np.sin(2 * np.pi * other)])
        radius += 0.3
    return model, [middle + np.c_[radius[:, None] * spokes, height] @ axes], [0]


def regression(name, rng, n):
    if name == "linear":
        model, X = sf.Linear(rng.uniform(0.2, 0.5, 3), rng.normal()), rng.uniform(0, 1, (n, 3))
        return model, [X, model.predict(X)], [1]
    if name == "polynomial":
        model = sf.Polynomial(rng.uniform(0.2, 0.5, 4))
    else:
        model = sf.Curve(np.array([1, 0.3, 0.2]) * rng.uniform(0.8, 1.2, 3), Formula(FORMULA, ["x"], None))
    x = rng.uniform(0, 1, (n, 1))
    return model, [x, model.predict(x[:, 0])[:, None]], [1]


def declared(name, rng, n):
    """The model that best fits a few random rows, and more rows that Newton's method moves onto it."""
    kind = CLASSES[name]
    inputs, cameras = [each for each in kind.inputs if not each.optional], (K,) * len(kind.cameras)
    first = rng.uniform(0, 1, (n + 12, max(each.widths[-1] for each in inputs)))
    arrays = [rng.normal(first[:, : each.widths[-1]], 0.1) for each in inputs]
    model = sf.fit(kind, *(array[n:] for array in arrays), *cameras, **sf.ransac_1981(10, 0)).model
    *fixed, moving = (array[:n] for array in arrays)
    for _ in range(8):
        distances = model.residuals(*fixed, moving)[:, None]
        nudges = 1e-4 * np.maximum(distances, 1e-9) * np.eye(moving.shape[1])[:, None]
        ahead, behind = (np.array([model.residuals(*fixed, moving + s * d) for d in nudges]).T for s in (1, -1))
        slopes = (ahead**2 - behind**2) / (4 * nudges.sum(0))  # Of half the squared distance, which is smooth.
        moving = moving - slopes * distances**2 / np.maximum(np.square(slopes).sum(1, keepdims=True), 1e-300) * (
            distances > 1e-15
        )
    return model, [*fixed, moving], [len(fixed)]


def scene(name, rng, inliers=140, outliers=60, noise=1e-3):
    n = inliers + outliers
    make = two_views if name in MATCHES else motion if name in MOTIONS else shape if name in SHAPES else regression
    make = curved if name in CURVED else declared if name in DECLARED and name not in REGRESSIONS else make
    truth, arrays, noisy = make(name, rng, n)
    labels = rng.permutation(n) < inliers
    for index in noisy:
        arrays[index] = rng.normal(arrays[index], noise)
    mixed = arrays[noisy[-1]]
    low, high = (0, 1) if name in SHAPES + CURVED or not n else (mixed.min(0), mixed.max(0))
    mixed[~labels] = rng.uniform(low, high, mixed[~labels].shape)
    return Scene(truth, tuple(arrays), (K,) * len(truth.cameras), labels)


def standard_scores(fit, truth):
    """Each parameter's error over its standard error; a line's point, which may slide, and constants are left out."""
    errors, offsets = fit.standard_errors, fit.model.offsets_from(truth)
    pairs = np.hstack([np.c_[np.ravel(offsets[name]), np.ravel(errors[name])].T for name in errors if name != "point"])
    return pairs[0, pairs[1] > 0] / pairs[1, pairs[1] > 0]
