"""The reports' terms, for a reader who is not a statistician. Each page defines those that it uses."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    meaning: str
    spellings: tuple[str, ...] = ()  # by which a page uses it, in lower case; by default, its name

    @property
    def forms(self) -> tuple[str, ...]:
        return self.spellings or (self.name.lower(),)


FIRST = (  # defined on the first screen too
    Term("Type I error", "The chance that the trial makes a false claim, over all arms and analyses."),
    Term("Alpha", "The highest type I error that the protocol accepts."),
    Term("Power", "The chance that the trial makes at least one true claim."),
    Term("Assurance", "Power averaged over truths that are drawn afresh for each trial."),
    Term("Null scenario", "One in which no claim of efficacy could be true.", ("null",)),
    Term("Inferior arm", "Any arm, the control included, that is truly worse than the best."),
    Term("P(better)", "The posterior probability that an arm beats the control, or a set value, by any margin stated."),
    Term("P(best)", "The posterior probability that an arm beats every other."),
    Term("Credible interval", "A range that holds the true value with the stated posterior probability."),
)
FURTHER = (
    Term("Accrual", "The arrival of patients."),
    Term("Allocation", "How patients are assigned to arms. If it is adaptive, the outcomes so far change the shares."),
    Term("Best arm claimed", "The chance that the trial rightly claims the arm that is truly the best."),
    Term("Bias", "The mean of the estimate less the truth."),
    Term("Borrowing", "Counting earlier evidence, or other arms' outcomes, towards an arm's estimate."),
    Term("Bound", "The number that a rule's probability or test must pass."),
    Term("Burn-in", "The patients enrolled before allocation starts to adapt."),
    Term(
        "Calibration",
        "Setting the efficacy bounds, by simulation, so that type I error is alpha at most.",
        ("calibrat",),
    ),
    Term("Claim", "A finding, by an efficacy rule, that an arm works."),
    Term("Coverage", "How often the 95% interval holds the truth."),
    Term("Density", "The height of a distribution's curve: the higher, the more plausible that value.", ("densit",)),
    Term("Drift", "A change in patients' outcomes as enrolment goes on, in every arm alike."),
    Term("Duration", "The time from the start of enrolment to the analysis that ends the trial."),
    Term("Expected sample size", "The mean number of patients enrolled, over the simulated trials."),
    Term("Futility", "Closing an arm that is unlikely to succeed."),
    Term("Look", "An interim analysis, before the final one."),
    Term("Margin", "How large a difference must be to count. In a non-inferiority trial, the loss that is tolerated."),
    Term(
        "Monte Carlo error",
        "The uncertainty that comes of simulating a limited number of trials or draws. One standard error (SE) follows "
        "each ±; the exact figure lies within two of them about 95 times in 100.",
        ("monte carlo", "±"),
    ),
    Term(
        "Non-binding", "Of a futility rule that a committee may overrule. Type I error must hold with it ignored too."
    ),
    Term(
        "NUTS",
        "PyMC's general method for sampling a posterior. Its draws can be trusted when R-hat is near 1, the bulk and "
        "tail ESS (the effective numbers of draws) are in the hundreds and there are no divergences.",
    ),
    Term("Partial null", "A scenario in which some arms work and others do not."),
    Term("Posterior", "What the analysis believes about an arm once it has seen outcomes."),
    Term(
        "Predictive probability",
        "The chance, given the outcomes so far, that the trial ends in a claim.",
        ("predictive", "p(success"),
    ),
    Term("Prior", "What the analysis believes about an arm before it sees any outcome."),
    Term("Regret", "The sum over patients of the true gap between the best arm and the arm that they got."),
    Term("Robust prior", "One with a vague part, which takes over when the data disagree with the rest.", ("robust",)),
    Term("Root mean squared error", "The typical distance of the estimate from the truth."),
    Term("Scenario", "A set of assumed truths in which trials are simulated. The analysis never sees them."),
    Term("Solver", "The method that computes the posterior at each analysis."),
    Term("Tilt bound", "A guaranteed ceiling on type I error between the true values that were simulated."),
)
TERMS = sorted((*FIRST, *FURTHER), key=lambda term: term.name.lower())
NOT_PROSE = re.compile(r"<pre>.*?</pre>|<[^>]*>", re.DOTALL)


def used_in(markup: str, terms: Iterable[Term] = TERMS) -> list[Term]:
    text = NOT_PROSE.sub(" ", markup).lower()
    return [term for term in terms if any(form in text for form in term.forms)]


def meaning_of(heading: str) -> str:
    """Of a column that is named after a term."""
    return next((term.meaning for term in TERMS if heading.lower().startswith(term.name.lower())), "")
