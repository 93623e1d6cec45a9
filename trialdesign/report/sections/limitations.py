"""What this run does not show."""

from trialdesign.protocol.truth import true_values
from trialdesign.protocol.words.text import percent
from trialdesign.report import numbers
from trialdesign.report.page import Section, section
from trialdesign.report.view import View
from trialdesign.study.scoring.precision import Z, share_error


def build(view: View) -> Section:
    results, design = view.results, view.design
    scenarios = results.scenarios.values()
    error = share_error(design.trial.alpha, results.trials)
    context = {
        "trials": results.trials,
        "alpha": percent(design.trial.alpha),
        "precision": numbers.plain(100 * Z * error, 2),
        "claims": bool(design.efficacy),
        "null_truths": len({tuple(true_values(design, scenario)) for scenario in view.nulls.values()}),
        "informative": any(arm.prior for arm in design.arms.values()),
        "drift_untested": (design.allocation.rule != "fixed" or design.is_platform)
        and not any(scenario.drift for scenario in view.nulls.values() or scenarios),
        "accrual_untested": design.analyses > 1 and not any(scenario.accrual for scenario in scenarios),
        "dropout": bool(design.outcome.dropout) or any(scenario.dropout for scenario in scenarios),
        "other_claims": bool(design.equivalence or (design.harm and design.trial.sides == 1)),
    }
    return section("limitations", "Limitations", context)
