"""Surfaces in point clouds that are dense enough for each point to have a neighbourhood."""
