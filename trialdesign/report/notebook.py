"""What a notebook shows of a result: its report's first words and main tables, with the same rounding."""

from collections.abc import Sequence

from trialdesign.protocol import Design
from trialdesign.report import priors
from trialdesign.report.analysis import tables
from trialdesign.report.blocks import Answer
from trialdesign.report.page import section
from trialdesign.report.phrases import ERROR_NOTE
from trialdesign.report.sections import characteristics
from trialdesign.report.tables import Table
from trialdesign.report.verdict import findings, unequal_errors
from trialdesign.report.view import View
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.priors import PriorSummary
from trialdesign.study.results import Results


def simulation(results: Results) -> str:
    view = View(results)
    verdicts = [f"{name}: type I error {found.status}." for name, found in findings(view).items()]
    sentences = [*verdicts, unequal_errors(view), ERROR_NOTE]
    return _cell(view.design.trial.name, sentences, [characteristics.table(view)])


def arm_priors(arms: dict[str, PriorSummary], design: Design) -> str:
    remarks = [f"{arm}: {remark}" for arm, summary in arms.items() for remark in summary.remarks]
    return _cell(design.trial.name, remarks, [priors.table(arms, design.outcome)])


def analysis(result: Analysis) -> str:
    sentences = [result.position, *result.recommendation, *result.cautions]
    return _cell(result.headline, sentences, [tables.rules(result), tables.chances(result), tables.posteriors(result)])


def answer(found: Answer) -> str:
    return _cell(found.headline, found.sentences, [found.table])


def _cell(headline: str, sentences: Sequence[str], shown: Sequence[Table]) -> str:
    return str(section("notebook", "", {"headline": headline, "sentences": sentences, "tables": shown}).body)
