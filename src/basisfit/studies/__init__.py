"""Seeded Monte Carlo studies over designs, functions, noise laws and estimators."""

from basisfit.studies.cases import Case, matching
from basisfit.studies.designs import designs_study
from basisfit.studies.estimators import Projected, Shrunk
from basisfit.studies.nadaraya_watson import NadarayaWatson
from basisfit.studies.published import published_study
from basisfit.studies.rates import rates_study
from basisfit.studies.report import Estimate, Report, Table
from basisfit.studies.simulation import Results, simulate

__all__ = [
    "Case",
    "Estimate",
    "NadarayaWatson",
    "Projected",
    "Report",
    "Results",
    "Shrunk",
    "Table",
    "designs_study",
    "matching",
    "published_study",
    "rates_study",
    "simulate",
]
