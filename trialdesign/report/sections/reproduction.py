"""All that is needed to get the same numbers again."""

from trialdesign.report import phrases
from trialdesign.report.page import Section, section
from trialdesign.report.view import View


def build(view: View) -> Section:
    results, protocol = view.results, view.results.protocol
    model = next((design.own_model.name for design in results.designs.values() if design.own_model), None)
    by_nuts = [name for name, solver in results.solvers.items() if solver == "nuts"]
    asked = {
        "trials": results.trials,
        "seed": results.seed,
        "design": list(results.designs) if len(results.designs) < len(protocol.designs) else None,
        "scenario": list(results.scenarios) if len(results.scenarios) < len(protocol.scenarios) else None,
        "solver": "nuts" if any(not results.designs[name].own_model for name in by_nuts) else None,
        "model": model,
    }
    file = phrases.file_name(protocol)
    command = phrases.command("simulate", [file, *phrases.options(asked)])
    context = {"file": file, "command": command, "model": model, "results": results}
    return section("reproduction", "How to reproduce this", context | {"versions": phrases.versions(results.versions)})
