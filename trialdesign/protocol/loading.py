"""From a file, its text or its tables to a checked Protocol."""

from os import PathLike
from pathlib import Path
from typing import Any

from trialdesign.protocol.base import MAX_ARMS, MAX_CELLS, MAX_DESIGNS, MAX_SCENARIOS, UnsoundError
from trialdesign.protocol.claims import claiming_rules, is_null
from trialdesign.protocol.comparator import fixed_design
from trialdesign.protocol.design import Design, Protocol, Simulation
from trialdesign.protocol.layers import MERGED, REPLACED, design_document, read_scenario
from trialdesign.protocol.looks import ScheduleError, resolve_looks
from trialdesign.protocol.null import null_scenario
from trialdesign.protocol.problems import Document, Fault, Key, Problem, ProtocolError, locate
from trialdesign.protocol.reading import FAULTY, Reader, forms_of, slots
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.source import read_text, to_document

_BESIDE_THE_BODY = ("scenarios", "designs", "simulation")


def load(path: str | PathLike[str]) -> Protocol:
    """Read a protocol file. Raises ProtocolError, which lists every fault."""
    return parse(read_text(Path(path)), Path(path))


def parse(text: str, path: Path | None = None) -> Protocol:
    return from_document(to_document(text, path), text, path)


def from_document(document: Document, text: str = "", path: Path | None = None) -> Protocol:
    """A protocol from the tables of its file, which are left unchanged; `text` and `path` are kept for reports."""
    loading = _Loading(document, path)
    loading.check_sizes()
    loading.stop_if_faulty()
    body = loading.body()
    designs = {name: loading.design(name, each) for name, each in loading.design_documents(body).items()}
    scenarios = loading.scenarios(body, designs["proposed"])
    simulation = loading.simulation()
    if not loading.problems:
        scenarios = loading.with_nulls(scenarios, designs)
    designs = {name: loading.with_looks(design, scenarios) for name, design in designs.items()}
    loading.stop_if_faulty()
    designs["fixed"] = designs.pop("fixed") if "fixed" in designs else fixed_design(designs["proposed"])
    return Protocol(text, path, designs, scenarios, simulation)


