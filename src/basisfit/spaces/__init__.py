"""Coordinate maps, index sets, and the space that turns rows into a design matrix."""
