"""The compiled first pass, against the same stages called one by one."""

import numpy as np
import pytest
from scenes import GEOMETRIC, scene

from sigmafree.fitting import first_pass, pipeline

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
