"""The kernels of a curve. They reach its function through the address in the constants."""

import math

import numpy as np

from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import allocating, helper, stage
from sigmafree.jit.lanes import WIDTH, maximum, minimum
from sigmafree.jit.random import below
from sigmafree.jit.sorting import select
from sigmafree.solvers import descent
from sigmafree.solvers.descent import Function, descend, differentiate, nudge, scale_of, unpadded, within_bounds

ADDRESS, HANDLE, LEAD, TABLE = range(4)  # Places in the constants. The table has a line for each of the next.
START, LOW, HIGH, SIZES = range(4)
SPREADS = 0.0, 1.25, 1.25, 1.25, 0.0, 1.25, 1.25, 2.5  # In octaves: how far the samples' starts may lie from p0.
FINAL_STEPS, FINAL_FALL = 1000, 1e-4  # The second is in variances: a hundredth of a standard error.
ROUGH_STEPS, MEASURED = 40, 128  # The steps and the rows of a quick look.
TWINS, SAME_CURVE = (
    16,
    1e-5,
)  # Starts in a search for the same curve, and the share by which it may differ.
LOST, TRIES = 1e-6, 5  # Of the function's height: a slope with two digits left. Five tries reach sizes of 1e30.
DEPENDENT = 1e-14  # Of a slope's square: what the error of a forward difference leaves.


@allocating
def _function(constants: Vector, size: int) -> Function:
    table = constants[TABLE:]
    low, high = table[LOW * size : HIGH * size], table[HIGH * size : SIZES * size]
    return Function(int(constants[ADDRESS]), constants[HANDLE], low, high, table[SIZES * size :])


@allocating
def _values(function: Function, model: Vector, rows: Matrix, first: int, end: int, slopes: bool) -> Matrix:
    """At some rows: the function; or with `slopes`, the residuals and their derivatives."""
    x, groups = np.empty((len(rows) - 1, 1, end - first)), np.empty(1, np.int64)
    sets = np.empty((1, 1 + len(model) * slopes, len(model)))
    out, groups[0] = np.empty((1, sets.shape[1], end - first)), 0
    for column in range(len(x)):
        copy(rows[column, first:end], x[column, 0])
    nudge(function, model, sets[0])
    if first < end:
        descent.values(function.address, function.handle, sets, x, groups, out)
    if slopes:
        differentiate(function, sets[0], rows[len(x), first:end], out[0])
    return out[0]


