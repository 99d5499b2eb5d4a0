import json
import pickle

import numpy as np
import pytest
from scenes import NAMES, scene

import sigmafree as sf


@pytest.mark.parametrize("name", NAMES)
def test_pickles_prints_and_converts(rng, name):
    fit = scene(name, rng).fit()
    copy, data = pickle.loads(pickle.dumps(fit)), json.loads(fit.to_json())
    assert copy.to_json() == fit.to_json()
    assert np.array_equal(copy.covariance, fit.covariance)
    assert (data["version"], data["status"], data["kind"]) == (1, "OK", type(fit.model).__name__)
    assert (data["sigma"], data["inliers"]) == (fit.sigma, fit.inliers.tolist())
    for field in fit.model.parameters:
        assert np.array_equal(data["model"][field], getattr(fit.model, field))
    assert sum(map(np.size, fit.standard_errors.values())) == len(fit.covariance)
    assert f"{fit.n_inliers} inliers of 200" in repr(fit)


def test_a_refusal_is_false_and_valid_json():
    fit = sf.fit_line([[0, 0]])
    data = json.loads(fit.to_json(), parse_constant=pytest.fail)
    assert not fit
    assert (data["status"], data["model"], data["sigma"], data["residuals"]) == ("NO_MODEL", None, None, [None])
    assert fit.reason in repr(fit)


def test_a_result_does_not_change_with_the_callers_array(rng):
    (points,) = scene("plane", rng).arrays
    expected, fit = sf.fit_plane(points).to_json(), sf.fit_plane(points)
    points[:] = 0
    assert fit.to_json() == expected


@pytest.mark.parametrize("name", NAMES)
def test_json_gives_back_a_usable_result(rng, name):
    case = scene(name, rng)
    fit = case.fit(noise=rng.uniform(1, 1.2, 200))
    again = sf.Fit.from_json(fit.to_json())
    assert type(again.model) is type(fit.model)
    np.testing.assert_allclose(again.model.residuals(*case.arrays), fit.residuals, atol=1e-9)
    np.testing.assert_allclose(again.noise, fit.noise)
    assert again.to_dict() | {"noise": None} == fit.to_dict() | {"noise": None}
    assert sf.Fit.from_json(fit.to_json(rows=False)).to_dict(rows=False) == fit.to_dict(rows=False)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"version": 2}', '{"version": 1, "status": "OK"}'])
def test_other_json_is_refused(text):
    with pytest.raises(ValueError, match=r"Expecting value|not a stored result|version 2"):
        sf.Fit.from_json(text)


@pytest.mark.parametrize("damage", [{"model": None}, {"inliers": [True]}, {"noise": [1.0]}])
def test_a_result_whose_fields_disagree_is_refused(rng, damage):
    with pytest.raises(ValueError, match="not a stored result"):
        sf.Fit.from_json(json.dumps(scene("line", rng).fit().to_dict() | damage))
