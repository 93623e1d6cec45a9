"""From a file, its text or its tables to a checked Protocol."""

from os import PathLike
from pathlib import Path

from trialdesign.protocol.base import MAX_ARMS, MAX_CELLS, MAX_DESIGNS, MAX_SCENARIOS, UnsoundError
from trialdesign.protocol.checks.allocation import check_allocation
from trialdesign.protocol.checks.common import names
from trialdesign.protocol.checks.decisions import check_rules
from trialdesign.protocol.checks.joint import check_covariates, check_model
from trialdesign.protocol.checks.scenarios import check_ending, check_reference, check_scenario
from trialdesign.protocol.checks.trial import check_trial
from trialdesign.protocol.checks.world import check_accrual, check_failures, check_outcome, check_pause
from trialdesign.protocol.claims import claiming_rules, is_null
from trialdesign.protocol.comparator import fixed_design
from trialdesign.protocol.design import Design, Protocol, Simulation
from trialdesign.protocol.findings import Findings
from trialdesign.protocol.layers import design_document, read_scenario
from trialdesign.protocol.looks import ScheduleError, resolve_looks
from trialdesign.protocol.null import lies_on_the_null, null_scenario
from trialdesign.protocol.problems import (
    Document,
    Faults,
    Key,
    gather,
    under,
)
from trialdesign.protocol.reading import FAULTY, Reader, forms_of, slots
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.source import read_text, to_document
from trialdesign.protocol.studies import with_studies

_BESIDE_THE_BODY = ("scenarios", "designs", "simulation")


def load(path: str | PathLike[str]) -> Protocol:
    """Read a protocol file. Raises ProtocolError, which lists every fault."""
    return parse(read_text(Path(path)), Path(path))


def parse(text: str, path: Path | None = None) -> Protocol:
    return from_document(to_document(text, path), text, path)


def from_document(document: Document, text: str = "", path: Path | None = None) -> Protocol:
    """A protocol from the tables of its file, which are left unchanged; `text` and `path` are kept for reports."""
    findings = Findings(document, path)
    findings.report(_sizes(document))
    findings.stop_if_any()
    body = _body(findings)
    written = {name: _design(name, each, findings) for name, each in _design_documents(body, findings).items()}
    scenarios = _scenarios(body, written["proposed"], findings)
    findings.report(check_covariates(list(written.values()), scenarios))
    simulation = _simulation(findings)
    scenarios = _for_all_designs(scenarios, written, findings)
    shaper = None if "fixed" in written else "proposed"
    designs = {name: _with_steering(design, scenarios, name == shaper, findings) for name, design in written.items()}
    findings.report_idle(designs)
    if not findings.problems and (added := _nulls(scenarios, designs, findings)):
        scenarios = added | scenarios  # first, as a file's own null usually is
        designs = {name: _with_looks(design, scenarios, findings)[0] for name, design in written.items()}
    findings.stop_if_any()
    designs["fixed"] = designs.pop("fixed") if "fixed" in designs else fixed_design(designs["proposed"])
    return Protocol(text, path, designs, scenarios, simulation)


def _sizes(document: Document) -> Faults:
    """Checked before all else, since the work of checking grows with these."""
    sizes = {name: len(table) for name, table in document.items() if isinstance(table, dict)}
    for name, limit in (("arms", MAX_ARMS), ("scenarios", MAX_SCENARIOS), ("designs", MAX_DESIGNS)):
        if sizes.get(name, 0) > limit:
            yield (name,), f"there are {sizes[name]:,} {name}; the limit is {limit:,}"
    if (cells := sizes.get("arms", 1) * sizes.get("subgroups", 0)) > MAX_CELLS:
        yield ("subgroups",), f"arms × subgroups is {cells:,}; the limit is {MAX_CELLS}"


def _body(findings: Findings) -> Document:
    reader, body = Reader(), {}
    for name, value in findings.document.items():
        if name in slots(Design):
            body[name] = value
        elif name not in _BESIDE_THE_BODY:
            meant = reader.unknown(name, [*slots(Design), *_BESIDE_THE_BODY], ())
            if meant in slots(Design) and meant not in findings.document:
                body[meant] = FAULTY
    findings.report(reader.faults)
    outcome = body.get("outcome", {})
    ordinal = isinstance(outcome, dict) and str(outcome.get("type")).strip().lower() == "ordinal"
    if ordinal and (count := _longest_list(findings.document.get("scenarios"))):
        body["outcome"] = {"categories": [str(number + 1) for number in range(count)]} | outcome
    return body


def _longest_list(table: object) -> int:
    """Among an ordinal outcome's scenarios, that is the number of categories."""
    if isinstance(table, dict):
        return max((_longest_list(value) for key, value in table.items() if key != "accrual"), default=0)
    return len(table) if isinstance(table, list) else 0


def _tables_in(section: str, findings: Findings) -> dict[str, Document]:
    """The named tables of `[designs]` or `[scenarios]`."""
    tables = findings.document.get(section, {})
    if not isinstance(tables, dict):
        findings.report([((section,), f"must hold named tables, each under a heading [{section}.NAME]")])
        return {}
    findings.report(names(section, tables))
    for name, table in tables.items():
        if not isinstance(table, dict):
            findings.report([((section, name), f"must be a table, under a heading [{section}.NAME]")])
    return {name: table for name, table in tables.items() if isinstance(table, dict)}


