"""The command line. Nothing slow is imported before `main` runs, so that an early Ctrl-C is caught too."""

import gc
import io
import os
import sys
from importlib.util import cache_from_source
from pathlib import Path

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def _keep_bytecode() -> None:
    """Where none is kept beside the sources, as in many containers, each start would take seconds to compile them."""
    if not Path(cache_from_source(__file__)).exists():
        import platformdirs

        folder = platformdirs.user_cache_path("trialdesign") / "bytecode"
        sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
        sys.dont_write_bytecode, os.environ["PYTHONDONTWRITEBYTECODE"] = False, ""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and the cores are busy with trials
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console's code page may lack − or ×
    gc.set_threshold(100_000)  # imports make many objects that last, and collecting would visit them often
    try:
        _keep_bytecode()
        from trialdesign.cli.commands import app

        app(prog_name="trialdesign")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # or they are all visited again at exit
