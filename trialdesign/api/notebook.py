"""Results as tables in a notebook. The hook is added here, because the results' own layer knows nothing of HTML."""

from typing import get_args

from trialdesign.api.evidence import Priors
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.planning.results import Planned
from trialdesign.study.qualification.running import Qualification
from trialdesign.study.results import Results

Shown = Results | Priors | Analysis | Qualification | Planned


def show_as_tables() -> None:
    for kind in get_args(Shown):
        kind._repr_html_ = _as_html


def _as_html(result: Shown) -> str:
    from trialdesign.report import notebook, qualification
    from trialdesign.report.planning.pages import account_of

    match result:
        case Results():
            return notebook.simulation(result)
        case Priors():
            return notebook.arm_priors(result.arms, result.design)
        case Analysis():
            return notebook.analysis(result)
        case Qualification():
            return notebook.answer(qualification.answer(result))
    return notebook.answer(account_of(result).answer)
