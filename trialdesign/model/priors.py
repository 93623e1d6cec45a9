"""Each arm's prior as the mixture that every solver, model and report uses. Evidence is fitted here, on demand."""

from collections.abc import Sequence

from trialdesign.errors import RequestError, RunError
from trialdesign.protocol.design import Design
from trialdesign.protocol.evidence import discounted
from trialdesign.protocol.priors import Component, Elicited, Evidence, Power, components
from trialdesign.protocol.world import Outcome


def arm_prior(design: Design, arm: str) -> tuple[Component, ...]:
    """Weights are positive and sum to 1, and the robust component comes last."""
    try:
        return components(design.arms[arm].prior, design.outcome, _fitted)
    except (RequestError, RunError) as error:
        raise type(error)(f'The prior of arm "{arm}": {error}') from None


def _fitted(evidence: Evidence, outcome: Outcome) -> Sequence[Component]:
    if isinstance(evidence, Power):
        return [discounted(evidence, outcome)]
    if isinstance(evidence, Elicited):
        from trialdesign.model.evidence.elicitation import elicited

        return [elicited(evidence, outcome.type)]
    from trialdesign.model.evidence.cache import meta_analysis

    return meta_analysis(evidence, outcome).mixture
