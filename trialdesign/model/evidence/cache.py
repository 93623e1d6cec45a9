"""Meta-analyses kept in the user's cache folder under a hash of all that they depend on."""

import hashlib
import os
import tempfile
import threading
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs
from pydantic import TypeAdapter, ValidationError

from trialdesign.model.evidence.result import MetaAnalysis
from trialdesign.protocol import evidence
from trialdesign.protocol.priors import Historical
from trialdesign.protocol.world import Outcome

FOLDER_VARIABLE = "TRIALDESIGN_PRIORS"

_JSON = TypeAdapter(MetaAnalysis)
_fits: dict[str, MetaAnalysis] = {}
_fitting = threading.Lock()


def meta_analysis(prior: Historical, outcome: Outcome) -> MetaAnalysis:
    key = _key(prior, outcome)
    with _fitting:
        if key not in _fits:
            folder = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_path("trialdesign") / "priors"
            _fits[key] = _kept_or_fitted(Path(folder, f"{key}.json"), prior, outcome)
        return _fits[key]


def _kept_or_fitted(path: Path, prior: Historical, outcome: Outcome) -> MetaAnalysis:
    with suppress(OSError, ValidationError):
        return _JSON.validate_json(path.read_bytes())
    from trialdesign.model.evidence.fit import fit

    result = fit(prior, outcome)
    with suppress(OSError):  # the cache only saves time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(_JSON.dump_json(result))
            draft.replace(path)
    return result


def _key(prior: Historical, outcome: Outcome) -> str:
    """Names, weights and the file's path are left out, since they do not change the fit."""
    content = outcome.type, [evidence.seen(study, outcome) for study in prior.rows], evidence.hyperprior(prior, outcome)
    return hashlib.sha256(repr(content).encode() + _method()).hexdigest()[:32]


@cache
def _method() -> bytes:
    model = Path(__file__).parents[1]
    sources = [*sorted(model.glob("evidence/*.py")), *sorted(model.glob("sampling/*.py")), Path(evidence.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources) + version("pymc").encode()).digest()
