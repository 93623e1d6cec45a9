"""Priors from evidence in words, as far as they can be told without fitting them."""

from trialdesign.protocol.evidence import LINKS, hyperprior, seen
from trialdesign.protocol.priors import Elicited, FromStudies, Historical
from trialdesign.protocol.words.text import Sentence, about, counted, number, percent, say, series, setting
from trialdesign.protocol.world import Outcome


def describe_studies(prior: FromStudies, outcome: Outcome) -> str:
    rows = [seen(study, outcome) for study in prior.rows]
    values, size = [row.value for row in rows], sum(row.size for row in rows)
    if outcome.type == "normal":
        low, high = number(min(values)), number(max(values))
        figures = f"mean {low}" if low == high else f"means from {low} to {high}"
        if all(study.patients for study in prior.rows):
            figures += f" in {counted(sum(study.patients or 0 for study in prior.rows), 'patient')}"
    else:
        extent = counted(size, "patient") if outcome.type == "binary" else f"an exposure of {number(size)}"
        figures = f"{counted(sum(values), 'event')} in {extent}"
    if prior.source:
        file, *remarks = prior.source
        figures = ". ".join([f"{figures}, from {file}", *(remark.removesuffix(".") for remark in remarks)])
    return f"{len(rows)} earlier stud{'y' if len(rows) == 1 else 'ies'} ({figures})"


def describe_historical(prior: Historical, outcome: Outcome) -> Sentence:
    used = hyperprior(prior, outcome)._asdict()
    digits = 7 if outcome.type == "normal" else 3  # a mean may be far from 0 beside its spread
    return say(
        "the prediction for a new trial from a random-effects meta-analysis of {}, in which the {} has an average of "
        "Normal(mean {}, SD {}) and an SD between studies of HalfNormal({})",
        describe_studies(prior, outcome),
        LINKS[outcome.type],
        *(setting(prior, key, value if prior.given(key) else about(value, digits)) for key, value in used.items()),
    )


def describe_elicited(prior: Elicited) -> Sentence:
    if prior.between and prior.probability and prior.most_likely is not None:
        template = "fitted to the statement that it is most likely {}, and {} sure to lie between {} and {}"
        return say(template, prior.most_likely, percent(prior.probability), *prior.between)
    pairs = zip(prior.probabilities or (), prior.quantiles or (), strict=True)
    chances = series(say("{} below {}", percent(probability), value) for probability, value in pairs)
    return say("fitted to the stated chances of {}", chances)
