"""The PyMC fit, its cache, and all that rests on it. One real fit serves every test."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import trialdesign
from tests.evidence.builders import EXAMPLE, SPONDYLITIS, historical
from tests.model.builders import dataset_of, events, solve
from trialdesign.engine.solver import EXCEEDS
from trialdesign.model.evidence import cache, fit, sampling
from trialdesign.model.evidence.prediction import predict
from trialdesign.model.evidence.studies import studies_of
from trialdesign.model.solvers.exact import exact_solver
from trialdesign.report import render
from trialdesign.study.storage.saved import to_json

pytestmark = pytest.mark.pymc


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's meta-analysis and the draws behind it, fitted afresh into an empty cache."""
    taken, sample = [], fit.sample
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(cache.FOLDER_VARIABLE, str(tmp_path_factory.mktemp("priors")))
        patch.setattr(cache, "_fits", {})
        patch.setattr(fit, "sample", lambda *settings: taken.append(sample(*settings)) or taken[-1])
        (forest,) = trialdesign.priors(EXAMPLE).arms["placebo"].forests
        yield forest, *taken


def test_the_forest(example):
    forest, _ = example
    assert forest.observed[6] == pytest.approx(np.insert(stats.binomtest(9, 78).proportion_ci(), 1, 9 / 78))
    assert forest.observed[6].median < forest.fit.studies[6].median < forest.fit.mean.median
    assert forest.fit.prediction.lower < forest.fit.mean.lower < forest.fit.mean.upper < forest.fit.prediction.upper


def test_the_published_analysis(example):
    design = trialdesign.load(EXAMPLE).designs["proposed"]
    dataset = dataset_of(design, [events(1, 6), events(14, 24)])
    assert solve(exact_solver(design), dataset, EXCEEDS, [1], control=0)[1] == pytest.approx(0.992, abs=1e-3)


def test_a_warm_command_prints_only_json_and_imports_no_pymc(example):
    script = "import sys; from trialdesign.cli.commands import app; app(standalone_mode=False)"
    script += "; assert 'pymc' not in sys.modules"
    run = subprocess.run([sys.executable, "-c", script, "prior", EXAMPLE, "--json"], capture_output=True, check=True)
    printed = json.loads(run.stdout, parse_constant=pytest.fail)
    assert printed["placebo"]["ess"] == trialdesign.priors(EXAMPLE).table.ess["placebo"] == pytest.approx(26.5, abs=0.5)
    assert (printed["active"]["mean"], printed["active"]["ess"]) == (pytest.approx(1 / 3), None)


def test_the_cache_changes_nothing(example, monkeypatch, tmp_path):
    result, calls = example[0].fit, []
    monkeypatch.setattr(fit, "fit", lambda *_: calls.append(1) or result)

    def fits_needed(folder, rows=SPONDYLITIS, settings="robust = 0"):
        monkeypatch.setenv(cache.FOLDER_VARIABLE, str(folder))
        monkeypatch.setattr(cache, "_fits", {})
        calls.clear()
        assert cache.meta_analysis(*historical(rows, settings=settings)) == result
        return len(calls)

    assert [fits_needed(tmp_path), fits_needed(tmp_path), fits_needed(tmp_path, settings="robust = 0.5")] == [1, 0, 0]
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:100])
    assert [fits_needed(tmp_path), fits_needed(tmp_path), fits_needed(kept / "not a folder")] == [1, 0, 1]
    assert (
        fits_needed(tmp_path, [*SPONDYLITIS[:-1], (35, 11)]) == fits_needed(tmp_path, settings="tau_scale = 0.5") == 1
    )


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda draws: draws._replace(diagnostics=replace(draws.diagnostics, r_hat=1.05)), "R-hat is 1.050"),
        (lambda draws: draws._replace(diagnostics=replace(draws.diagnostics, ess_tail=90.0)), "only 90 draws"),
        (lambda draws: draws._replace(diagnostics=replace(draws.diagnostics, divergences=30)), "30 of 3,600"),
        (lambda draws: draws._replace(tau=1.1 * draws.tau), "differ on tau"),
    ],
)
def test_a_bad_fit_is_tried_again_and_then_an_error(example, monkeypatch, spoil, reason):
    forest, draws = example
    attempts = iter([spoil(draws), draws, spoil(draws), spoil(draws)])
    monkeypatch.setattr(fit, "sample", lambda *_: next(attempts))
    assert fit.fit(*historical(SPONDYLITIS)) == forest.fit
    with pytest.raises(trialdesign.RunError, match=reason):
        fit.fit(*historical(SPONDYLITIS))


@pytest.mark.parametrize(
    ("kind", "rows", "outcome"),
    [
        ("normal", [(20, 250_003.0), (8, 249_996.0)], ""),
        ("count", [(30, 41), (55, 0)], "dispersion = 0.8"),
        ("time_to_event", [(1e6, 12), (1e5, 0)], ""),
    ],
)
def test_the_model_has_the_likelihood_that_is_integrated(kind, rows, outcome):
    studies = studies_of(*historical(rows, kind, outcome=outcome))
    curves = studies.curves(predict(studies).tau)
    with sampling.quietly():
        from pytensor.compile import Mode

        logp = sampling.build_model(studies, curves).compile_logp(mode=Mode("py", None))
    gaps = []
    for log_tau, free, *effects in np.random.default_rng(1).normal(size=(5, 4)):
        tau = np.exp(log_tau)
        centre, spread = curves.mean(tau, *studies.prior[:2])
        centres, spreads = curves.effects(mean := centre + spread * free, tau)
        links = mean + tau * (centres + spreads * effects)
        priors = stats.norm.logpdf([mean, tau], [studies.prior.mean, 0], studies.prior[1:]).sum()
        density = priors + (stats.norm.logpdf(links, mean, tau) + studies.log_likelihood(links)[0]).sum()
        point = {"tau_log__": np.array(log_tau), "standardised_mean": np.array(free), "standardised_effects": effects}
        gaps.append(logp(point) - density - np.log(tau * spread * np.prod(tau * spreads)))
    assert np.ptp(gaps) < 1e-6


def test_a_saved_report_needs_neither_the_file_nor_a_fit(example, monkeypatch, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    studies = tmp_path / "ankylosing_spondylitis.csv"
    studies.write_text(EXAMPLE.with_name(studies.name).read_text().replace("Study 3", "<b>&Co"))
    results = trialdesign.simulate(tmp_path / EXAMPLE.name, trials=20, designs=["proposed"], check=False)
    (tmp_path / "saved.json").write_bytes(to_json(results))
    studies.unlink()
    monkeypatch.setattr(cache, "_key", None)
    page = render(trialdesign.load_results(tmp_path / "saved.json"))
    assert all(part in page for part in ("Meta-analysis for Placebo", "R-hat", "&lt;b&gt;&amp;Co", "Without borrowing"))
    assert "<b>&Co" not in page
