"""From the result of any planning command to its files."""

from pathlib import Path

from trialdesign.report.files import csv_bytes, write_atomically
from trialdesign.report.planning import calibrate, compare, size, stress, sweep
from trialdesign.report.planning.account import Account, as_page
from trialdesign.study.planning.calibration import Calibration
from trialdesign.study.planning.comparison import Comparison
from trialdesign.study.planning.results import Planned
from trialdesign.study.planning.sizing import Sizing
from trialdesign.study.planning.sweeping import Sweep


def account_of(result: Planned) -> Account:
    match result:
        case Calibration():
            return calibrate.account(result)
        case Comparison():
            return compare.account(result)
        case Sizing():
            return size.account(result)
        case Sweep():
            return sweep.account(result)
    return stress.account(result)


def write(account: Account, result: Planned, folder: Path, name: str | None = None) -> Path:
    source = account.sources[0].path
    name = name or f"{source.stem if source else 'report'}-{account.command}"
    page, table = folder / f"{name}.html", folder / f"{name}.csv"
    write_atomically({page: as_page(account).encode(), table: csv_bytes(result.table())})
    return page
