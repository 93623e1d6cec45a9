"""Small runs that between them reach every branch of the report."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import trialdesign as td
from trialdesign.protocol import parse
from trialdesign.report import render
from trialdesign.report.analysis.page import analysis_page
from trialdesign.report.planning.account import as_page
from trialdesign.report.planning.pages import account_of
from trialdesign.report.priors_page import priors_page
from trialdesign.report.qualification import qualification_page
from trialdesign.study import thresholds
from trialdesign.study.running.runner import Runner
from trialdesign.study.selection import select
from trialdesign.study.simulation import simulate

HOSTILE = "<img src=x onerror=alert(1)></text></svg>'\"]; {{ 7*7 }} & \\"
HOSTILE_IN_TOML = HOSTILE.replace("\\", "\\\\").replace('"', '\\"')
LONG = "a name that goes on for far longer than any sensible person would ever let it "


def protocol(outcome, body, patients=120):
    return f'[trial]\nname = "A trial"\nmax_patients = {patients}\n[outcome]\n{outcome}\n{body}'


UNBROKEN = "a_name_with_no_spaces_that_is_wider_than_a_phone_and_than_any_column"
BINARY = 'type = "binary"\nbetter = "higher"'
TWO_ARMS = "[arms.control]\ncontrol = true\n[arms.drug]\n"
EFFICACY = '[efficacy]\nprobability = "better"\nabove = 0.99\n'

DOSES = protocol(
    BINARY + "\ndelay = 10",
    """
