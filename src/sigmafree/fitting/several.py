"""Every structure in one set of rows."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from sigmafree.data.tree import components, graph_of, mutual, proxies, tree_of
from sigmafree.fitting.motions import kept_apart
from sigmafree.fitting.peeling import Structure, one_of_many, peel, shared_out
from sigmafree.fitting.surfaces import may_be_scan, surface_fits, survey_of
from sigmafree.fitting.task import Task, gather
from sigmafree.result import Fit
from sigmafree.scans.patches import NEIGHBOURS
from sigmafree.scans.scan import SCATTERED

LINKED = 4096  # Rows among which neighbours are linked. With more, a scanner's lines come apart.


def _pieces(structure: Structure) -> Iterator[Structure]:
    """Its groups of rows that are each other's neighbours."""
    task, fit, _ = structure
    rows, places = np.flatnonzero(fit.inliers), slice(*task.problem.spec.place_columns)
    data = gather(task._replace(among=rows), LINKED)
    tree = tree_of(data.rows.values[places], data.length)
    groups = components.run(mutual(graph_of(tree, 2 * NEIGHBOURS)), np.ones(data.length, bool))
    large = np.flatnonzero(np.bincount(groups) > max(NEIGHBOURS, data.length / 100))
    groups = groups[proxies.run(tree, task.problem.table(rows, data.frame)[places], len(rows))]
    for group in large if len(large) > 1 else ():
        own = np.zeros(task.problem.length, bool)
        own[rows[groups == group]] = True
        if (piece := structure.refitted(own)).exists:
            yield piece


def _by_distance(structures: list[Structure], connected: bool) -> list[Fit[Any]]:
    if connected:
        structures = [piece for each in structures for piece in list(_pieces(each)) or [each]]
    return [each.fit for each in structures]


def find_structures(tasks: Sequence[Task], most: int, connected: bool) -> list[Fit[Any]]:
    """`tasks` has one for each kind of model, all on the same rows."""
    survey = survey_of(tasks, connected=connected) if all(map(may_be_scan, tasks)) else None
    tasks = [one_of_many(task) for task in tasks]
    if survey is None:
        found = [
            each for each in shared_out(peel(tasks, most, np.ones(tasks[0].problem.length, bool))) if each.fit.n_inliers
        ]
        if found and len(tasks) == 1 and tasks[0].adapts and tasks[0].problem.spec.coherent is not None:
            found = kept_apart(found)
        fits = _by_distance(found, connected)
    else:
        hidden = _by_distance(peel(tasks, most, survey.labels == SCATTERED, survey.hid), connected)
        fits = [*islice(surface_fits(survey), most), *hidden]
    return sorted(fits, key=lambda fit: -fit.n_inliers)[:most]
