import numpy as np
import pandas as pd
import pytest
from command_line import scene
from sklearn.compose import make_column_transformer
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
