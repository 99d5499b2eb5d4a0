"""The options of `fit curve`: its formula, starts and bounds."""

import math
import re
from collections.abc import Mapping
from typing import Any

from sigmafree.cli import options
from sigmafree.cli.columns import Asked, Data
from sigmafree.io.table import Table
from sigmafree.models.formula import Formula, names_in
from sigmafree.models.linear import default_names


def _number(text: str, option: str, default: float | None = None) -> float:
    if not text.strip() and default is not None:
        return default
    if len(numbers := options.numbers_in(text, option)) != 1:
        raise ValueError(f"{option} needs one number in place of {text!r}")
    return numbers[0]


def _by_name(text: str | None, option: str, example: str) -> dict[str, str]:
    pairs = [entry.partition("=") for entry in options.names_in(text)]
    if not all(name and sign for name, sign, _ in pairs):
        raise ValueError(f"{option} takes a list such as {example}, not {text!r}")
    return {name.strip(): value for name, _, value in pairs}


class Equation:
    """`[RESPONSE =] FORMULA`. A name in it is a variable if a column has exactly that name and it has no start."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        if not given["formula"]:
            raise ValueError("curve needs --formula, such as 'a * exp(-x / tau)'")
        *left, self.text = (side.strip() for side in re.split("[=~]", given["formula"], maxsplit=1))
        self.response, self.names = left[0].strip("`") if left else None, names_in(self.text)
        starts, ranges = (
            _by_name(given["start"], "--start", "a=5,tau=2"),
            _by_name(given["bounds"], "--bounds", "a=0:,tau=1:9"),
        )
        self.start = {name: _number(value, "--start") for name, value in starts.items()}
        self.bounds = {}
        for name, text in ranges.items():
            low, colon, high = text.partition(":")
            if not colon:
                raise ValueError(f"--bounds takes NAME=LOW:HIGH, of which either may be empty, not {name}={text}")
            self.bounds[name] = _number(low, "--bounds", -math.inf), _number(high, "--bounds", math.inf)

    def asked(self, table: Table, asked: Asked) -> Asked:
        """With the columns that it names."""
        named = [name for name in self.names if name in table.names and name not in self.start]
        response = asked.response or self.response
        if named and not (response or asked.columns):
            taken = table.select([*named, *filter(None, (asked.noise, asked.quality))])
            response = next((str(k + 1) for k in reversed(table.numeric) if k not in taken), None)
        return asked._replace(columns=asked.columns or named, response=response)

    def keywords(self, data: Data) -> dict[str, Any]:
        features = data.names[:-1]
        formula = Formula(self.text, features if set(features) & set(self.names) else default_names(len(features)), 1)
        if unknown := (self.start | self.bounds).keys() - set(formula.parameters):
            raise ValueError(
                f"{min(unknown)} is no parameter of the formula; those are {', '.join(formula.parameters)}"
            )
        if (response := data.names[-1]) in formula.parameters and response not in self.start:
            raise ValueError(f"{response} is the response, so it cannot stand on the right of the formula too")
        ranges = [self.bounds.get(name, (-math.inf, math.inf)) for name in formula.parameters]
        return {"f": formula, "p0": self.start, "bounds": tuple(zip(*ranges, strict=True)) if self.bounds else None}
