"""Results as the sections see them: labels, colours, look-ups, and the scenarios to feature."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import pandas as pd

from trialdesign.protocol.design import Design
from trialdesign.protocol.truth import is_drawn, true_values
from trialdesign.report import numbers, palette, phrases
from trialdesign.report.palette import Style
from trialdesign.report.subsets import spread, subset_note
from trialdesign.report.tables import Table, trimmed
from trialdesign.study.results import Results
from trialdesign.study.thresholds import null_scenarios

PANELS = 4  # scenarios in a figure
TABLE_ROWS = 60  # of a table of details; the CSV file has everything


class Estimate(NamedTuple):
    value: float
    mcse: float


class View:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.lead, self.design = next(iter(results.designs.items()))  # the design that the report is about
        others = list(results.designs)[1:]
        self.benchmark = "fixed" if "fixed" in others else next(iter(others), None)
        coloured = [name for name in results.designs if name != "fixed"]
        styles = dict(zip(coloured, palette.DESIGNS, strict=False)) | {"fixed": palette.BENCHMARK}
        self.designs = {name: styles[name] for name in results.designs if name in styles}  # those shown in detail
        self.scenarios = phrases.labels(results.scenarios)
        self.nulls_of = cache(lambda design: null_scenarios(results.designs[design], results.protocol.scenarios))
        self.nulls = {name: each for name, each in self.nulls_of(self.lead).items() if name in results.scenarios}
        self.drawn = {name for name, each in results.scenarios.items() if any(map(is_drawn, each.truth.values()))}
        self.arms = phrases.labels(self.design.arms)
        self.subgroups = list(phrases.labels(self.design.subgroups).values())
        self._places = cache(lambda table: getattr(results, table).groupby(["design", "scenario"]).indices)
        self.metrics = cache(self._metrics)

    def rows(self, table: str, design: str, scenario: str) -> pd.DataFrame:
        """The part of one of the results' tables that belongs to a design and a scenario."""
        return getattr(self.results, table).iloc[self._places(table).get((design, scenario), [])]

    def _metrics(self, design: str, scenario: str) -> dict[tuple[str, str], Estimate]:
        rows = self.rows("metrics", design, scenario)[["metric", "arm", "estimate", "mcse"]].to_numpy().tolist()
        return {(metric, arm): Estimate(value, mcse) for metric, arm, value, mcse in rows}

    def text(self, design: str, scenario: str, metric: str, cell: str = "") -> str:
        found = self.metrics(design, scenario).get((metric, cell))
        return numbers.metric(metric, *found) if found else numbers.MISSING

    def cells(self, design: str) -> dict[str, str]:
        """The label of each arm, within each subgroup."""
        return {
            cell.name: " / ".join([self.arms.get(cell.arm, cell.arm), *self.subgroups[cell.subgroup :][:1]])
            for cell in self.results.designs[design].cells
        }

    def featured(self, most: int = PANELS, among: Iterable[str] | None = None) -> list[str]:
        """Scenarios in the file's order: the worst null, and an even spread of the others."""
        names = list(self.scenarios if among is None else among)
        verdicts = self.results.verdicts
        worst = [name for name in verdicts.scenario[verdicts.design == self.lead] if name in names]
        nulls = [name for name in names if name in self.nulls and name not in worst]
        others = [name for name in names if name not in self.nulls]
        chosen = {*worst, *spread(others, max(most - max(len(worst), min(len(nulls), most // 3)), 0))}
        chosen |= set(spread(nulls, most - len(chosen)))
        return [name for name in names if name in chosen]

    def fitting(self, rows_each: int, rows: int = TABLE_ROWS) -> list[str]:
        """The scenarios of a table that takes so many rows for each."""
        return self.featured(max(rows // max(rows_each, 1), 2))

    def note(self, scenarios: Sequence[str]) -> str:
        return subset_note(len(scenarios), len(self.scenarios))

    def designs_where(self, applies: Callable[[Design], object]) -> list[str]:
        return [name for name in self.designs if applies(self.results.designs[name])]

    @property
    def stopping_designs(self) -> list[str]:
        return self.designs_where(lambda design: design.analyses > 1 and design.rules)

    @property
    def shares_move(self) -> bool:
        """Some design's allocation can change: it adapts, or its arms come and go while the trial runs on."""
        arms_close = self.lead in self.stopping_designs and len(self.arms) > 2
        return bool(self.adaptive_designs) or arms_close or self.design.is_platform

    @property
    def adaptive_designs(self) -> list[str]:
        return self.designs_where(lambda design: design.allocation.rule != "fixed")

    def design_table(
        self, caption: str, columns: Mapping[str, str], designs: Sequence[str], most_rows: int = TABLE_ROWS
    ) -> Table:
        """A row for each scenario and design; `columns` gives each metric's heading."""
        scenarios = self.fitting(len(designs), most_rows)
        rows = (
            [self.scenarios[scenario], design, *(self.text(design, scenario, metric) for metric in columns)]
            for scenario in scenarios
            for design in designs
        )
        return trimmed(caption, ["Scenario", "Design", *columns.values()], rows, 2, self.note(scenarios))

    def arm_table(self, caption: str, columns: Mapping[str, str], design: str) -> Table:
        """A row for each scenario and arm of one design."""
        cells = self.cells(design)
        scenarios = self.fitting(len(cells))
        rows = (
            [self.scenarios[scenario], label, *(self.text(design, scenario, metric, cell) for metric in columns)]
            for scenario in scenarios
            for cell, label in cells.items()
        )
        return trimmed(f"{caption}: {design}", ["Scenario", "Arm", *columns.values()], rows, 2, self.note(scenarios))

    @cached_property
    def arm_styles(self) -> dict[str, Style]:
        """Where colours run out, they go first to the arms that are best in a featured scenario."""
        design, best = self.design, []
        for scenario in self.featured():
            values = true_values(design, self.results.scenarios[scenario])
            best.append(design.cells[values.index((max if design.outcome.higher_is_better else min)(values))].arm)
        ranked = dict.fromkeys([*best, *spread(design.experimental, len(palette.ARMS))])
        chosen = [arm for arm in ranked if arm != design.control][: len(palette.ARMS)]
        styles = dict(zip((arm for arm in design.arms if arm in chosen), palette.ARMS, strict=False))
        return {
            arm: palette.CONTROL if arm == design.control else styles.get(arm, palette.BACKGROUND)
            for arm in design.arms
        }

    @cached_property
    def arm_legend(self) -> dict[str, Style]:
        named = {self.arms[arm]: style for arm, style in self.arm_styles.items() if style != palette.BACKGROUND}
        return named | ({"Other arms": palette.BACKGROUND} if len(named) < len(self.arms) else {})

    @cached_property
    def headings(self) -> dict[str, str]:
        """Of the metrics that designs are compared on."""
        kinds = {"Assurance" if name in self.drawn else "Power" for name in self.scenarios if name not in self.nulls}
        power = "Power or assurance" if len(kinds) > 1 else next(iter(kinds), "Power")
        return {"power": power} | phrases.cost_headings(self.design)
