"""Two-arm protocols that differ in the outcome and the control's prior."""

from pathlib import Path

from trialdesign.protocol import parse

EXAMPLE = Path(__file__).parents[2] / "protocols" / "historical_borrowing.toml"
SPONDYLITIS = [(107, 23), (44, 12), (51, 19), (39, 9), (139, 39), (20, 6), (78, 9), (35, 10)]
OUTCOMES = {
    "binary": ('type = "binary"\nbetter = "higher"', "0.3", "0.5"),
    "normal": ('type = "normal"\nbetter = "higher"\nsd = 10', "0", "5"),
    "count": ('type = "count"\nbetter = "lower"', "2", "1.2"),
    "time_to_event": ('type = "time_to_event"\nbetter = "longer"', "{ median = 10 }", "{ hazard_ratio = 0.5 }"),
}


def text(prior, kind="binary", outcome="", rest=""):
    settings, control, drug = OUTCOMES[kind]
    return f"""
[trial]
name = "Test"
max_patients = 80
[accrual]
rate = 5
[outcome]
{settings}
{outcome}
[arms.control]
control = true
{f"prior = {{ {prior} }}" if prior else ""}
[arms.drug]
[efficacy]
probability = "better"
above = 0.975
[scenarios.works]
truth = {{ control = {control}, drug = {drug} }}
{rest}
"""


def design(prior, kind="binary", outcome=""):
    return parse(text(prior, kind, outcome)).designs["proposed"]


def studies(rows, keys=("patients", "events")):
    tables = (", ".join(f"{key} = {value!r}" for key, value in zip(keys, row, strict=True)) for row in rows)
    return f"studies = [{', '.join(f'{{ {table} }}' for table in tables)}]"


def historical(rows, kind="binary", settings="robust = 0", outcome=""):
    """The prior and its outcome."""
    keys = {"binary": ("patients", "events"), "normal": ("patients", "mean")}.get(kind, ("exposure", "events"))
    built = design(f'dist = "historical", {studies(rows, keys)}, {settings}', kind, outcome)
    return built.arms["control"].prior, built.outcome
