"""From a draft to a defensible design, from Python.

Each function takes a protocol or its path, and runs on `jobs` threads or on the Dask `scheduler`. `settings` change
keys of the protocol, as in {"trial.max_patients": 300}. `fresh` neither reuses nor keeps finished batches.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from trialdesign.api.sources import Source, as_protocol
from trialdesign.errors import RequestError
from trialdesign.protocol import Protocol
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.settings import Settings, as_plain, read_grid
from trialdesign.study.planning import calibration, comparison, sizing, stressing, sweeping
from trialdesign.study.planning.calibration import Calibration
from trialdesign.study.planning.comparison import Comparison
from trialdesign.study.planning.sizing import Sizing
from trialdesign.study.planning.stressing import Stress
from trialdesign.study.planning.sweeping import Sweep
from trialdesign.study.planning.variants import merged, written_designs
from trialdesign.study.running.runner import Progress, Runner, quiet
from trialdesign.study.selection import pick, select
from trialdesign.study.thresholds import null_scenarios


def calibrate(
    protocol: Source,
    *,
    trials: int | None = None,
    seed: int | None = None,
    designs: Iterable[str] | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = quiet,
) -> Calibration:
    """The most lenient efficacy bounds that hold alpha in every null scenario, confirmed on `trials` fresh trials.

    By default, every design of the file that has an efficacy rule is calibrated, and confirmed on 100,000 trials.
    """
    protocol = as_protocol(protocol, settings)
    claiming = [name for name, design in written_designs(protocol).items() if claiming_rules(design)]
    chosen = select(protocol, designs or claiming or "proposed", None, trials, seed)
    shown = replace(chosen, trials=min(chosen.trials, protocol.simulation.trials, calibration.CONFIRMING_TRIALS))
    return calibration.calibrate(protocol, shown, trials and chosen.trials, Runner(jobs, progress, scheduler, fresh))


def compare(
    protocols: Source | Sequence[Source],
    *,
    trials: int | None = None,
    seed: int | None = None,
    designs: Iterable[str] | None = None,
    scenarios: Iterable[str] | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = quiet,
) -> Comparison:
    """The first design against the others and against its own simpler variants, all calibrated to the same error.

    With several protocols, a design is named after its file, as in "draft:proposed".
    """
    several = [protocols] if isinstance(protocols, Protocol | str | PathLike) else protocols
    sources = [as_protocol(each, settings) for each in several]
    if not sources:
        raise RequestError("Name at least one protocol.")
    whole = merged(sources)
    wanted = [designs] if isinstance(designs, str) else list(designs or ())
    if "fixed" not in whole.designs:  # it is added in any case
        wanted = [name for name in wanted if name != "fixed"]
    chosen = select(whole, wanted, scenarios, trials, seed)
    chosen = replace(chosen, designs={name: chosen.designs[name] for name in wanted or chosen.designs})
    return comparison.compare(sources, whole, chosen, Runner(jobs, progress, scheduler, fresh))


def size(
    protocol: Source,
    *,
    power: float = 0.9,
    design: str = "proposed",
    scenarios: Iterable[str] | None = None,
    limit: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = quiet,
) -> Sizing:
    """The smallest `max_patients`, up to `limit`, that reaches `power` in each of `scenarios`.

    By default, that is the protocol's first scenario in which a claim can be true.
    """
    protocol = as_protocol(protocol, settings)
    nulls = null_scenarios(pick("design", protocol.designs, design)[design], protocol.scenarios)
    first = [name for name in protocol.scenarios if name not in nulls][:1]
    if not first:
        raise RequestError("Every scenario is a null. Add one with the effect that the trial should detect.")
    chosen = select(protocol, design, scenarios or first, trials, seed)
    runner = Runner(jobs, progress, scheduler, fresh)
    return sizing.size(protocol, chosen, power, trials and chosen.trials, limit, runner)


def sweep(
    protocol: Source,
    grid: Mapping[str, Any] | list[str],
    *,
    calibrate: bool = False,
    trials: int | None = None,
    seed: int | None = None,
    designs: Iterable[str] | None = None,
    scenarios: Iterable[str] | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = quiet,
) -> Sweep:
    """Simulate every combination of the values in `grid`, such as {"allocation.power": [0, 0.5, 1]}.

    Like `settings`, the grid may be a list in the command's form: ["allocation.power=0,0.5,1"].
    With `calibrate`, the bounds are calibrated at each point, which makes powers comparable.
    """
    grid = grid if isinstance(grid, Mapping) else read_grid([grid] if isinstance(grid, str) else grid)
    several = {key: isinstance(each, Iterable) and not isinstance(each, str | Mapping) for key, each in grid.items()}
    values = {key: as_plain(list(each) if several[key] else [each]) for key, each in grid.items()}
    runner = Runner(jobs, progress, scheduler, fresh)
    return sweeping.sweep(as_protocol(protocol, settings), values, designs, scenarios, trials, seed, calibrate, runner)


def stress(
    protocol: Source,
    *,
    design: str = "proposed",
    scenario: str | None = None,
    control_range: tuple[float, float] | None = None,
    points: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: Progress = quiet,
) -> Stress:
    """Type I error in scenarios built around `scenario` (by default, the first null), and the worst of them.

    The control's true value is tried at so many `points` across `control_range`.
    """
    protocol = as_protocol(protocol, settings)
    nulls = null_scenarios(pick("design", protocol.designs, design)[design], protocol.scenarios)
    chosen = select(protocol, design, scenario or next(iter(nulls or protocol.scenarios)), trials, seed)
    return stressing.stress(
        protocol, chosen, control_range, points, trials and chosen.trials, Runner(jobs, progress, scheduler, fresh)
    )