def _design_documents(body: Document, findings: Findings) -> dict[str, Document]:
    reader, documents = Reader(), {"proposed": body}
    for name, changes in _tables_in("designs", findings).items():
        if name == "proposed":
            reader.refuse(("designs", name), "the body of the file is the design of this name; choose another")
        else:
            documents[name] = design_document(body, changes, reader, ("designs", name))
    findings.report(reader.faults)
    return documents


def _design(name: str, document: Document, findings: Findings) -> Design:
    reader = Reader()
    design: Design = reader.table(Design, document, (), {"name": name})
    design = with_studies(design, findings.path, reader)
    findings.report(reader.faults, name)
    findings.report(gather(check_trial(design), check_outcome(design), check_model(design)), name)
    return design.without("accrual") if findings.report(check_accrual(design), name) else design


def _scenarios(body: Document, proposed: Design, findings: Findings) -> dict[str, Scenario]:
    if findings.document.get("scenarios", {}) == {}:
        findings.report([(("scenarios",), "at least one is required: a heading [scenarios.NAME] with a `truth`")])
    scenarios = {}
    for name, given in _tables_in("scenarios", findings).items():
        reader, key = Reader(), ("scenarios", name)
        scenario = read_scenario(given, body, reader, key)
        faulty = findings.report(reader.faults)
        truth_was_read = all(each[2:3] != ("truth",) for each in faulty)
        faulty = findings.report(under(key, check_scenario(scenario, proposed, truth_was_read)))
        unsound = {str(each[2]) for each in faulty} | (set() if truth_was_read else {"truth"})
        scenarios[name] = scenario.without(*unsound) if unsound else scenario
    return scenarios


def _simulation(findings: Findings) -> Simulation:
    reader = Reader()
    simulation = reader.value(forms_of(Simulation), findings.document.get("simulation", {}), ("simulation",))
    findings.report(reader.faults)
    return simulation


def _for_all_designs(
    scenarios: dict[str, Scenario], designs: dict[str, Design], findings: Findings
) -> dict[str, Scenario]:
    """Check what only sound truths can show. With any fault so far, none is taken to be sound."""
    proposed = designs["proposed"]
    findings.report(check_failures(proposed, scenarios.values()))
    if findings.problems:
        return {name: scenario.without("truth") for name, scenario in scenarios.items()}
    for design in designs.values():
        findings.report(check_reference(design, proposed, list(scenarios.values())), design.name)
    if endless := next((design for design in designs.values() if not design.trial.follow_up), None):
        for name, scenario in scenarios.items():
            findings.report(under(("scenarios", name), check_ending(scenario, endless)), endless.name)
    return scenarios


def _with_steering(design: Design, scenarios: dict[str, Scenario], shapes_fixed: bool, findings: Findings) -> Design:
    """List the looks, and check all that depends on them."""
    design, open_ended = _with_looks(design, scenarios, findings)
    checks = [
        check_allocation(design, scenarios.values(), shapes_fixed, open_ended),
        check_rules(design, open_ended),
        check_pause(design, design, scenarios.values()),
    ]
    for name, scenario in scenarios.items():
        if scenario.given("accrual"):
            checks.append(under(("scenarios", name), check_pause(scenario, design, scenarios.values())))
    findings.report(gather(*checks), design.name)
    return design


def _with_looks(design: Design, scenarios: dict[str, Scenario], findings: Findings) -> tuple[Design, bool]:
    try:
        if design.looks is None:
            return design, False
        triggers = list(filter(design.looks.given, slots(type(design.looks))))
        key: Key = ("looks", *triggers) if len(triggers) == 1 else ("looks",)
        if len(triggers) != 1:
            raise ScheduleError("needs exactly one of outcomes, events, enrolled and time")
        looks, open_ended = resolve_looks(design, triggers[0], scenarios.values())
        return design.model_copy(update={"looks": looks}), open_ended
    except ScheduleError as error:
        findings.report([(key, str(error))], design.name)
    except UnsoundError:
        pass
    return design.without("looks"), False


def _nulls(scenarios: dict[str, Scenario], designs: dict[str, Design], findings: Findings) -> dict[str, Scenario]:
    """A null scenario for each design that makes claims and has none on its null."""
    added: dict[str, Scenario] = {}
    first_name, first = next(iter(scenarios.items()))
    # Designs that differ in other ways share their nulls.
    distinct = {(each.control, each.trial.null_margin, each.efficacy): each for each in reversed(designs.values())}
    for design in sorted(distinct.values(), key=lambda each: list(designs).index(each.name)):
        if not claiming_rules(design) or any(lies_on_the_null(design, each) for each in (added | scenarios).values()):
            continue
        if null := null_scenario(design, first):
            name = "null" if "null" not in added | scenarios else f"null_{design.name}"
            while name in added | scenarios:
                name += "_added"
            added[name] = null
        elif not any(is_null(design, each) for each in scenarios.values()):
            message = "an arm on the null would be out of range beside this comparator; add a null scenario"
            findings.report([(("scenarios", first_name, "truth"), message)], design.name)
    return added
