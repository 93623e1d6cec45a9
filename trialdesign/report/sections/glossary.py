"""The report's terms, for a reader who is not a statistician."""

from trialdesign.report.page import Section, section
from trialdesign.report.view import View


def build(view: View) -> Section:
    return section("glossary", "Glossary", {"drawn": bool(view.drawn)})
