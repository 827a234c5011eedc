"""Batches of rows from arrays and frames, and the encoding of their columns."""
