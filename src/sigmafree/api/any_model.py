"""The calls that take a model's class."""

from collections.abc import Sequence
from typing import Any, TypeVar

from sigmafree.arguments import task_of, tasks_of
from sigmafree.checks import as_count
from sigmafree.fitting.largest import fit_one
from sigmafree.fitting.peeling import MAX_STRUCTURES
from sigmafree.fitting.report import with_extent
from sigmafree.fitting.several import find_structures
from sigmafree.manual import with_options
from sigmafree.result import Fit

M = TypeVar("M")

__all__ = ["find_all", "fit"]


def fit_by_name(call: str, model: type[M], arrays: tuple[Any, ...], keywords: Any) -> Fit[M]:
    task = task_of(call, model, arrays, keywords)
    result = with_extent(fit_one(task), task.problem)
    result.data = arrays
    return result


@with_options
def fit(model: type[M], *arrays: Any, **options: Any) -> Fit[M]:
    """Fit a model class, ours or your own, to the arrays and cameras that its own `fit_` call takes.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> a[:30, 2] = 4
    >>> sf.fit(sf.Plane, a).n_inliers
    30
    """
    return fit_by_name("fit", model, arrays, options)


@with_options
def find_all(
    model: type[M] | Sequence[type[M]],
    *arrays: Any,
    max_models: int = MAX_STRUCTURES,
    connected: bool = False,
    **options: Any,
) -> list[Fit[M]]:
    """Every structure that is better than chance, up to `max_models`, each with its own noise, the largest first.

    It takes what `fit` takes; budgets apply to each structure. No row is an inlier of two. Given a list of
    models, each structure is of the simplest that explains it. With `connected`, its separate pieces are separate fits.

    Examples
    --------
    >>> a = np.random.default_rng(0).uniform(0, 10, (50, 3))
    >>> a[:30, 2], a[30:, 0] = 4, 1
    >>> [fit.n_inliers for fit in sf.find_all(sf.Plane, a)]
    [30, 20]
    """
    max_models = as_count(max_models, "max_models")
    tasks = tasks_of("find_all", model, arrays, options)
    fits = find_structures(tasks, max_models, bool(connected))
    for found in fits:
        with_extent(found, tasks[0].problem).data = arrays
    return fits
