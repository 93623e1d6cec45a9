"""A finished task whose result takes longer to download than one poll."""

from types import SimpleNamespace

from trialdesign.study.running.cluster import POLL_SECONDS, Cluster
from trialdesign.study.running.identity import INSTALLATION


def test_a_slow_download_is_given_the_time_to_finish():
    limits = []

    def result(timeout):
        limits.append(timeout)
        assert len(limits) < 10
        if timeout < 5 * POLL_SECONDS:
            raise TimeoutError
        return "worker", INSTALLATION, ["tally"]

    client = SimpleNamespace(status="running", nthreads=lambda: {"worker": 1})
    assert Cluster(client, "unused")._result(SimpleNamespace(result=result, done=lambda: True)) == ["tally"]