@stage
def solve(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Each sample starts from p0, with most of its parameters changed at random."""
    size, random = models.shape[1], np.empty(1, np.uint64)
    function, starts, random[0] = _function(constants, size), np.empty((len(samples), size)), 0
    for b in range(len(samples)):
        for k in range(size):
            random[0] += np.uint64(samples[b, k])
            first, octaves = constants[TABLE + k], below(random, 2001) / 1000 - 1.0
            octaves *= SPREADS[b % len(SPREADS)] * (below(random, 4) > 0)
            start = first * 2.0**octaves if first else octaves * function.sizes[k]
            starts[b, k] = within_bounds(function, k, start)
    found = descent.solve_from(function, starts, rows, len(rows) - 1, samples)
    for b in range(len(found)):
        copy(found[b], models[b])
    return len(found)


@stage
def through_groups(model: Vector, constants: Vector, rows: Matrix, groups: IndexMatrix) -> Matrix:
    """Least squares on each group of rows, from the model and from p0 in turn."""
    found, ones = np.empty((len(groups), len(model))), np.empty(groups.shape[1])
    for b in range(len(groups)):
        copy(model if b % 2 else constants[TABLE : TABLE + len(model)], found[b])
    fill(ones, 1.0)
    x, y = descent.gathered(rows, len(rows) - 1, groups)
    descend(_function(constants, len(model)), found, x, y, ones, False, descent.PATIENT, descent.ROUGH)
    return found


@stage
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lead = int(constants[LEAD])
    if start and stop <= lead:
        return
    first, last = start * WIDTH, min(max(stop, lead) * WIDTH, rows.shape[1])
    fitted = _values(_function(constants, len(model)), model, rows, first, max(unpadded(rows, last), first), False)[0]
    fill(squares[first + len(fitted) : last], math.nan)
    y, out = rows[len(rows) - 1, first:], squares[first:]
    for i in range(len(fitted)):
        out[i] = (fitted[i] - y[i]) ** 2


@stage
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    first = start * WIDTH
    terms = _values(
        _function(constants, len(model)), model, rows, first, max(unpadded(rows, stop * WIDTH), first), True
    )
    for k in range(len(terms)):
        copy(terms[k], out[k, 0])
        fill(out[k, 0, terms.shape[1] : (stop - start) * WIDTH], math.nan)


@stage
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    function = _function(constants, len(model))
    for k in range(len(model)):
        moved[k] = model[k] + delta[k] * scale_of(function, model, k)


@stage
def predict(model: Vector, constants: Vector, rows: Matrix) -> Vector:
    fitted = np.empty(rows.shape[1])
    fill(fitted, math.nan)
    copy(_values(_function(constants, len(model)), model, rows, 0, unpadded(rows, len(fitted)), False)[0], fitted)
    return fitted


@allocating
def _weighted(rows: Matrix, weights: Vector, most: int) -> tuple[Tensor, Matrix, Vector]:
    """At most so many of the rows that have weight, and the roots of their weights."""
    chosen, roots, count = np.empty(len(weights), np.int64), np.empty(len(weights)), 0
    for i in range(len(weights)):
        if weights[i] > 0.0 and count < most:
            chosen[count], roots[count] = i, math.sqrt(weights[i])
            count += 1
    x, y = descent.gathered(rows, len(rows) - 1, chosen[:count].reshape((1, count)))
    return x, y, roots[:count]


@allocating
def _least_squares(function: Function, model: Vector, rows: Matrix, weights: Vector, final: bool) -> Matrix:
    """In place. Returns the normal equations."""
    x, y, roots = _weighted(rows, weights, len(weights) if final else MEASURED)
    steps, least = (FINAL_STEPS, FINAL_FALL / len(roots)) if final else (ROUGH_STEPS, descent.ROUGH)
    return descend(function, model.reshape((1, len(model))), x, y, roots, False, steps, least)[0]


@stage
def refit(model: Vector, constants: Vector, rows: Matrix, weights: Vector, moved: Vector) -> bool:
    """The engine's own descent knows no bounds."""
    copy(model, moved)
    _least_squares(_function(constants, len(model)), moved, rows, weights, len(weights) > MEASURED)
    return True


@helper
def _octaves_apart(function: Function, model: Vector, start: Vector) -> tuple[float, float]:
    """In all, and for the furthest parameter. A change of sign is a long way."""
    total = most = 0.0
    for k in range(len(model)):
        small = 0.1 * abs(start[k]) if start[k] else function.sizes[k]
        apart = abs(math.asinh(model[k] / small) - math.asinh(start[k] / small)) / math.log(2.0)
        total, most = total + apart, maximum(apart, most)
    return total, most


@allocating
def _nearest_twin(function: Function, start: Vector, model: Vector, rows: Matrix, weights: Vector) -> None:
    """Other parameters may give the same curve: a width's sign, a phase, the order of two terms. Take those nearest
    the start, as a plain descent would. They are sought from mixtures of the two."""
    least, furthest = _octaves_apart(function, model, start)
    if furthest < SPREADS[1]:
        return
    size, (x, y, roots) = len(model), _weighted(rows, weights, 6 * len(model))
    twins, groups, random = np.empty((TWINS, 1, size)), np.empty(TWINS, np.int64), np.empty(1, np.uint64)
    out, random[0] = np.empty((TWINS, 1, len(roots))), 0
    for b in range(TWINS):
        groups[b] = 0
        for k in range(size):
            near = abs(model[k] - start[k]) < abs(start[k]) if b == 1 else below(random, 2) > 0
            own = math.copysign(model[k], start[k]) if near or not b else start[k]
            twins[b, 0, k] = within_bounds(function, k, own)
    descent.values(function.address, function.handle, model.reshape((1, 1, size)), x, groups[:1], y.reshape((1, 1, -1)))
    descend(function, twins.reshape((TWINS, size)), x, y, roots, False, descent.PATIENT, 0.1 * descent.ROUGH)
    descent.values(function.address, function.handle, twins, x, groups, out)
    for b in range(TWINS):
        gap = spread = 0.0
        for i in range(len(roots)):
            gap, spread = gap + abs(out[b, 0, i] - y[0, i]), spread + abs(y[0, i] - y[0, 0])
        apart = _octaves_apart(function, twins[b, 0], start)[0]
        if gap < SAME_CURVE * spread and apart < least - 1.0:
            least = apart
            copy(twins[b, 0], model)


@stage
def converge(given: Vector, constants: Vector, rows: Matrix, weights: Vector, final: bool) -> tuple[Vector, int]:
    """Also the first parameter whose effect those before it can mimic, or -1."""
    model, function = np.empty(len(given)), _function(constants, len(given))
    copy(given, model)
    if final:
        _nearest_twin(function, constants[TABLE : TABLE + len(model)], model, rows, weights)
    system = _least_squares(function, model, rows, weights, final)
    for a in range(len(model)):
        whole = system[a, a]
        for b in range(a + 1):
            for k in range(b):
                system[a, b] -= system[a, k] * system[b, k] / system[k, k]
        if not system[a, a] > DEPENDENT * whole:
            return model, a
    return model, -1


@helper
def _height_and_slope(terms: Matrix, y: Vector, k: int) -> tuple[float, float]:
    """The largest of the function's values, and of its slopes by one parameter."""
    height = slope = 0.0
    for i in range(len(y)):
        if abs(terms[0, i]) < math.inf:
            height, slope = maximum(abs(terms[0, i] + y[i]), height), maximum(abs(terms[k + 1, i]), slope)
    return height, slope


@stage
def measure(constants: Vector, size: int, rows: Matrix) -> float:
    """Set the parameters' sizes from their slopes at the start. Returns the spread of y."""
    function, n, work = _function(constants, size), rows.shape[1], np.empty(rows.shape[1])
    start = constants[TABLE : TABLE + size]
    terms, y = _values(function, start, rows, 0, n, True), rows[len(rows) - 1]
    for k in range(size):
        height, slope = _height_and_slope(terms, y, k)
        # A start of 0 gives no size, and a nudge of the wrong size is lost in the function's rounding.
        if not constants[TABLE + k] and slope < LOST * height:
            for _ in range(TRIES):
                function.sizes[k] /= LOST
                height, slope = _height_and_slope(_values(function, start, rows, 0, n, True), y, k)
                if slope > LOST * height:
                    break
            else:
                function.sizes[k], slope = 1.0, 0.0
        # A parameter that hardly matters at the start may matter elsewhere.
        ratio = height / slope if height and slope else 1.0
        function.sizes[k] *= minimum(ratio, 1e3) if constants[TABLE + k] else ratio
    count = 0
    for i in range(n):
        work[count] = y[i]
        count += abs(y[i]) < math.inf
    if not count:
        return 1.0
    finite, tail = work[:count], count // 20  # A peak may hold few of the rows.
    spread = select(finite, count - 1 - tail) - select(finite, tail)
    if not spread:
        spread = maximum(abs(select(finite, 0)), abs(select(finite, count - 1)))
    return 0.25 * spread if spread else 1.0
