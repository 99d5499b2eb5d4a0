"""The first stages of a fit, for tests that look inside."""

from sigmafree.arguments import task_of
from sigmafree.fitting.task import gather, weigh


def working_set(model, *arrays, **options):
    return gather(task_of("fit", model, arrays, options))


def weighed(model, *arrays, **options):
    task = task_of("fit", model, arrays, options)
    return task, weigh(task, gather(task))
