import os

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _own_batches(tmp_path_factory):
    """No test may be answered from the batches that an earlier run kept."""
    os.environ["TRIALDESIGN_BATCHES"] = str(tmp_path_factory.mktemp("batches"))
