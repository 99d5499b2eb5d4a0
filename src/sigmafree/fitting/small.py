"""Small round shapes among many, as coins on a table.

The score counts rows and knows no sizes, so it prefers a large, loose arc through the rims of several.
"""

from sigmafree.data.working_set import Data
from sigmafree.fitting.comparison import Finding
from sigmafree.fitting.constraints import constrained
from sigmafree.fitting.search import budget_of, candidate_of, polished, search
from sigmafree.fitting.selection import select
from sigmafree.fitting.task import Task

SMALL = 0.25  # In radii of the data. A larger shape holds enough of the rows to win by itself.


def or_small(task: Task, data: Data, leader: Finding | None, several: bool) -> Finding | None:
    """The leader; or, if it is chance, the best of the shapes that are too small to gather unrelated rows."""
    if data.spec.radius is None or not (task.adapts and task.searches) or (leader and leader.exists):
        return leader
    largest = SMALL * data.frame.extent * data.frame.unit
    least, most = (0.0, 2 * largest) if task.options.radius is None else task.options.radius
    if not least < largest < most:
        return leader
    task, bounded = task.internal(), constrained(data, task.options._replace(radius=(least, largest)))
    if (rough := candidate_of(task, bounded, search(task, bounded, budget_of(task) // 2))) is None:
        return leader
    found = select(task, polished(task, data, rough.vector, rough.noise.scale), several)
    return found if found.sound else leader
