"""Terms: the pieces of a predictor, each a space with a prior."""
