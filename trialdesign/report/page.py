"""A page out of sections, and a section out of its template. Templates escape whatever is not already markup."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


class Section(NamedTuple):
    anchor: str
    title: str
    body: Markup


def section(name: str, title: str, context: Mapping[str, object]) -> Section:
    """From templates/sections/NAME.html."""
    template = _environment().get_template(f"sections/{name}.html")
    return Section(name, title, Markup(template.render(context)))


def page(title: str, subtitle: str, opening: Section, sections: Iterable[Section | None]) -> str:
    """`opening` answers the question, on the first screen. A section that does not apply is None."""
    template = _environment().get_template("page.html")
    return template.render(title=title, subtitle=subtitle, opening=opening, sections=list(filter(None, sections)))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("trialdesign.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["show"] = environment.get_template("macros.html").module
    return environment