[accrual]
rate = 2
[arms.placebo]
control = true
prior = { dist = "beta", mean = 0.3, ess = 20, robust = 0.2 }
[arms.low]
label = "Low dose"
[arms.high]
label = "High dose"
[allocation]
rule = "thompson"
burn_in = 30
[looks]
outcomes = [40, 80]
[efficacy]
probability = "better"
above = 0.999
[futility]
probability = "better"
below = 0.3
[scenarios.null]
label = "Nothing works"
truth = { placebo = 0.3, low = 0.3, high = 0.3 }
[scenarios.null_low]
truth = { placebo = 0.2, low = 0.2, high = 0.2 }
[scenarios.works]
label = "The high dose works"
truth = { placebo = 0.3, low = 0.3, high = 0.6 }
""",
)


def _hostile():
    quoted = HOSTILE_IN_TOML
    text = DOSES.replace('name = "A trial"', f'name = "{quoted}"\ntime_unit = "{quoted}"')
    for label in ("Low dose", "Nothing works", "The high dose works"):
        text = text.replace(label, f"{label} {quoted}")
    return f"{text}# </pre><script>alert(1)</script>\n"


def _crowded():
    arms = [f"arm_{number}" for number in range(30)]
    body = "".join(f'[arms.{arm}]\nlabel = "{arm}, {LONG}"\n' for arm in arms[1:])
    body = f'[arms.arm_0]\ncontrol = true\n{body}[allocation]\nrule = "thompson"\n[looks]\noutcomes = [90]\n{EFFICACY}'
    for number in range(50):
        truth = ", ".join(f"{arm} = {0.3 + place * number / 3000:.4f}" for place, arm in enumerate(arms))
        body += f'[scenarios.s{number}]\nlabel = "Scenario {number}, {LONG}"\ntruth = {{ {truth} }}\n'
    return protocol(BINARY, body, 180).replace("A trial", LONG * 2)


def _bandits():
    rules = ['"greedy"', '"ucb"', '"softmax", temperature = 0.1', '"epsilon_greedy", epsilon = 0.1']
    rules += ['"thompson", power = 0.5', '"thompson", power = 2']
    designs = "".join(
        f"[designs.a_design_with_a_long_name_{number}]\nallocation = {{ rule = {rule}, update_every = 5 }}\n"
        for number, rule in enumerate(rules)
    )
    body = '[arms.a]\n[arms.b]\n[arms.c]\n[allocation]\nrule = "thompson"\nupdate_every = 5\n'
    return protocol(BINARY, f"{body}{designs}[scenarios.testbed]\ntruth = {{ a = 0.2, b = 0.7, c = 0.4 }}\n")


PROTOCOLS = {
    "doses": DOSES,
    "hostile": _hostile(),
    "crowded": _crowded(),
    "bandits": _bandits(),
    "one_arm_many_looks": protocol(
        BINARY,
        f"[arms.drug]\n[looks]\noutcomes = {{ start = 1, every = 1 }}\n{EFFICACY}than = 0.3\n"
        "[scenarios.works]\ntruth = { drug = 0.33 }",
        2001,
    ),
    "assurance": protocol(
        'type = "normal"\nbetter = "lower"\nsd = 2000',
        f'{TWO_ARMS}prior = {{ dist = "student_t", df = 3, mean = 0, scale = 900 }}\n{EFFICACY}'
        '[scenarios.hoped]\ntruth = { control = 0, drug = { dist = "normal", mean = -900, sd = 400 } }',
    ),
    "subgroups": protocol(
        'type = "count"\nbetter = "lower"',
        f"{TWO_ARMS}[subgroups.mild]\nshare = 0.6\n[subgroups.severe]\nshare = 0.4\n[looks]\noutcomes = [60]\n"
        f"{EFFICACY}[scenarios.works]\ntruth = {{ control = 2, drug = {{ mild = 2, severe = 1 }} }}",
    ),
    "survival": protocol(
        'type = "time_to_event"\nbetter = "longer"',
        f'[accrual]\nrate = 5\n{TWO_ARMS}prior = {{ dist = "gamma", shape = 2, rate = 30 }}\n'
        '[looks]\nevents = [30, 60]\n[efficacy]\ntest = "log_rank"\nspending = "obrien_fleming"\n'
        "[scenarios.late]\ntruth = { control = { median = 9 }, drug = { hazard_ratio = 0.5, after = 3 } }",
    ).replace("max_patients", "max_events = 90\nmax_patients"),
    "ordinal": protocol(
        'type = "ordinal"\nbetter = "higher"\ncategories = ["dead", "ill", "well"]',
        f'{TWO_ARMS}[efficacy]\ntest = "z"\nbelow = 0.025\n'
        "[scenarios.works]\ntruth = { control = [0.2, 0.5, 0.3], drug = 2 }",
    ),
}


@cache
def run(name, trials=40, designs=None, scenarios=None):
    loaded = parse(PROTOCOLS[name])
    with patch.object(thresholds, "affordable_trials", return_value=400):
        return simulate(loaded, select(loaded, designs, scenarios, trials), Runner(), check=False)


def _awkward():
    return parse(
        DOSES.replace("Low dose", LONG).replace("Nothing works", HOSTILE_IN_TOML).replace("null_low", UNBROKEN)
    )


def _analysis(protocol):
    with TemporaryDirectory() as folder:
        td.export_trial(protocol, Path(folder, "trial.csv"), look=2)
        return analysis_page(td.analyze(protocol, Path(folder, "trial.csv"), check=False, replays=20))


def _priors(protocol):
    found = td.priors(protocol)
    return priors_page(protocol, found.design, found.arms)


COMMANDS = {
    "long_lead": lambda _: render(
        run("bandits", designs=("a_design_with_a_long_name_4", "a_design_with_a_long_name_5"))
    ),
    "calibrate": lambda protocol: as_page(account_of(td.calibrate(protocol, trials=500, designs="proposed"))),
    "compare": lambda protocol: as_page(account_of(td.compare(protocol, trials=200))),
    "size": lambda protocol: as_page(account_of(td.size(protocol, trials=200))),
    "sweep": lambda protocol: as_page(
        account_of(td.sweep(protocol, {"futility.below": [0.1, 0.3], "allocation.burn_in": [30, 60]}, trials=50))
    ),
    "stress": lambda protocol: as_page(account_of(td.stress(protocol, trials=100, points=3))),
    "analyze": _analysis,
    "prior": _priors,
    "qualify": lambda _: qualification_page(td.qualify(cases="mixture_worth")),
}


@cache
def page(name, trials=40):
    """The report of one of the protocols, or of a command on the doses with awkward names."""
    if name not in COMMANDS:
        return render(run(name, trials))
    with patch.object(thresholds, "affordable_trials", return_value=400):
        return COMMANDS[name](_awkward())
