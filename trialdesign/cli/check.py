from collections.abc import Iterable

from rich.padding import Padding
from rich.text import Text

from trialdesign.cli import options
from trialdesign.cli.terminal import out, print_cautions
from trialdesign.protocol import describe, describe_scenario
from trialdesign.protocol.doubts import doubts
from trialdesign.protocol.settings import load_with
from trialdesign.protocol.words.text import Sentence, counted

DEFAULT_MARK = "*"
SCENARIOS_TOLD = 50


def check(path: options.ProtocolFile, settings: options.Settings = None) -> None:
    """Validate a protocol, and tell its designs in plain words."""
    protocol = load_with(path, settings)
    first, *others = protocol.designs.values()
    out.print(first.trial.name, style="bold")
    told = describe(protocol, first)
    out.print(f"\nDesign {first.name}", style="bold underline")
    for heading, sentences in told:
        _print_paragraph(heading, sentences)
    for design in others:
        out.print(f"\nDesign {design.name}, where it differs", style="bold underline")
        for paragraph in describe(protocol, design):
            if paragraph not in told:
                _print_paragraph(*paragraph)
    out.print("\nScenarios", style="bold underline")
    for name, scenario in list(protocol.scenarios.items())[:SCENARIOS_TOLD]:
        _print_paragraph(name, describe_scenario(protocol, scenario))
    if len(protocol.scenarios) > SCENARIOS_TOLD:
        out.print(f"... and {len(protocol.scenarios) - SCENARIOS_TOLD} more")
    out.print(f"\n{DEFAULT_MARK} a default, not stated in the file", style="dim")
    sizes = f"{counted(len(protocol.designs), 'design')}, {counted(len(protocol.scenarios), 'scenario')}"
    out.print(f"{path} is valid: {sizes}.", style="green", soft_wrap=True)
    print_cautions(doubts(protocol))  # last, or they would scroll away


def _print_paragraph(heading: str, sentences: Iterable[Sentence]) -> None:
    body = Text(" ").join(
        Text.assemble(*((text + DEFAULT_MARK, "italic") if default else text for text, default in sentence.spans))
        for sentence in sentences
    )
    out.print(heading, style="bold")
    out.print(Padding(body, (0, 0, 0, 2), expand=False))
