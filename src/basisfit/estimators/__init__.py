"""What users hold and call. Only `adapter`, `regressors` and `classifier` import scikit-learn."""
