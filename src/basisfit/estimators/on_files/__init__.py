"""Fitting from files and predicting file to file, in batches, for Python and the command line alike."""

from basisfit.estimators.on_files.arguments import Names, Paths, named
from basisfit.estimators.on_files.fit import Columns, fit_table
from basisfit.estimators.on_files.predict import Written, predict_files
from basisfit.estimators.on_files.report_rows import report_data

__all__ = ["Columns", "Names", "Paths", "Written", "fit_table", "named", "predict_files", "report_data"]
