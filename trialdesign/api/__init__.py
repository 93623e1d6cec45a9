"""The Python API. Its names are imported from `trialdesign` itself."""

from trialdesign.api.simulation import pymc_model, simulate, write_report
from trialdesign.errors import RequestError, RunError
from trialdesign.model.agreement import SolverDisagreement
from trialdesign.protocol import Protocol, ProtocolError, load, parse
from trialdesign.study.results import Results

__all__ = [
    "Protocol",
    "ProtocolError",
    "RequestError",
    "Results",
    "RunError",
    "SolverDisagreement",
    "load",
    "parse",
    "pymc_model",
    "simulate",
    "write_report",
]
