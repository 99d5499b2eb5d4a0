import pickle
from collections import Counter

import numpy as np
import pytest
from command_line import cameras, scene
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scenes import keywords_of

import sigmafree as sf
from sigmafree.cli.models import MODELS
from sigmafree.plot.scene import COLOURS, OUTLIER


@pytest.mark.parametrize("name", MODELS)
def test_a_picture_shows_the_rows_the_model_and_the_cut(name):
    fit = sf.fit(getattr(sf, MODELS[name]), *scene(name), *cameras(name), **keywords_of(name))
    figure = fit.plot(figure=Figure())
    figure.draw_without_rendering()
    data, residuals = figure.axes[0], figure.axes[-1]
    marks = [each for each in data.collections if isinstance(each, PathCollection)]
    colours = [to_hex(c) for each in marks for c in np.broadcast_to(each.get_facecolor(), (len(each.get_offsets()), 4))]
    assert Counter(colours) == {COLOURS[0].lower(): fit.n_inliers, OUTLIER.lower(): 300 - fit.n_inliers}
    assert data.lines
    assert residuals.lines[-1].get_xdata()[0] == fit.threshold
    assert np.trapezoid(*residuals.lines[0].get_data()[::-1]) == pytest.approx(
        fit.n_inliers * residuals.patches[0].get_data().edges[1], rel=0.01
    )


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.full((5, 3), np.nan), np.ones((9, 3))])
def test_a_failure_is_drawn_with_its_reason(points):
    fit = sf.fit_plane(points)
    figure = fit.plot(figure=Figure())
    figure.draw_without_rendering()
    assert fit.reason[:40] in figure.get_suptitle()


def test_a_stored_fit_asks_for_its_arrays():
    (points,) = scene("line")
    fit = pickle.loads(pickle.dumps(sf.fit_line(points)))
    with pytest.raises(ValueError, match="give the arrays"):
        fit.plot()
    assert len(fit.plot(points, figure=Figure()).axes) == 2
