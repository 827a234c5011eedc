"""Priors, and the solvers that turn priors and sums into a posterior. Nothing here sees a row."""
