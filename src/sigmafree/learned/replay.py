"""The replay buffer. Transitions are shelved by their number of rows, so that a batch needs no padding."""

import numpy as np

from sigmafree.jit.arrays import Array
from sigmafree.samplers.learned.episode import MEMBER

Transition = dict[str, Array]
CAPACITY = 500_000  # In rows.
BLANK_ODDS = 4.0  # States with no memory are few, but every fit starts with one.


class Replay:
    def __init__(self) -> None:
        self.shelves: dict[int, Transition] = {}
        self.sizes = np.empty(0, np.int64)  # Of the transitions that are held, oldest first.

    def add(self, transitions: list[Transition]) -> None:
        """Shelve transitions of one size. The oldest of any size make room."""
        size = len(transitions[0]["features"])
        shelf = self.shelves.setdefault(size, {})
        for name in transitions[0]:
            new = np.stack([transition[name] for transition in transitions])
            shelf[name] = np.concatenate((shelf.get(name, new[:0]), new))
        sizes = np.r_[self.sizes, [size] * len(transitions)]
        kept = sizes[::-1].cumsum()[::-1] <= CAPACITY
        self.sizes = sizes[kept]
        for old, count in zip(*np.unique(sizes[~kept], return_counts=True), strict=True):
            self.shelves[old] = {name: column[count:] for name, column in self.shelves[old].items()}

    def sample(self, rows: int, random: np.random.Generator) -> Transition:
        """Transitions of one size, with about this many rows in all."""
        odds = np.sqrt(self.sizes)  # Between counting each transition alike, and each row.
        size = int(random.choice(self.sizes, p=odds / odds.sum()))
        shelf = self.shelves[size]
        odds = np.where(shelf["memory"][:, 0, MEMBER] == 0, BLANK_ODDS, 1.0)
        chosen = random.choice(len(odds), max(rows // size, 1), p=odds / odds.sum())
        return {name: column[chosen] for name, column in shelf.items()}

    def arrays(self) -> dict[str, Array]:
        shelved = {f"{size}.{name}": column for size, shelf in self.shelves.items() for name, column in shelf.items()}
        return shelved | {"sizes": self.sizes}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.sizes = arrays.pop("sizes")
        for key, column in arrays.items():
            size, name = key.split(".")
            self.shelves.setdefault(int(size), {})[name] = column
