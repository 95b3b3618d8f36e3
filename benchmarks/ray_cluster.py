"""A real Ray cluster on the loopback address, for benchmarks and tests. It talks to no other machine."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_SECONDS_TO_CLOSE = 60


@dataclass(frozen=True)
class LoopbackCluster:
    address: str
    variables: dict[str, str]
    """What a process that connects needs in its environment."""
    process: "subprocess.Popen[str]"

    def kill_last_node(self) -> None:
        assert self.process.stdin is not None and self.process.stdout is not None
        print(file=self.process.stdin, flush=True)
        self.process.stdout.readline()


@contextlib.contextmanager
def loopback_cluster(*cpus_of_each_node: int) -> Iterator[LoopbackCluster]:
    """The nodes find tf1rl and nothing else of the caller's, as on machines of their own."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file the head asks the clouds' metadata addresses where it is, even with usage reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or the head reports that reporting is off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it looks for its own address by a route to the internet
            "RAY_AUTH_MODE": "token",
        }
        command = [sys.executable, os.path.abspath(__file__), *map(str, cpus_of_each_node)]
        environment = {
            **os.environ,
            **variables,
            "TMPDIR": home,
            "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
        }
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=home, env=environment
        ) as process:
            assert process.stdout is not None
            try:
                if not (address := process.stdout.readline().strip()):
                    raise RuntimeError("The Ray cluster did not start.")
                yield LoopbackCluster(address, variables, process)
            finally:
                process.communicate(timeout=_SECONDS_TO_CLOSE)


def _serve(cpus_of_each_node: list[int]) -> None:
    """Each line on standard input kills a node, and its end closes the cluster."""
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        options = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
        nodes = [cluster.add_node(num_cpus=cpus, **options) for cpus in cpus_of_each_node]
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(nodes.pop(), allow_graceful=False)
            print(flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    _serve([int(word) for word in sys.argv[1:]])
