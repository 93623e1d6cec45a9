"""The Python API. Its names are imported from `trialdesign` itself."""

from trialdesign.api import notebook
from trialdesign.api.evidence import Priors, priors
from trialdesign.api.monitoring import analyze, boundaries, export_trial, posterior, save_posterior, write_analysis
from trialdesign.api.planning import calibrate, compare, size, stress, sweep, write_planning_report, write_protocol
from trialdesign.api.qualification import qualify, write_qualification
from trialdesign.api.simulation import export_trials, load_results, pymc_model, simulate, write_report
from trialdesign.errors import RequestError, RunError
from trialdesign.model.check.result import SolverDisagreement
from trialdesign.model.own import ModelData
from trialdesign.protocol import Protocol, ProtocolError, load, parse
from trialdesign.study.monitoring.request import Conduct, Layout
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.planning.calibration import Calibration
from trialdesign.study.planning.comparison import Comparison
from trialdesign.study.planning.sizing import Sizing
from trialdesign.study.planning.stressing import Stress
from trialdesign.study.planning.sweeping import Sweep
from trialdesign.study.qualification.running import Qualification
from trialdesign.study.results import Results

__all__ = [
    "Analysis",
    "Calibration",
    "Comparison",
    "Conduct",
    "Layout",
    "ModelData",
    "Priors",
    "Protocol",
    "ProtocolError",
    "Qualification",
    "RequestError",
    "Results",
    "RunError",
    "Sizing",
    "SolverDisagreement",
    "Stress",
    "Sweep",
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
    "save_posterior",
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
