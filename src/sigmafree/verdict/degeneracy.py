"""Why the data do not determine a model."""

from typing import Any, NamedTuple


class Degeneracy(NamedTuple):
    reason: str
    simpler: Any = None  # What the data do determine.
    alternative: Any = None  # A second model that fits as well.
