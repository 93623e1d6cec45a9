"""What people try from Python without reading the manual."""

import numpy as np
import pytest

import trialdesign as td
from tests.planning.helpers import EFFICACY, NORMAL, two_arms

PROTOCOL = two_arms(EFFICACY + "[looks]\noutcomes = [6]", 12, NORMAL, (0, 1))


def test_settings_may_be_a_dictionary_and_a_grid_may_hold_single_values():
    settings = {"trial.max_patients": np.int64(20), "looks.outcomes": np.array([5, 10]), "trial.name": "007"}
    swept = td.sweep(PROTOCOL, {"outcome.sd": np.linspace(1, 2, 2), "efficacy.above": 0.9}, settings=settings, trials=9)
    design = swept.selection.designs["proposed"]
    assert (design.trial.max_patients, design.schedule[1], design.efficacy[0].above) == (20, (5, 10), 0.9)
    assert repr(swept.source) == "<Protocol: 007; designs proposed, fixed; scenarios null, works>"


def test_a_grid_may_be_written_as_at_the_command_line():
    forms = ["outcome.sd=1:2:1"], {"outcome.sd": [1, 2]}
    listed, keyed = (td.sweep(PROTOCOL, grid, trials=9).table() for grid in forms)
    assert listed.equals(keyed)


def test_one_function_writes_any_report(tmp_path):
    calibration = td.calibrate(PROTOCOL, trials=200)
    assert td.write_report(calibration, tmp_path).name == "report-calibrate.html"
    with pytest.raises(td.RequestError, match="not Protocol"):
        td.write_report(calibration.protocol, tmp_path)
    with pytest.raises(td.RequestError, match=r"a result's `\.protocol`"):
        td.write_protocol(calibration, tmp_path / "p.toml")


def test_a_data_frame_is_analysed_as_its_file_is(tmp_path):
    frame = td.export_trial(PROTOCOL, tmp_path / "look.csv", scenario="works", look=1)
    from_frame, from_file = (
        td.analyze(PROTOCOL, data, check=False, replays=0) for data in (frame.set_index("id"), tmp_path / "look.csv")
    )
    assert from_frame.arms.equals(from_file.arms)
    assert td.write_report(from_frame, tmp_path).name == "trial-look-1.html"
