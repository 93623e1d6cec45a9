"""All that is needed to get the same numbers again."""

import shlex

from trialdesign.report.page import Section, section
from trialdesign.report.view import View


def build(view: View) -> Section:
    results, protocol = view.results, view.results.protocol
    file = protocol.path.name if protocol.path else "protocol.toml"
    words = ["trialdesign", "simulate", file, "--trials", str(results.trials), "--seed", str(results.seed)]
    for option, ran, stated in (
        ("--design", results.designs, protocol.designs),
        ("--scenario", results.scenarios, protocol.scenarios),
    ):
        words += [word for name in ran if len(ran) < len(stated) for word in (option, name)]
    if "nuts" in results.solvers.values():
        words += ["--solver", "nuts"]
    context = {"file": file, "command": shlex.join(words), "results": results}
    return section("reproduction", "How to reproduce this", context)
