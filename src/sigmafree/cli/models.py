"""The models by their names on the command line, and the columns that each takes."""

import re
from enum import StrEnum
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from sigmafree.models import HOMES

if TYPE_CHECKING:
    from sigmafree.models.base import Model

POSED = "RigPose", "Point"  # They take lists of poses, which no table holds.
MODELS = {re.sub("(?<=.)([A-Z])", r"-\1", name).lower(): name for name in HOMES if name not in POSED}

OPTIONS = {"linear": {"categories"}, "curve": {"formula", "start"}}  # Those that are no keyword of the library's.


class Kind(NamedTuple):
    shapes: tuple[tuple[int, ...], ...]  # The widths that its arrays may have, widest first. Empty if any will do.
    names: tuple[str, ...]  # Columns that are taken without being asked for, in order of preference.
    takes: frozenset[str] = frozenset()  # The roles of its inputs, and its own keywords.


def class_of(name: str) -> "type[Model]":
    from sigmafree.models.catalogue import model_class

    found: Any = model_class(MODELS[name])
    return found


@cache
def kind_of(name: str) -> Kind:
    model = class_of(name)
    widths = [each.widths or () for each in model.inputs if not each.optional]
    # Inputs that may have the same widths lie in one space.
    shapes = zip(*widths, strict=True) if len(set(widths)) == 1 else product(*widths)
    takes = frozenset((*(each.role for each in model.inputs), *model.keywords))
    return Kind(tuple(sorted(shapes, reverse=True)), model.headers, takes | OPTIONS.get(name, set()))


def between_images() -> list[str]:
    return [name for name in MODELS if (2, 2) in kind_of(name).shapes]


def model_name(text: str, known: list[str] | None = None) -> str:
    name, known = text.lower().replace("_", "-"), known or list(MODELS)
    if name not in known:
        raise ValueError(f"the model must be one of {', '.join(known)}, not {text!r}")
    return name


class Refinement(StrEnum):
    full = "full"
    once = "once"
    none = "none"
