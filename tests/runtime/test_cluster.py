"""Ranks add room as well as speed, and work across real links: here, between two network namespaces."""

import os
import random
import shutil
import subprocess
import sys
import weakref

import pytest

import oclfim
from oclfim.search.deep import gather, search
from tests.harness import ROOT
from tests.oracle import fimi_text
from tests.runtime.test_mpi import SETTINGS, mpiexec, pytestmark  # noqa: F401

# How Open MPI reaches another host, in place of ssh.
AGENT = '#!/bin/sh\nhost=$1; shift; exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"\n'


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def hosts():
    """Two hosts with one link between them, and no way to anywhere else."""
    if os.geteuid() or (shutil.which("ip") and subprocess.run(["unshare", "--net", "true"]).returncode):
        pytest.skip("only root can make network namespaces")
    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    names = [f"oclfim{os.getpid()}{letter}" for letter in "ab"]
    try:
        for name in names:
            ip("netns", "add", name)
        ip("link", "add", "wire", "netns", names[0], "type", "veth", "peer", "wire", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
            for link in ("wire", "lo"):
                ip("-n", name, "link", "set", link, "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


@pytest.fixture
def baskets(tmp_path):
    rng = random.Random(1)
    (tmp_path / "in.dat").write_text(fimi_text(rng.sample(range(150), 15) for _ in range(12_000)))
    return tmp_path / "in.dat"


def test_two_hosts_give_the_answer_of_one_process(hosts, baskets, tmp_path):
    (agent := tmp_path / "agent").write_text(AGENT)
    agent.chmod(0o755)
    settings = SETTINGS | {"OMPI_MCA_btl": "tcp,self", "OMPI_MCA_plm_rsh_agent": str(agent)}
    settings |= {f"OMPI_MCA_{part}_tcp_if_include": "wire" for part in ("btl", "oob")}
    job = f"mpiexec --host {','.join(hosts)} -n 2 {sys.executable} -m {__name__} {baskets}"
    done = subprocess.run(
        [agent, hosts[0], job], cwd=ROOT, env=os.environ | settings, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stdout.count("agreed")) == (0, 2), done.stderr
    assert int(ip("netns", "exec", hosts[1], "cat", "/sys/class/net/wire/statistics/rx_bytes")) > 1 << 20


def test_each_of_four_ranks_holds_at_most_two_fifths_of_the_projections(mpiexec, baskets):  # noqa: F811
    done = mpiexec(4, __name__, baskets)
    shares = [float(line.split()[1]) for line in done.stdout.splitlines()]
    assert (done.returncode, len(shares)) == (0, 4), done.stderr
    assert max(shares) <= 0.4


def projections_at_their_peak(path, **options):
    """The answer, and the most bytes of projections that this process held at once."""

    def noting(*arguments):
        batch = real(*arguments)
        live.add(batch)
        sizes.append(sum(held.lanes.nbytes for held in live))
        return batch

    real, live, sizes = gather.gather, weakref.WeakSet(), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gather, "gather", noting)
        patch.setattr(search, "SHARED_BATCH", 0)
        return list(oclfim.mine(path, min_count=25, method="deep", devices=0, **options)), max(sizes)


if __name__ == "__main__":
    (alone, whole), (shared, own) = (projections_at_their_peak(sys.argv[1], mpi=mpi) for mpi in (False, True))
    assert shared == alone
    assert max(len(items) for items, _ in alone) > 2
    print(f"agreed {own / whole}\n", end="", flush=True)
