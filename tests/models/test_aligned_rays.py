import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sigmafree.camera.charts import chart_of, unit_rays
from sigmafree.core.interfaces import Rows
from sigmafree.solvers.aligned_rays import aligned


@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize("view", [(0.5, 0.5), (0.002, 0.002), (0.5, 0)])
def test_it_is_the_least_squares_rotation(rng, view, curved):
    first, members = rng.uniform(-1, 1, (40, 2)) * view, np.arange(3, 24)
    turned = Rotation.from_rotvec(rng.normal(0, 0.2, 3)).apply(unit_rays(first, curved))
    second = rng.normal(chart_of(*turned.T, curved), 1e-5)
    rows = Rows(np.vstack((first.T, second.T)).copy(), np.ones(40), np.ones(40), 40)
    expected = Rotation.align_vectors(*(unit_rays(side[members], curved) for side in (second, first)))[0]
    np.testing.assert_allclose(aligned.run(rows, members, curved).reshape(3, 3), expected.as_matrix(), atol=1e-8)


def test_many_rows_outlive_the_sums(rng):
    """So large a copy goes back to the system as soon as it is freed."""
    count, turn = 2**21, Rotation.from_rotvec([0.1, -0.2, 0.05])
    first = rng.uniform(-0.5, 0.5, (count, 2))
    second = chart_of(*turn.apply(unit_rays(first, False)).T, False)
    rows = Rows(np.vstack((first.T, second.T)).copy(), np.ones(count), np.ones(count), count)
    np.testing.assert_allclose(aligned.run(rows, np.arange(count), False).reshape(3, 3), turn.as_matrix(), atol=1e-8)
