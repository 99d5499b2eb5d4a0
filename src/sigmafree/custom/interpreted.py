"""A user's model in plain NumPy. The engine's vector is just the model's number in a list."""

from typing import Any

import numpy as np

from sigmafree.core.callbacks import handle_of
from sigmafree.core.problem import Problem
from sigmafree.core.spec import Kernels, Solver
from sigmafree.custom import bridge
from sigmafree.custom.bridge import ADDRESS, HANDLE, LEAD, LEADS, LINES, NUMBERS
from sigmafree.custom.probe import UserModel, is_valid
from sigmafree.jit.arrays import Array, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import WIDTH
from sigmafree.solvers.descent import NUDGE

MAX_SOLUTIONS = 64
BLOCK = 1024  # Packs linearised in one call, whose own cost then hardly counts.

# A model; the rows that it was solved from, if any; which of their solutions it is; and how those rows may move.
Entry = tuple[Any, Array | None, int, Array | None]


@kernel
def _differentiate(terms: Tensor, count: int, nudges: Vector) -> None:
    for k in range(len(nudges)):
        for c in range(terms.shape[1]):
            for i in range(count):
                terms[k + 1, c, i] = (terms[k + 1, c, i] - terms[0, c, i]) / nudges[k]


class Interpreter:
    """Refinement moves the model's `parameters` if it has them, or else calls its `least_squares`.

    A model with neither is refined through its solver: the sample's coordinates are its parameters.
    """

    def __init__(self, user: UserModel) -> None:
        self.user, self.kind, m = user, user.kind, user.kind.sample_size
        self.entries: list[Entry] = []
        self.parametrised = hasattr(self.kind, "from_parameters")
        self.refits = hasattr(self.kind, "least_squares") and not self.parametrised
        # Where each row of a sample fixes one degree of freedom, it need only move across the model.
        self.across = user.dim == 1 and user.dof == m
        self.directions = 0 if self.refits else m if self.across else m * user.columns
        if self.parametrised and user.example is not None:
            self.directions = np.size(user.example.parameters)
        self.constants = np.empty(LEADS + LINES * LEAD * WIDTH)
        self.constants[HANDLE], self.constants[ADDRESS] = handle_of(self), 0
        self._leads: tuple[int, list[Array], list[Vector]] = (0, [], [])
        self._nudged: tuple[float, list[Any], Array] = (-1, [], np.empty(0))

    def problem(self) -> Problem:
        user, refit = self.user, bridge.refit if self.refits else None
        solver = Solver(bridge.solve, self.kind.sample_size, MAX_SOLUTIONS)
        sizes = 1, user.dim, user.dof, (user.dim, self.directions), tuple(range(self.directions))
        kernels = Kernels(
            solver, bridge.squared_residuals, bridge.jacobian, bridge.retract, *sizes, refit=refit, block=BLOCK
        )
        facts = {"constants": lambda frame: self.constants, "iterations": user.affordable_draws()}
        return user.problem(kernels, self.encode, self.decode, **facts)

    def _number(self, entry: Entry) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def decode(self, vector: Vector) -> Any:
        return self.entries[int(vector[0])][0]

    def encode(self, model: Any) -> Vector:
        return np.array([self._number((model, None, 0, None))], float)

    def solve(self, batch: Tensor, address: int, rows: Matrix, end: int) -> tuple[int, int]:
        """The number of the first new model, and how many there are. Their leads are measured on the way."""
        entries, first = self.entries, len(self.entries)
        for sample, arrays in zip(batch, zip(*self.user.split(batch), strict=True), strict=True):
            found = self.user.models_of(arrays)
            if len(found) > MAX_SOLUTIONS:
                raise ValueError(f"{self.user.noun}.from_sample gave {len(found)} models; the limit is {MAX_SOLUTIONS}")
            for branch, model in enumerate(found):
                entries.append((model, sample, branch, None))
        self._lead(first, min(len(entries) - first, LINES), address, rows, end)
        return first, len(entries) - first

    def _lead(self, first: int, count: int, address: int, rows: Matrix, end: int) -> None:
        """Put some models' residuals on the first rows into the constants."""
        constants = self.constants
        if self._leads[0] != address:  # These views hold the rows' memory, so its address cannot be reused.
            self._leads = address, self.user.arrays(rows[:, :end]), list(constants[LEADS:].reshape(LINES, -1)[:, :end])
            constants[ADDRESS], constants[NUMBERS:LEADS] = address, -1
        (_, arrays, lines), lengths = self._leads, self.user.lengths
        for number in range(first, first + count):
            lines[number % LINES][...] = lengths(self.entries[number][0], arrays)
            constants[NUMBERS + number % LINES] = number

    def squared_residuals(
        self, number: int, address: int, rows: Matrix, lead: int, first: int, end: int, squares: Vector
    ) -> None:
        if lead:
            self._lead(number, 1, address, rows, lead)
        if first < end:
            lengths = self.user.lengths(self.entries[number][0], self.user.arrays(rows[:, first:end]))
            np.square(lengths, out=squares[first:end], dtype=float)

    def _moves(self, model: Any, sample: Array) -> Array:
        """For each direction, a change of the sample that is about as large as the data."""
        m, steps = len(sample), np.diag(self.user.sizes)
        if not self.across:
            return np.kron(np.eye(m), steps).reshape(-1, *sample.shape)
        nudged = (sample[:, None] + 1e-6 * steps).reshape(-1, len(steps))
        steepest = np.abs(self.user.lengths(model, self.user.split(nudged))).reshape(m, -1).argmax(1)
        return np.eye(m)[:, :, None] * steps[steepest]

    def _moved(self, entry: Entry, delta: Vector) -> Entry:
        """The entry itself, if the move leaves no valid model."""
        model, sample, branch, moves = entry
        if self.parametrised:
            parameters = np.asarray(model.parameters)
            model = self.kind.from_parameters(parameters + delta.reshape(parameters.shape))
            return (model, None, 0, None) if is_valid(model) else entry
        if sample is None:
            return entry
        moves = self._moves(model, sample) if moves is None else moves
        sample = sample + delta.dot(moves.reshape(len(delta), -1)).reshape(sample.shape)
        models = self.user.models_of(self.user.split(sample))
        return (models[branch], sample, branch, moves) if branch < len(models) else entry

    def _neighbours(self, number: int) -> tuple[list[Any], Array]:
        """The model nudged along each direction, and by how much. Every block of rows asks for the same ones."""
        if self._nudged[0] != number:
            model, sample, branch, moves = entry = self.entries[number]
            nudges, models = np.full(self.directions, NUDGE), [model] * self.directions
            if self.parametrised:
                sizes = np.abs(np.ravel(model.parameters))
                nudges = NUDGE * np.maximum(sizes, 1e-3 * sizes.max() or 1.0, dtype=float)
                models = [self._moved(entry, delta)[0] for delta in np.diag(nudges)]
            elif sample is not None:
                moves = self._moves(model, sample) if moves is None else moves
                self.entries[number] = model, sample, branch, moves
                solved = map(self.user.models_of, zip(*self.user.split(sample + NUDGE * moves), strict=True))
                models = [found[branch] if branch < len(found) else model for found in solved]
            self._nudged = number, models, nudges
        return self._nudged[1:]

    def jacobian(self, number: float, rows: Matrix, first: int, end: int, out: Tensor) -> None:
        arrays, terms = self.user.arrays(rows[:, first:end]), out[:, :, : end - first]
        terms[0] = self.user.errors(self.entries[int(number)][0], arrays)
        if self.directions:
            models, nudges = self._neighbours(int(number))
            for direction, model in enumerate(models, 1):
                terms[direction] = self.user.errors(model, arrays)
            _differentiate.run(out, end - first, nudges)

    def retract(self, number: float, delta: Vector) -> int:
        return self._number(self._moved(self.entries[int(number)], delta))

    def refit(self, rows: Matrix, weights: Vector) -> int:
        used = weights.nonzero()[0]
        if len(used) < self.kind.sample_size:
            return -1
        model = self.kind.least_squares(*self.user.arrays(rows.take(used, axis=1)), weights[used])
        return self._number((model, None, 0, None)) if model is not None and is_valid(model) else -1
