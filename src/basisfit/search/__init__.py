"""The default estimator: shrunken projections, averaged by their evidence."""
