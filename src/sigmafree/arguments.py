"""From a public call's arguments to a task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sigmafree.checks import ROUNDED, as_real
from sigmafree.custom.protocol import custom_problem
from sigmafree.fitting.options import OPTION_NAMES, checked
from sigmafree.fitting.task import Task, make_task
from sigmafree.jit.arrays import Array
from sigmafree.models.base import Model

# What a model must have for a constraint to apply, and the options without it.
CONSTRAINTS: dict[str, dict[str, Any]] = {"axis": {"direction": None, "max_angle": None}, "radius": {"radius": None}}


def is_ours(model: Any) -> bool:
    return isinstance(model, type) and Model in model.__mro__


def split_keywords(call: str, model: Any, keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options, and the keywords that are the model's own."""
    if OPTION_NAMES.issuperset(options := dict(keywords)):
        return options, {}
    own = {name: options.pop(name) for name in keywords.keys() - OPTION_NAMES}
    known = {*model.keywords, *model.cameras, *(each.name for each in model.inputs)} if is_ours(model) else set()
    if unknown := own.keys() - known:
        raise TypeError(f"{call}() got an unexpected keyword argument {min(unknown)!r}")
    return options, own


def _fields(kind: Any, given: Any) -> dict[str, Any]:
    names = kind.field_names()
    if isinstance(given, Mapping):
        return dict(given)
    whole = (
        len(names) == 1
        or not isinstance(given, tuple | list)
        or len(given) > len(names)
        or ("R" in names and np.ndim(given[0]) < 2)
    )
    return kind.fields_of(given) if whole else dict(zip(names, given, strict=False))


def _rotation(kind: Any, matrix: Array) -> Array:
    """The rotation that was meant, by one that was typed or stored with few digits."""
    U, stretch, Vt = np.linalg.svd(matrix)
    flat = all(each.role == "points" for each in kind.inputs)
    if len(matrix) not in (3, 3 - flat) or np.abs(stretch - 1).max() > ROUNDED or np.linalg.det(matrix) < 0:
        raise ValueError("R is no rotation matrix")
    return U @ Vt


def as_model(kind: Any, given: Any) -> Any:
    """One of our models from its matrix, or from its fields in a tuple or a dictionary. Anything else is kept."""
    if not (is_ours(kind) and (isinstance(given, Mapping | tuple | list) or hasattr(given, "__array__"))):
        return given
    names = kind.field_names()
    try:
        fields = _fields(kind, given)
        fields |= {name: np.squeeze(fields[name]) for name in fields.keys() & names if np.ndim(fields[name]) > 1}
        if "R" in names:
            fields["R"] = _rotation(kind, as_real(fields["R"], "R").astype(float))
        return kind.from_dict(fields)
    except (LookupError, TypeError, ValueError) as cause:
        rotation = "; R must be a rotation matrix" * ("R" in names)
        raise ValueError(f"a {kind.__name__} is given by its {', '.join(names)}{rotation}") from cause


def by_position(
    model: Any, arrays: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arrays, with the inputs and cameras that were given by name; and the other keywords."""
    names, others = [*(each.name for each in model.inputs), *model.cameras][len(arrays) :], dict(keywords)
    return arrays + tuple(others.pop(name) for name in names if name in others), others


def task_of(call: str, model: Any, arrays: tuple[Any, ...], keywords: Mapping[str, Any]) -> Task:
    options, own = split_keywords(call, model, keywords)
    if not is_ours(model):
        return make_task(custom_problem(model, *arrays), checked(options))
    if own:
        arrays, own = by_position(model, arrays, own)
        if twice := own.keys() - set(model.keywords):
            raise TypeError(f"{call}() got {min(twice)!r} twice")
    if options.get("initial") is not None:
        try:
            options["initial"] = as_model(model, options["initial"])
        except ValueError as cause:
            raise ValueError(f"initial: {cause}") from cause
    return make_task(model.problem(*arrays, **own), checked(options))


def tasks_of(call: str, models: Any, arrays: tuple[Any, ...], keywords: Mapping[str, Any]) -> list[Task]:
    """For one model or a list of them. A constraint or an initial model is for those of them that it suits."""
    if not isinstance(models, list | tuple):
        return [task_of(call, models, arrays, keywords)]
    if not models:
        raise ValueError("model must be a class, or a list of one or more")
    initial = keywords.get("initial")
    if initial is not None and type(initial) not in models:
        raise ValueError(f"with a list of models, initial must be an instance of one of them, not {initial!r}")
    tasks = [
        task_of(call, model, arrays, {**keywords, "initial": initial if type(initial) is model else None})
        for model in dict.fromkeys(models)
    ]
    if len({task.problem.spec.kernels.dim for task in tasks}) > 1 and len(tasks[0].problem.spec.sides) > 1:
        raise ValueError("the models in a list must measure their residuals alike; fit_two_view chooses among views")
    for fact, unset in CONSTRAINTS.items():
        suited = [getattr(task.problem.spec, fact) is not None for task in tasks]
        for index in np.flatnonzero(np.logical_not(suited) & any(suited)):
            tasks[index] = tasks[index]._replace(options=tasks[index].options._replace(**unset))
    return tasks
