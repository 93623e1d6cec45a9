"""Results as offline HTML pages. Importing this package is cheap: pandas, Jinja2 and the charts load on first use."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trialdesign.study.results import Results


def render(results: "Results") -> str:
    """The report of a simulation, as one HTML file that needs nothing else."""
    from trialdesign.report.simulation import simulation_page

    return simulation_page(results)
