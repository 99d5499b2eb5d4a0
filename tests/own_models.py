"""One circle, written in each of the ways that a user may write a model."""

import math

import numpy as np
from numba import njit


class PlainCircle:
    sample_size = 3

    def __init__(self, x, y, radius):
        self.x, self.y, self.radius = x, y, radius

    @classmethod
    def from_sample(cls, points):
        (ax, ay), (bx, by), (cx, cy) = points.tolist()
        bx, by, cx, cy = bx - ax, by - ay, cx - ax, cy - ay
        area, b, c = 2 * (bx * cy - by * cx), bx * bx + by * by, cx * cx + cy * cy
        if area == 0:
            return []
        x, y = (cy * b - by * c) / area, (bx * c - cx * b) / area
        return [cls(ax + x, ay + y, math.hypot(x, y))]

    def residuals(self, points):
        return np.hypot(points[:, 0] - self.x, points[:, 1] - self.y) - self.radius


class RefittingCircle(PlainCircle):
    @classmethod
    def least_squares(cls, points, weights):
        mean = weights @ points / weights.sum()
        design = np.c_[2 * (points - mean), np.ones(len(points))]
        weighted = design.T * weights
        x, y, c = np.linalg.solve(weighted @ design, weighted @ np.square(points - mean).sum(1))
        return cls(mean[0] + x, mean[1] + y, math.sqrt(c + x * x + y * y))


class ParametrisedCircle(PlainCircle):
    @property
    def parameters(self):
        return np.array([self.x, self.y, self.radius])

    @classmethod
    def from_parameters(cls, parameters):
        return cls(*parameters)


class CompiledCircle(ParametrisedCircle):
    @staticmethod
    @njit(error_model="numpy")
    def solve_kernel(sample, models):
        bx, by = sample[1, 0] - sample[0, 0], sample[1, 1] - sample[0, 1]
        cx, cy = sample[2, 0] - sample[0, 0], sample[2, 1] - sample[0, 1]
        area, b, c = 2 * (bx * cy - by * cx), bx * bx + by * by, cx * cx + cy * cy
        x, y = (cy * b - by * c) / area, (bx * c - cx * b) / area
        models[0, 0], models[0, 1], models[0, 2] = sample[0, 0] + x, sample[0, 1] + y, math.sqrt(x * x + y * y)
        return 1

    @staticmethod
    @njit
    def residual_kernel(parameters, row):
        return math.sqrt((row[0] - parameters[0]) ** 2 + (row[1] - parameters[1]) ** 2) - parameters[2]
