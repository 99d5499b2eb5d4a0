"""Lets kernels reach Python objects: a kernel holds a number, and Python looks it up here."""

import itertools
import weakref
from typing import Any

_owners: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_numbers = itertools.count(1)


def handle_of(owner: Any) -> float:
    """A number that stands for `owner` for as long as it lives."""
    number = next(_numbers)
    _owners[number] = owner
    return float(number)


def call(handle: float, method: str, *arguments: Any) -> Any:
    return getattr(_owners[int(handle)], method)(*arguments)
