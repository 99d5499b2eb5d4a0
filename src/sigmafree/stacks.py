"""Problems of one size, given as stacked (B, N, d) arrays or tensors."""

from numbers import Real
from typing import Any

from sigmafree.arguments import by_position, is_ours
from sigmafree.checks import as_real, require_length
from sigmafree.fitting.options import PER_ROW


def _shape(value: Any) -> tuple[int, ...]:
    """NumPy would convert the value first, which a tensor with a gradient refuses."""
    if isinstance(value, list | tuple):
        return len(value), *(_shape(value[0]) if value else ())
    return tuple(getattr(value, "shape", ()))


def _depth(value: Any) -> int:
    """How many levels of lists hold its cameras or poses. A matrix is at 0, as is an object or an (R, t)."""
    if isinstance(value, list | tuple):
        return 1 + (min(_depth(value[0]), _depth(value[-1])) if value else 0)
    if isinstance(value, Real) or hasattr(value, "shape"):
        return len(shape := _shape(value)) - 2 - (shape[-1:] == (1,))
    return 0


def is_stack(model: Any, arrays: tuple[Any, ...], listed: bool) -> bool:
    inputs, cameras = (model.inputs, model.cameras) if is_ours(model) else ((), ())
    if sum(not each.optional for each in inputs) > 1:  # No array alone is a problem.
        return len(arrays) > 1 and all(hasattr(each, "ndim") for each in arrays[:2])
    if listed or not arrays or getattr(arrays[0], "ndim", 0) != 3:
        return False
    # Several arrays may be several problems, each (N, 1, d) or (1, N, d).
    count, rows = arrays[0].shape[:2]
    return len(arrays) == 1 or (rows > 1 and (count > 1 or len(arrays) <= len(inputs) + len(cameras)))


def _layers(values: Any, name: str, count: int) -> Any:
    require_length(values, name, count, "problems[0]")
    return values if isinstance(values, list | tuple) else as_real(values, name)


def unstacked(model: Any, arrays: tuple[Any, ...], options: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """A problem for each of the B layers, and the options that they share."""
    if arrays[0].ndim < (2 if not is_ours(model) or 1 in (model.inputs[0].widths or (1,)) else 3):
        raise ValueError(f"problems must be a list of tuples, or stacked arrays; problems[0] is {arrays[0].shape}")
    count, rows = arrays[0].shape[:2]
    first_camera = len(model.inputs) if is_ours(model) else len(arrays)
    if is_ours(model):
        arrays, options = by_position(model, arrays, options)
    columns, stacked = [], {}
    for place, array in enumerate(arrays):
        shared = array is None if place < first_camera else _depth(array) <= model.has_many_views
        columns.append([array] * count if shared else _layers(array, f"problems[{place}]", count))
    for name in PER_ROW:
        if (shape := _shape(options.get(name)))[:2] == (count, rows):
            stacked[name] = _layers(options[name], name, count)
        elif shape and shape[0] != rows:
            raise ValueError(f"{name} must have shape ({count}, {rows}) or ({rows},), not {shape}")
    own = [{name: values[k] for name, values in stacked.items()} for k in range(count)]
    return list(zip(*columns, own, strict=True)), {name: options[name] for name in options.keys() - stacked.keys()}
