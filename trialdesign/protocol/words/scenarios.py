"""A scenario in words."""

from collections.abc import Iterator
from typing import Any

from trialdesign.protocol.claims import is_null
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.scenario import Relative, Scenario, Survival, Truth
from trialdesign.protocol.truth import reference_cell
from trialdesign.protocol.words.joint import effects_sentence
from trialdesign.protocol.words.priors import PARAMETERS, describe_draw
from trialdesign.protocol.words.text import Sentence, number, period, say, setting, unit
from trialdesign.protocol.words.world import accrual_sentences, delay_phrase, dispersion_phrase, dropout_phrase
from trialdesign.protocol.world import Drift


def describe_scenario(protocol: Protocol, scenario: Scenario) -> list[Sentence]:
    """What is truly so in the scenario, and where its world differs from the body's."""
    design = protocol.designs["proposed"]
    cells = design.cells
    truths = [
        f"{cell.name}: {_truth(scenario.truth[cell.name], cells[reference_cell(design, index)].name, design)}"
        for index, cell in enumerate(cells)
    ]
    subject = (
        "truth" if design.outcome.type in ("time_to_event", "ordinal") else f"true {PARAMETERS[design.outcome.type]}"
    )
    sentences = [say("The {} is, for {}.", subject, "; for ".join(truths)), *_changes(scenario, design)]
    if scenario.origin == "added":
        sentences.append(say("This null scenario is added to measure type I error: the arms lie exactly on the null."))
    elif is_null(design, scenario):
        sentences.append(say("This is a null scenario: any claim of efficacy is false."))
    return sentences


def _value(given: Any) -> str:
    return describe_draw(given) if hasattr(given, "dist") else number(given)


def _truth(truth: Truth, reference: str, design: Design) -> str:
    if isinstance(truth, tuple):
        return f"category probabilities {', '.join(map(number, truth))}"
    if isinstance(truth, Survival):
        return _survival(truth, design)
    if isinstance(truth, Relative):
        name, effect = next((key, value) for key, value in truth if value is not None and key != "after")
        onset = f" from {period(truth.after, design)} after entry (1 until then)" if truth.after else ""
        return f"{name.replace('_', ' ')} {_value(effect)} against {reference}{onset}"
    return f"odds ratio {_value(truth)} against {reference}" if design.outcome.type == "ordinal" else _value(truth)


def _survival(truth: Survival, design: Design) -> str:
    if truth.median is not None:
        median = period(truth.median, design) if isinstance(truth.median, float) else _value(truth.median)
        return f"median {median}" + f" (Weibull, shape {number(truth.shape)})" * (truth.shape != 1)
    first, *later = truth.hazard if isinstance(truth.hazard, tuple) else (truth.hazard,)
    changes = zip(later, truth.changes_at, strict=True)
    return f"hazard {_value(first)} per {unit(design)}" + "".join(
        f", then {_value(rate)} from {period(start, design)} after entry" for rate, start in changes
    )


def _changes(scenario: Scenario, design: Design) -> Iterator[Sentence]:
    if scenario.accrual:
        yield from accrual_sentences(scenario.accrual, design)
    if scenario.delay is not None:
        yield say("The outcome is known {}.", delay_phrase(scenario.delay, design))
    if scenario.dropout is not None:
        yield say("{}.", dropout_phrase(scenario.dropout, design))
    if isinstance(scenario.sd, dict):
        yield say("The true SD is, for {}.", "; for ".join(f"{arm}: {number(sd)}" for arm, sd in scenario.sd.items()))
    elif scenario.sd:
        yield say("The true SD is {}.", scenario.sd)
    if scenario.dispersion is not None:
        yield say("Counts are truly {}.", dispersion_phrase(scenario.dispersion))
    if scenario.covariate_effects:
        yield effects_sentence(scenario.covariate_effects, design)
    if scenario.drift:
        yield _drift(scenario.drift, design)


def _drift(drift: Drift, design: Design) -> Sentence:
    parameter = PARAMETERS[design.outcome.type]
    if drift.ratio:
        change = f"multiplies every arm's {'odds' if design.outcome.type == 'binary' else parameter} by"
    else:
        change = f"changes every arm's {parameter} by"
    amount = drift.ratio or drift.size or 0.0
    if drift.shape == "step":
        return say("Drift {} {} for patients who enter after {}.", change, amount, period(drift.at or 0.0, design))
    if drift.shape == "seasonal":
        cycle = period(drift.period or 0.0, design)
        return say("Seasonal drift {} {} at its peak, and the reverse at its trough, every {}.", change, amount, cycle)
    return say(
        "Drift {} {}, {} from the first patient to the last.", change, amount, setting(drift, "shape", "steadily")
    )
