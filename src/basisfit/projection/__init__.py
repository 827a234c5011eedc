"""The talk: stability tests, the noise level, the penalty and the search."""
