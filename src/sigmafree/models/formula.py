"""A function from text, such as "a * exp(-t / tau) + c". The text is parsed as arithmetic, and never run."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sigmafree.models.linear import by_name

MAX_LENGTH, MAX_DEPTH = 2000, 100
OPERATORS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power}
SIGNS = {ast.USub: np.negative, ast.UAdd: np.positive}
PLAIN = (
    "exp expm1 log log1p log2 log10 sqrt cbrt abs sign sin cos tan sinh cosh tanh arcsin arccos arctan arctan2 hypot"
)
FUNCTIONS = {name: getattr(np, name) for name in PLAIN.split()} | {
    "ln": np.log,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "min": np.minimum,
    "max": np.maximum,
}
SPECIAL = "erf", "erfc"  # From SciPy, which is slow to load.
TOKEN = re.compile(
    r"(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)|(?P<name>[^\W\d][\w.]*|`[^`]+`)"
    r"|(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S)"
)
Term = Callable[[Any, Sequence[Any]], Any]


def _tree(text: str) -> tuple[ast.expr, list[str | float]]:
    """Every name and number stands as `_k`, its place in the list, so Python's parser sees none of the user's words."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the formula is longer than {MAX_LENGTH} characters")
    words: list[str | float] = []
    source = []
    for token in TOKEN.finditer(text):
        if token["other"]:
            raise ValueError(f"the formula has {token[0]!r} at position {token.start() + 1}, which is no arithmetic")
        if not token["sign"]:
            words.append(float(token[0]) if token["number"] else token[0].strip("`"))
        source.append(token[0].replace("^", "**") if token["sign"] else f"_{len(words) - 1}")
    try:
        return ast.parse(" ".join(source), mode="eval").body, words
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"the formula {text!r} is malformed; a product needs its *, as in 2*x") from None


def names_in(text: str) -> list[str]:
    """Its variables and parameters, in order of appearance."""
    tree, words = _tree(text)
    called = {getattr(node.func, "id", None) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    found = (word for k, word in enumerate(words) if f"_{k}" not in called and word != "pi")
    return list(dict.fromkeys(word for word in found if isinstance(word, str)))


class Formula:
    """f(x, *parameters). Every name that is not one of the `variables` is a parameter.

    With an `axis`, x lists the variables along it. A lone variable may always be called x.
    """

    def __init__(self, text: str, variables: Sequence[str], axis: int | None) -> None:
        self.text, self.variables, self.axis = text, list(variables), axis
        names = names_in(text)
        if len(variables) == 1 and variables[0] not in names:
            self.variables = ["x"]
        self.parameters = [name for name in names if name not in self.variables]
        if not 0 < len(self.parameters) < len(names):
            raise ValueError(f"the formula {text!r} needs a parameter, and a variable from {', '.join(variables)}")
        tree, self._words = _tree(text)
        self._root = self._term(tree, 0)

    def _function(self, name: Any, count: int) -> Any:
        if name in SPECIAL:
            from scipy import special

            function = getattr(special, name)
        elif (function := FUNCTIONS.get(name)) is None:
            raise ValueError(f"the formula calls {name}; the functions are {', '.join([*FUNCTIONS, *SPECIAL])}")
        if function.nin != count:
            raise ValueError(f"in the formula, {name} takes {function.nin} argument{'s' * (function.nin > 1)}")
        return function

    def _leaf(self, word: str | float) -> Term:
        if word in self.variables:
            column = self.variables.index(str(word))
            return lambda x, _: x[column]
        if word in self.parameters:
            place = self.parameters.index(str(word))
            return lambda _, parameters: parameters[place]
        return lambda _x, _parameters: math.pi if word == "pi" else word

    def _term(self, node: ast.expr, depth: int) -> Term:
        function: Any
        match node if depth < MAX_DEPTH else None:
            case ast.Name(name):
                return self._leaf(self._words[int(name[1:])])
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                function, operands = OPERATORS[type(sign)], [left, right]
            case ast.UnaryOp(sign, operand):
                function, operands = SIGNS[type(sign)], [operand]
            case ast.Call(ast.Name(name), operands, []):
                function = self._function(self._words[int(name[1:])], len(operands))
            case _:
                raise ValueError(f"the formula {self.text!r} is malformed, or nested too deeply")
        first, *others = (self._term(operand, depth + 1) for operand in operands)
        if not others:
            return lambda x, parameters: function(first(x, parameters))
        return lambda x, parameters: function(first(x, parameters), others[0](x, parameters))

    def arranged(self, x: Any) -> Any:
        """Labelled variables, laid out as those of the fit."""
        if not (hasattr(x, "columns") or isinstance(x, Mapping)):
            return x
        labels = [str(label) for label in (x.columns if hasattr(x, "columns") else x)]
        columns = np.asarray(by_name(x, labels if len(labels) == 1 == len(self.variables) else self.variables, "x"))
        return columns[:, 0] if self.axis is None else columns if self.axis else columns.T

    def __call__(self, x: Any, *parameters: Any) -> Any:
        x = np.asarray(self.arranged(x), float)
        lone = self.axis is None or (x.ndim < 2 and len(self.variables) == 1)
        return self._root(x[None] if lone else x.transpose(-1, *range(x.ndim - 1)) if self.axis else x, parameters)

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, "variables": self.variables, "axis": self.axis}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Formula":
        return cls(values["text"], values["variables"], values["axis"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.text, self.variables, self.axis)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"