class _Loading:
    """The steps of loading one document, and the problems that they find."""

    def __init__(self, document: Document, path: Path | None) -> None:
        self.document, self.path = document, path
        self.problems: dict[tuple[str, str], Problem] = {}

    def report(self, faults: list[Fault], design: str = "proposed") -> None:
        """Each fault is listed once, where its key is written, though several designs or scenarios inherit it."""
        for key, message in faults:
            written = self._written_at(key, design)
            problem = locate(self.document, written, message)
            if (problem.key, message) not in self.problems:
                inherited = design != "proposed" and written[0] != "designs"
                note = f' (in the design "{design}")' if inherited else ""
                self.problems[problem.key, message] = problem._replace(message=message + note)

    def _written_at(self, key: Key, design: str) -> Key:
        if key[0] == "scenarios" and key[2:3] == ("accrual",) and len(key) > 3:
            from_body = self._has(key[:3]) and not self._has(key[:4]) and self._has(key[2:4])
            return key[2:] if from_body else key
        depth = 1 if key[0] in REPLACED else 2 + MERGED.index(key[0]) if key[0] in MERGED else 0
        changed = design != "proposed" and depth and self._has(("designs", design, *key[:depth]))
        return ("designs", design, *key) if changed else key

    def _has(self, key: Key) -> bool:
        value: Any = self.document
        for part in key:
            if not isinstance(value, dict) or part not in value:
                return False
            value = value[part]
        return True

    def stop_if_faulty(self) -> None:
        if self.problems:
            raise ProtocolError(self.problems.values(), self.path)

    def check_sizes(self) -> None:
        """Before all else, since the work of checking grows with these."""
        sizes = {name: len(table) for name, table in self.document.items() if isinstance(table, dict)}
        for name, limit in (("arms", MAX_ARMS), ("scenarios", MAX_SCENARIOS), ("designs", MAX_DESIGNS)):
            if sizes.get(name, 0) > limit:
                self.report([((name,), f"there are {sizes[name]:,} {name}; the limit is {limit:,}")])
        if (cells := sizes.get("arms", 1) * sizes.get("subgroups", 0)) > MAX_CELLS:
            self.report([(("subgroups",), f"arms × subgroups is {cells:,}; the limit is {MAX_CELLS}")])

    def body(self) -> Document:
        reader, body = Reader(), {}
        for name, value in self.document.items():
            if name in slots(Design):
                body[name] = value
            elif name not in _BESIDE_THE_BODY:
                reader.unknown(name, [*slots(Design), *_BESIDE_THE_BODY], ())
        self.report(reader.faults)
        return body

    def _tables_in(self, section: str) -> dict[str, Document]:
        """The named tables of `[designs]` or `[scenarios]`."""
        tables = self.document.get(section, {})
        if not isinstance(tables, dict):
            self.report([((section,), f"must hold named tables, each under a heading [{section}.NAME]")])
            return {}
        for name, table in tables.items():
            if not isinstance(table, dict):
                self.report([((section, name), f"must be a table, under a heading [{section}.NAME]")])
        return {name: table for name, table in tables.items() if isinstance(table, dict)}

    def design_documents(self, body: Document) -> dict[str, Document]:
        reader, documents = Reader(), {"proposed": body}
        for name, changes in self._tables_in("designs").items():
            if name == "proposed":
                reader.refuse(("designs", name), "the body of the file is the design of this name; choose another")
            else:
                documents[name] = design_document(body, changes, reader, ("designs", name))
        self.report(reader.faults)
        return documents

    def design(self, name: str, document: Document) -> Design:
        reader = Reader()
        design: Design = reader.table(Design, document, (), {"name": name})
        self.report(reader.faults, name)
        return design

    def scenarios(self, body: Document, proposed: Design) -> dict[str, Scenario]:
        if not self.document.get("scenarios"):
            self.report([(("scenarios",), "at least one is required: a heading [scenarios.NAME] with a `truth`")])
        scenarios = {}
        for name, given in self._tables_in("scenarios").items():
            reader = Reader()
            scenario = read_scenario(given, body, reader, ("scenarios", name))
            self.report(reader.faults)
            scenarios[name] = scenario.without("truth") if reader.faults else scenario
        return scenarios

    def simulation(self) -> Simulation:
        reader = Reader()
        simulation = reader.value(forms_of(Simulation), self.document.get("simulation", {}), ("simulation",))
        self.report(reader.faults)
        return Simulation.model_construct() if simulation is FAULTY else simulation

    def with_nulls(self, scenarios: dict[str, Scenario], designs: dict[str, Design]) -> dict[str, Scenario]:
        """Added scenarios come first, as a file's own null usually does."""
        added: dict[str, Scenario] = {}
        first_name, first = next(iter(scenarios.items()))
        for design in designs.values():
            if not claiming_rules(design) or any(is_null(design, each) for each in (added | scenarios).values()):
                continue
            if null := null_scenario(design, first):
                name = "null" if "null" not in added | scenarios else f"null_{design.name}"
                while name in added | scenarios:
                    name += "_added"
                added[name] = null
            else:
                message = "an arm on the null would be out of range beside this comparator; add a null scenario"
                self.report([(("scenarios", first_name, "truth"), message)], design.name)
        return added | scenarios

    def with_looks(self, design: Design, scenarios: dict[str, Scenario]) -> Design:
        try:
            if design.looks is None:
                return design
            triggers = [trigger for trigger in slots(type(design.looks)) if design.looks.given(trigger)]
            key: Key = ("looks", *triggers) if len(triggers) == 1 else ("looks",)
            if len(triggers) != 1:
                raise ScheduleError("needs exactly one of outcomes, events, enrolled and time")
            resolved = resolve_looks(design, triggers[0], scenarios.values())
            return design.model_copy(update={"looks": resolved.looks})
        except ScheduleError as error:
            self.report([(key, str(error))], design.name)
        except UnsoundError:
            pass
        return design.without("looks")
