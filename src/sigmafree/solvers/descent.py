"""Samples that no formula solves: many small descents in step, so that one call of the function serves them all."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.loss import penalise, round_loss
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Tensor, Vector
from sigmafree.jit.compile import allocating, helper, inlined
from sigmafree.jit.lanes import float_bits, maximum, minimum
from sigmafree.jit.pointers import slot
from sigmafree.jit.sorting import select

NUDGE = 1.5e-8  # The root of the floats' precision: the best relative step for a forward difference.
FIRST_DAMPING, MIN_DAMPING = 1e-2, 1e-15
PATIENT, CORRECTIONS = 20, 2  # A descent of so many steps may take so many more from a worse place.
SAMPLE_STEPS, ROBUST_STEPS, ROUGH = 5, 4, 1e-2  # A hypothesis need only come within reach of local optimisation.
WITNESSES, ONE_IN = 48, 8  # Rows that rank a batch's solutions, and the share of those that goes on.


@slot
def values(handle: float, parameters: Tensor, x: Tensor, groups: Indices, out: Tensor) -> None:
    """Write `out[b, s]`, the function of the rows `x[:, groups[b]]` under `parameters[b, s]`."""


class Function(NamedTuple):
    address: int  # Of its `values`.
    handle: float
    low: Vector
    high: Vector
    sizes: Vector  # How far each parameter must move to change the function by its own size.


@inlined
def scale_of(function: Function, model: Vector, k: int) -> float:
    return maximum(abs(model[k]), function.sizes[k])


@inlined
def nudge(function: Function, model: Vector, sets: Matrix) -> None:
    """The model, and then one copy for each parameter, moved a little within its bounds."""
    for s in range(len(sets)):
        copy(model, sets[s])
    for k in range(len(sets) - 1):
        step = NUDGE * math.sqrt(function.sizes[k]) * math.sqrt(scale_of(function, model, k))
        sets[k + 1, k] += step if model[k] + step < function.high[k] else -step


@inlined
def differentiate(function: Function, sets: Matrix, y: Vector, terms: Matrix) -> None:
    """From the function's values under nudged `sets` to its residuals and their slopes, for each parameter's scale."""
    for k in range(len(sets) - 1):
        factor = scale_of(function, sets[0], k) / (sets[k + 1, k] - sets[0, k])
        for i in range(len(y)):
            slope = (terms[k + 1, i] - terms[0, i]) * factor
            terms[k + 1, i] = slope if abs(slope) < math.inf else 0.0
    for i in range(len(y)):
        terms[0, i] -= y[i]


@helper
def _quantile(residuals: Vector, rank: int, work: Vector) -> float:
    """Of their squares."""
    for i in range(len(residuals)):
        work[i] = minimum(residuals[i] * residuals[i], math.inf)
    return select(work[: len(residuals)], min(rank, len(residuals) - 1))


@helper
def _cost(residuals: Vector, given: Vector, width: float, roots: Vector) -> float:
    """Of squares with `given` roots of weights, if `width` is infinite. `roots` get those under the loss."""
    cost = 0.0
    if width == math.inf:
        for i in range(len(residuals)):
            cost, roots[i] = cost + (residuals[i] * given[i]) ** 2, given[i]
        return cost
    for i in range(len(residuals)):
        penalty, weight, _, _ = penalise(round_loss(width, 1e3 * width), residuals[i] * residuals[i], 1)
        cost, roots[i] = cost + penalty, math.sqrt(weight)
    return cost


@inlined
def _normal_equations(terms: Matrix, roots: Vector, system: Matrix) -> None:
    """J'J in the lower triangle of `system`, and r'J in its last line."""
    for a in range(len(terms)):
        for i in range(len(roots)):
            terms[a, i] = terms[a, i] * roots[i] if roots[i] else 0.0
    for a in range(len(terms)):
        left = terms[a + 1 if a + 1 < len(terms) else 0]
        for b in range(min(a + 1, len(terms) - 1)):
            total = 0.0
            for i in range(len(roots)):
                total += left[i] * terms[b + 1, i]
            system[a, b] = total


@helper
def _step(function: Function, model: Vector, system: Matrix, damping: float, cost: float, factor: Matrix) -> float:
    """The damped step by Cholesky, into the last line of `factor`. Returns the fall in cost that it predicts.

    Beside Marquardt's damping, moving a parameter by its own scale is priced as the whole cost, so that one which
    hardly matters here does not run away. One that presses on its bound stays.
    """
    n, fall = len(model), 0.0
    for a in range(n + 1):
        for b in range(min(a + 1, n)):
            value = system[a, b] + (damping * (system[a, a] + cost) if a == b else 0.0)
            for k in range(b):
                value -= factor[a, k] * factor[b, k]
            if a > b:
                factor[a, b] = value * factor[b, b]
            else:
                pressed = model[a] <= function.low[a] if system[n, a] > 0.0 else model[a] >= function.high[a]
                factor[a, a] = 1.0 / math.sqrt(value) if value > 0.0 and not pressed else 0.0
    for a in range(n - 1, -1, -1):
        value = factor[n, a]
        fall += value * value
        for k in range(a + 1, n):
            value -= factor[k, a] * factor[n, k]
        factor[n, a] = value * factor[a, a]
    return fall


@inlined
def within_bounds(function: Function, k: int, value: float) -> float:
    return minimum(maximum(value, function.low[k]), function.high[k])


@allocating
def descend(
    function: Function, models: Matrix, x: Tensor, y: Matrix, given: Vector, robust: bool, steps: int, least: float
) -> Tensor:
    """Levenberg-Marquardt on each of `models`, in place. Returns their last normal equations.

    Each has its own line of `x` and `y`, or all share one. It ends once under a `least` share of its cost can go.
    A `robust` loss narrows with the smallest third of the residuals; otherwise they are multiplied by `given`.
    """
    count, size, n = len(models), models.shape[1], len(given)
    sets, terms, systems = (
        np.empty((count, size + 1, size)),
        np.empty((count, size + 1, n)),
        np.empty((count + 2, size + 1, size)),
    )
    spare, factor, trial, roots = systems[count], systems[count + 1], np.empty(size), np.empty(n)
    active, groups, state = np.empty(count, np.int64), np.empty(count, np.int64), np.empty((5, count))
    costs, dampings, widths, goals, astray = state[0], state[1], state[2], state[3], state[4]
    for b in range(count):
        active[b], groups[b] = b, min(b, len(y) - 1)
        costs[b], dampings[b], widths[b], astray[b] = math.inf, FIRST_DAMPING, math.inf, 0.0
        nudge(function, models[b], sets[b])
        for a in range(size + 1):
            fill(systems[b, a], 0.0)
    for step in range(steps + 1 if n else 0):
        values(function.address, function.handle, sets[:count], x, groups[:count], terms[:count])
        going, count = count, 0
        for place in range(going):
            b, own, origin = active[place], terms[place], models[active[place]]
            differentiate(function, sets[place], y[groups[place]], own)
            cost, system = _cost(own[0], given, widths[b], roots), systems[b]
            if cost < costs[b] or (robust and not step):
                if robust:
                    widths[b] = 3.0 * math.sqrt(_quantile(own[0], size + (n - size) // 3, roots))
                    cost = _cost(own[0], given, widths[b], roots)
                costs[b], goals[b], astray[b] = cost, goals[b] if step else cost * least**4, 0.0
                copy(sets[place, 0], origin)
                _normal_equations(own, roots, system)
                dampings[b] = maximum(dampings[b] * 0.15, MIN_DAMPING) if step else dampings[b]
                if not _step(function, origin, system, MIN_DAMPING, 0.0, factor) > least * cost:
                    continue
            elif steps > PATIENT and astray[b] < CORRECTIONS and cost < math.inf:
                # In a curved valley a long step lands on the wall, and the next comes down further along.
                origin, system, astray[b] = sets[place, 0], spare, astray[b] + 1.0
                _normal_equations(own, roots, system)
            else:
                dampings[b], astray[b] = 10.0 * dampings[b], 0.0
            fall = _step(function, origin, system, dampings[b], costs[b], factor)
            if step < steps and goals[b] < costs[b] < math.inf and fall > least**2 * costs[b] * (dampings[b] > 1.0):
                for k in range(size):
                    trial[k] = within_bounds(function, k, origin[k] - factor[size, k] * scale_of(function, origin, k))
                nudge(function, trial, sets[count])
                active[count], groups[count] = b, groups[place]
                count += 1
        if not count:
            break
    return systems


@inlined
def unpadded(rows: Matrix, end: int) -> int:
    """Where the rows before `end` end, less their padding."""
    end = min(end, rows.shape[1])
    while end and math.isnan(rows[0, end - 1]):
        end -= 1
    return end


@allocating
def gathered(rows: Matrix, variables: int, chosen: IndexMatrix) -> tuple[Tensor, Matrix]:
    """Groups of rows as x and y. With no column after the `variables`, y is zero."""
    x, y = np.empty((variables, len(chosen), chosen.shape[1])), np.empty(chosen.shape)
    for g in range(len(chosen)):
        for i in range(chosen.shape[1]):
            for column in range(variables):
                x[column, g, i] = rows[column, chosen[g, i]]
            y[g, i] = rows[variables, chosen[g, i]] if variables < len(rows) else 0.0
    return x, y


@allocating
def _best(function: Function, models: Matrix, x: Tensor, y: Vector, best: Matrix) -> int:
    """Copy to `best` the models of the least summed log residual, which favours no scale. Returns how many."""
    count, n = len(models), len(y)
    out, groups, costs, work = np.empty((count, 1, n)), np.empty(count, np.int64), np.empty(count), np.empty(n)
    fill(groups, 0)
    values(function.address, function.handle, models.reshape((count, 1, models.shape[1])), x, groups, out)
    for b in range(count):
        errors = out[b, 0]
        for i in range(n):
            errors[i] -= y[i]
        floor, costs[b] = _quantile(errors, models.shape[1] + n // 8, work), 0.0  # A sample's own rows fit exactly.
        for i in range(n):
            costs[b] += float_bits(minimum(errors[i] * errors[i], 1e6 * floor) + floor)
        costs[b] = costs[b] if floor < math.inf else math.inf
    for found in range(len(best)):
        first = 0
        for b in range(count):
            first = b if costs[b] < costs[first] else first
        if costs[first] == math.inf:
            return found
        copy(models[first], best[found])
        costs[first] = math.inf
    return len(best)


@allocating
def solve_from(function: Function, starts: Matrix, rows: Matrix, variables: int, samples: IndexMatrix) -> Matrix:
    """Descend from each start on its own sample. The few that fit some other rows best then descend on those, as in
    FAST-LTS (Rousseeuw and Van Driessen 2006). Returns the best of both, the very best first."""
    length, most = unpadded(rows, rows.shape[1]), -(-len(starts) // ONE_IN)
    chosen = np.empty((1, min(length, max(WITNESSES, 4 * starts.shape[1]))), np.int64)
    ones, pool = np.empty(max(chosen.shape[1], samples.shape[1])), np.empty((2 * most, starts.shape[1]))
    fill(ones, 1.0)
    x, y = gathered(rows, variables, samples)
    descend(function, starts, x, y, ones[: samples.shape[1]], False, SAMPLE_STEPS, ROUGH)
    for i in range(chosen.shape[1]):
        chosen[0, i] = (samples[0, 0] + i) % length
    x, y = gathered(rows, variables, chosen)
    kept = _best(function, starts, x, y[0], pool[:most])
    if not kept:
        return starts[:0]
    for b in range(kept):
        copy(pool[b], pool[kept + b])
    descend(function, pool[:kept], x, y, ones[: chosen.shape[1]], True, ROBUST_STEPS, ROUGH)
    return starts[: _best(function, pool[: 2 * kept], x, y[0], starts[:most])]
