"""The default estimator: proposers offer terms, the evidence tunes each candidate, and held-out loss stacks them."""
