"""What every function takes as its protocol: a loaded one, or a path."""

from os import PathLike

from trialdesign.protocol import Protocol, parse
from trialdesign.protocol.settings import Settings, load_with, with_settings

Source = Protocol | str | PathLike[str]


def as_protocol(source: Source, settings: Settings | None = None) -> Protocol:
    settings = [settings] if isinstance(settings, str) else settings
    if not isinstance(source, Protocol):
        return load_with(source, settings)
    return parse(with_settings(source.text, settings, source.path), source.path) if settings else source
