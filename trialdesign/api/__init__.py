"""The Python API. Its names are imported from `trialdesign` itself."""

from trialdesign.api.monitoring import analyze, boundaries, export_trial, posterior, save_posterior, write_analysis
from trialdesign.api.simulation import export_trials, load_results, pymc_model, simulate, write_report
from trialdesign.errors import RequestError, RunError
from trialdesign.model.agreement import SolverDisagreement
from trialdesign.protocol import Protocol, ProtocolError, load, parse
from trialdesign.study.monitoring.request import Conduct, Layout
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.results import Results

__all__ = [
    "Analysis",
    "Conduct",
    "Layout",
    "Protocol",
    "ProtocolError",
    "RequestError",
    "Results",
    "RunError",
    "SolverDisagreement",
    "analyze",
    "boundaries",
    "export_trial",
    "export_trials",
    "load",
    "load_results",
    "parse",
    "posterior",
    "pymc_model",
    "save_posterior",
    "simulate",
    "write_analysis",
    "write_report",
]
