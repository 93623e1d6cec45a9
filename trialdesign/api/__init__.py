"""The Python API. Its names are imported from `trialdesign` itself."""

from trialdesign.api import notebook
from trialdesign.api.evidence import priors
from trialdesign.api.monitoring import analyze, boundaries, export_trial, posterior, write_analysis
from trialdesign.api.planning import calibrate, compare, size, stress, sweep
from trialdesign.api.qualification import qualify, write_qualification
from trialdesign.api.simulation import export_trials, load_results, pymc_model, simulate
from trialdesign.api.writing import write_planning_report, write_protocol, write_report
from trialdesign.errors import RequestError, RunError
from trialdesign.model.check.result import SolverDisagreement
from trialdesign.protocol import Protocol, ProtocolError, load, parse
from trialdesign.study.monitoring.request import Conduct, Layout
from trialdesign.study.qualification.running import Qualification
from trialdesign.study.results import Results

__all__ = [
    "Conduct",
    "Layout",
    "Protocol",
    "ProtocolError",
    "Qualification",
    "RequestError",
    "Results",
    "RunError",
    "SolverDisagreement",
    "analyze",
    "boundaries",
    "calibrate",
    "compare",
    "export_trial",
    "export_trials",
    "load",
    "load_results",
    "parse",
    "posterior",
    "priors",
    "pymc_model",
    "qualify",
    "simulate",
    "size",
    "stress",
    "sweep",
    "write_analysis",
    "write_planning_report",
    "write_protocol",
    "write_qualification",
    "write_report",
]

notebook.show_as_tables()
