"""The result of any planning command. Each has `table()`, which its CSV file holds."""

from trialdesign.study.planning.calibration import Calibration
from trialdesign.study.planning.comparison import Comparison
from trialdesign.study.planning.sizing import Sizing
from trialdesign.study.planning.stressing import Stress
from trialdesign.study.planning.sweeping import Sweep

Planned = Calibration | Comparison | Sizing | Sweep | Stress
