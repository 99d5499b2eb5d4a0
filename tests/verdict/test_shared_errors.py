import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import sigmafree as sf


@pytest.mark.parametrize(("count", "correlation"), [(100, 0.0), (100, 0.5), (100, 0.7), (1000, 0.95)])
def test_the_errors_of_a_time_series_widen_its_intervals(rng, count, correlation):
    time, errors = np.linspace(0, 10, count), []
    solver = np.linalg.pinv(np.c_[time, np.ones(count)])[0]
    truth = np.sqrt(solver @ toeplitz(correlation ** np.arange(count)) @ solver / (1 - correlation**2))
    for _ in range(60):
        noise = lfilter([1], [1, -correlation], rng.normal(size=count + 200))[200:]
        errors.append(sf.fit_linear(time, 2 * time + noise).standard_errors["coef"][0])
    assert np.mean(errors) == pytest.approx(truth, rel=0.15)
