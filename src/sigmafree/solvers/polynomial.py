"""Polynomials in lanes, lowest power first, and their real roots by Sturm's theorem."""

import math
from typing import Any

from sigmafree.jit.algebra import fill
from sigmafree.jit.compile import helper, inlined
from sigmafree.jit.lanes import Lanes, bits, maximum, minimum, splat, stack_lanes, where

# Bisection leaves a bracket of 2e-6 about a root near zero; Newton then doubles the digits each step.
BISECTIONS, NEWTON_STEPS = 20, 3


@helper
def add_product(target: Any, first: Any, second: Any, factor: float) -> None:
    """target += factor first second."""
    for i in range(len(first)):
        scaled = first[i] * factor
        for j in range(len(second)):
            target[i + j] += scaled * second[j]


@inlined
def value_at(polynomial: Any, x: Lanes) -> Lanes:
    value = splat(0.0)
    for i in range(len(polynomial) - 1, -1, -1):
        value = value * x + polynomial[i]
    return value


@helper
def _sturm_chain(polynomial: Any, chain: Any) -> None:
    """Members with leading coefficient +-1, as f[k+1] = (chain[k, 0] + chain[k, 1] x) f[k] - chain[k, 2] f[k-1]."""
    degree = len(polynomial) - 1
    upper, lower = stack_lanes(11), stack_lanes(11)
    inverse = 1.0 / polynomial[degree]
    for i in range(degree + 1):
        upper[i] = polynomial[i] * inverse
    for i in range(degree):
        lower[i] = upper[i + 1] * ((i + 1) / degree)
    for k in range(degree - 1, -1, -1):
        slope = upper[k + 1] * lower[k]
        for i in range(k):
            upper[i + 1] -= slope * lower[i]
        offset = upper[k] * lower[k]
        size = abs(offset * lower[k - 1] - upper[k - 1]) if k else splat(0.0)
        chain[k, 0], chain[k, 1], chain[k, 2] = offset, slope, size
        inverse = 1.0 / size
        for i in range(k):
            upper[i] = (offset * lower[i] - upper[i]) * inverse
        if k == 0:
            chain[degree, 0] = lower[0]
        upper, lower = lower, upper


@inlined
def _sign_changes(chain: Any, degree: int, x: Lanes) -> Lanes:
    before, member, changes = splat(0.0), chain[degree, 0], splat(0.0)
    for k in range(degree):
        before, member = member, (chain[k, 0] + chain[k, 1] * x) * member - chain[k, 2] * before
        changes = where(before * member < 0.0, changes + 1.0, changes)
    return changes


@inlined
def _unfold(u: Lanes) -> Lanes:
    """From (-1, 1) onto the real line, so that bisection needs no bound on the roots."""
    return u / (1.0000000001 - abs(u))


@helper
def real_roots(polynomial: Any, roots: Any) -> int:
    """Each lane's real roots in rising order, then NaN. Returns the most that any lane has."""
    degree, chain = len(polynomial) - 1, stack_lanes(11, 3)
    _sturm_chain(polynomial, chain)
    leftmost = _sign_changes(chain, degree, splat(-1e10))
    count = leftmost - _sign_changes(chain, degree, splat(1e10))
    most = 0
    while most < degree and bits(count > most):
        most += 1
    fill(roots, splat(1e-9))  # At zero itself, every other member of an even polynomial's chain has no sign.
    reach = 1.0
    for _ in range(BISECTIONS):
        reach *= 0.5
        for r in range(most):
            passed = leftmost - _sign_changes(chain, degree, _unfold(roots[r])) > r
            roots[r] += where(passed, -reach, reach)
    for r in range(most):
        low, x, high = _unfold(roots[r] - reach), _unfold(roots[r]), _unfold(roots[r] + reach)
        for _ in range(NEWTON_STEPS):
            value, slope = splat(0.0), splat(0.0)
            for i in range(degree, -1, -1):
                value, slope = value * x + polynomial[i], slope * x + value
            x = minimum(maximum(x - value / slope, low), high)
        roots[r] = where(count > r, x, math.nan)
    return most
