"""What users hold and call. Only `regressors` imports scikit-learn."""
