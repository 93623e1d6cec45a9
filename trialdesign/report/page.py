"""A page out of sections, and a section out of its template. Templates escape whatever is not already markup."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from trialdesign.report import glossary


class Section(NamedTuple):
    anchor: str
    title: str
    body: Markup


def section(name: str, title: str, context: Mapping[str, object]) -> Section:
    """From templates/sections/NAME.html."""
    template = _environment().get_template(f"sections/{name}.html")
    return Section(name, title, Markup(template.render(context)))


def page(title: str, subtitle: str, opening: Section, sections: Iterable[Section | None]) -> str:
    """`opening` answers the question, on the first screen. A section that does not apply is None.

    A glossary of the terms that the page uses goes before the last section, which is its record.
    """
    shown = list(filter(None, sections))
    if terms := glossary.used_in("".join(each.body for each in (opening, *shown))):
        shown.insert(len(shown) - 1, section("glossary", "Glossary", {"terms": terms}))
    return (
        _environment().get_template("page.html").render(title=title, subtitle=subtitle, opening=opening, sections=shown)
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("trialdesign.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["glossary"] = glossary
    environment.globals["show"] = environment.get_template("macros.html").module
    return environment
