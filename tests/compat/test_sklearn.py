import numpy as np
import pandas as pd
import pytest
from command_line import scene
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sigmafree.compat.sklearn import RobustRegressor


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator():
    assert sum(check["status"] == "passed" for check in check_estimator(RobustRegressor())) > 40


def test_a_pipeline_with_a_one_hot_code():
    X, y = scene("linear")
    group = np.arange(300) % 3
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "group": group})
    columns = make_column_transformer((OneHotEncoder(), ["group"]), remainder=StandardScaler())
    predicted = cross_val_predict(make_pipeline(columns, RobustRegressor()), frame, y[:, 0] + group)
    assert np.abs(predicted - (X @ [2, -1] + 3 + group)).max() < 0.02


def test_a_copied_column_adds_nothing():
    X, y = scene("linear")
    model = RobustRegressor(random_state=np.random.RandomState(0)).fit(np.c_[X, X[:, 0], np.ones(300)], y[:, 0])
    assert np.allclose(sorted(model.coef_), [-1, 0, 0, 2], atol=0.01)
    assert model.inlier_mask_[:210].mean() > 0.95


def test_weights_give_weighted_least_squares_on_the_inliers(rng):
    X, y = scene("linear")
    weights = rng.uniform(0.5, 2, 300) * (np.arange(300) >= 10)
    y[:10] += 0.01
    model = RobustRegressor().fit(X, y[:, 0], sample_weight=weights)
    plain = LinearRegression().fit(X, y[:, 0], weights * model.inlier_mask_)
    assert model.inlier_mask_[10:210].mean() > 0.97 > 0.05 > model.inlier_mask_[210:].mean()
    assert not model.inlier_mask_[:10].any()
    np.testing.assert_allclose(model.predict(X), plain.predict(X), atol=1e-9)


@pytest.mark.parametrize("targets", [1, 2])
def test_the_columns_of_y_are_kept(targets):
    X, y = scene("linear")
    model = RobustRegressor(fit_intercept=False).fit(X, (y - 3) * [1, 2][:targets])
    assert model.predict(X).shape == model.inlier_mask_.shape == (300, targets)
    np.testing.assert_allclose(model.coef_, [[2, -1], [4, -2]][:targets], atol=0.01)
    assert not model.intercept_.any()
