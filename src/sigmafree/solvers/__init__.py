"""Minimal solvers, one a file. Each solves eight samples at once, one in each lane."""
