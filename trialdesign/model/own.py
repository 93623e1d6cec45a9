"""The user's own PyMC model. Nothing here imports PyMC.

A design holds only a token, which names code that this process was given. So no protocol, saved result or kept batch
can run that code, or be taken for its work.
"""

import runpy
import uuid
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.joint import OwnModel


class ModelData(NamedTuple):
    """What a user's model is given. Each array is a `pm.Data`, which every analysis fills afresh."""

    arms: tuple[str, ...]  # with subgroups, "arm / subgroup"; also the model's dimension "arm"
    # One value for each arm:
    outcomes: Any  # the number known
    total: Any  # their sum; for event times, the events
    # One value for each patient whose outcome is known, or for event times who has been at risk:
    arm: Any  # a place in `arms`
    value: Any  # for event times, 1 for an event and 0 for none so far
    exposure: Any  # counts; for event times, the time at risk
    entry: Any
    covariates: dict[str, Any]  # in their own units


Definition = Callable[[ModelData], Any]
ModelSource = Definition | str | PathLike[str]

_definitions: dict[str, Definition] = {}


def definition_of(own: OwnModel) -> Definition:
    if own.token not in _definitions:
        raise RequestError(f"These results rest on the PyMC model {own.name}, which saved results do not hold.")
    return _definitions[own.token]


def with_own_model(protocol: Protocol, source: ModelSource) -> Protocol:
    """The model serves each design in the file that has no [model]. The added `fixed` design keeps the built-in one."""
    served = [design for design in protocol.designs.values() if not (design.automatic or design.model)]
    if protocol.designs["proposed"].model:
        raise RequestError("The protocol has a [model], which your own would replace. Move it to a [designs.NAME].")
    for design in served:
        _check_replaceable(design)
    name, token = getattr(source, "__name__", "model") if callable(source) else Path(source).name, uuid.uuid4().hex
    _definitions[token] = source if callable(source) else _read(Path(source))
    own = {design.name: design.model_copy(update={"own_model": OwnModel(name=name, token=token)}) for design in served}
    return replace(protocol, designs=protocol.designs | own)


def _check_replaceable(design: Design) -> None:
    if design.outcome.type == "ordinal":
        raise RequestError("Your own model cannot analyse an ordinal outcome.")
    for name, arm in design.arms.items():
        if arm.prior is not None:
            raise RequestError(
                f'The prior of arm "{name}" in design "{design.name}" would be ignored. State it in your own model.'
            )


def _read(file: Path) -> Definition:
    if not file.is_file():
        raise RequestError(f"{file} cannot be read: there is no such file.")
    try:
        definition = runpy.run_path(str(file)).get("model")
    except Exception as error:
        raise RequestError(f"{file} failed to run: {type(error).__name__}: {error}") from error
    if not callable(definition):
        raise RequestError(f"{file} must define a function `model(data)`.")
    return definition
