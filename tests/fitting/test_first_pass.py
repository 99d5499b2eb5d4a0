"""The compiled first pass, against the same stages called one by one."""

import gc
import weakref

import numpy as np
import pytest
from scenes import GEOMETRIC, scene
from scipy.spatial.transform import Rotation

import sigmafree as sf
from sigmafree.fitting import first_pass, pipeline

K = np.array([[1000, 0, 600], [0, 1000, 450], [0, 0, 1.0]])
SIZES = [(70, 30, 1e-3), (20, 2, 1e-3), (150, 450, 3e-3), (100, 0, 1e-3), (50, 50, 0), (4000, 1500, 1e-3), (0, 60, 1)]


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setattr(first_pass, "WORTH_COMPILING", 0)


@pytest.mark.parametrize("name", [name for name in GEOMETRIC if name not in ("ellipse", "cone", "torus")])
def test_it_changes_no_result(rng, monkeypatch, name):
    cases = [scene(name, rng, *size) for size in SIZES]
    options = [
        {"quality": rng.integers(50, size=n), "noise": rng.uniform(1, 1.2, n)} if k % 2 else {}
        for k, n in enumerate(len(case.labels) for case in cases)
    ]
    quick = [case.fit(**own) for case, own in zip(cases, options, strict=True)]
    monkeypatch.setattr(pipeline, "first_pass", lambda *_: None)
    for fit, case, own in zip(quick, cases, options, strict=True):
        slow = case.fit(**own)
        assert (fit.status, fit.iterations) == (slow.status, slow.iterations)
        assert np.array_equal(fit.inliers, slow.inliers)
        np.testing.assert_allclose(fit.residuals, slow.residuals, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["line", "plane", "affine", "homography", "rigid", "fundamental", "absolute_pose"])
def test_a_usual_problem_needs_no_selection_in_python(rng, monkeypatch, name):
    calls, select = [], pipeline.select
    monkeypatch.setattr(pipeline, "select", lambda *given: calls.append(1) or select(*given))
    assert all(scene(name, rng, 70, 30, 1e-3).fit() for _ in range(40))
    assert len(calls) < 8


@pytest.mark.parametrize("name", ["relative_pose", "absolute_pose", "fundamental"])
def test_a_usual_pose_meets_its_rivals_in_the_compiled_call(rng, monkeypatch, name):
    calls, depth_of = [], pipeline.depth_of
    monkeypatch.setattr(pipeline, "depth_of", lambda *given: calls.append(1) or depth_of(*given))
    assert all(scene(name, rng, 70, 30, 1e-3).fit() for _ in range(40))
    assert len(calls) < 10


def shallow_views(rng):
    """Near the edge between one pose, two and none: a short or long step, before a flat or deep scene."""
    rays = np.c_[rng.uniform(-1, 1, (120, 2)) * 10 ** rng.uniform(-1.5, -0.3), np.ones(120)]
    relief = rng.normal(0, 10 ** rng.uniform(-3, -1), 120)
    X = rays * ((5 + 5 * relief) / (rays @ [*rng.normal(0, 0.2, 2), 1]))[:, None]
    moved = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(X) + rng.normal(size=3) * 10 ** rng.uniform(-2.5, -0.3)
    x1, x2 = (rng.normal(sf.Camera(K).project(each), 0.5) for each in (X, moved))
    x2[:30] = rng.permutation(x2[:30])
    return (sf.RelativePose, x1, x2, K, K), (sf.AbsolutePose, x2, X, K), (sf.Fundamental, x1, x2)


def test_it_misses_no_rival(rng, monkeypatch):
    cases = [case for _ in range(150) for case in shallow_views(rng)]
    quick = [sf.fit(*case) for case in cases]
    assert sum(fit.alternative is not None for fit in quick) > 10 < sum(fit.simpler is not None for fit in quick)
    monkeypatch.setattr(pipeline, "first_pass", lambda *_: None)
    for fit, case in zip(quick, cases, strict=True):
        slow = sf.fit(*case)
        assert slow.reason == fit.reason
        np.testing.assert_allclose(fit.residuals, slow.residuals, rtol=1e-4, atol=1e-5)


def test_nothing_keeps_the_callers_rows(rng):
    class Mean:
        sample_size = 1

        @classmethod
        def from_sample(cls, rows):
            model = cls()
            model.mean = rows.mean(0)
            return model

        def residuals(self, rows):
            return rows - self.mean

    for model in (sf.Line, Mean):
        kept = weakref.ref(rows := rng.normal(size=(100, 2)))
        sf.fit(model, rows)
        del rows
        gc.collect()
        assert kept() is None
