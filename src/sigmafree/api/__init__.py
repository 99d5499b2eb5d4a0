"""The public fitting calls. Each returns a `Fit`, which is true only if its status is OK."""

from sigmafree.api import any_model, motions, regression, shapes, views
from sigmafree.api.any_model import *  # noqa: F403
from sigmafree.api.motions import *  # noqa: F403
from sigmafree.api.regression import *  # noqa: F403
from sigmafree.api.shapes import *  # noqa: F403
from sigmafree.api.views import *  # noqa: F403

__all__: list[str] = []
__all__ += any_model.__all__
__all__ += motions.__all__
__all__ += regression.__all__
__all__ += shapes.__all__
__all__ += views.__all__
