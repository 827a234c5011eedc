"""Nonparametric regression on orthonormal bases."""
