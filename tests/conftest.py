"""Settings and fixtures for every test. PoCL is told to offer two devices, so that sharing work is tested too."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings


def _device_names():
    """Asked of a child, as PoCL reads its settings once."""
    code = "import pyopencl as cl; print(*(d.name for p in cl.get_platforms() for d in p.get_devices()))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout


# PoCL names a device after its threaded driver, which differs between releases.
POCL_DRIVER = re.search(r"\b(pthread|cpu)-", _device_names())
if POCL_DRIVER:
    os.environ.setdefault("POCL_DEVICES", " ".join([POCL_DRIVER[1]] * 2))
EXCUSED = "OCLFIM_DATASETS|only root|only PoCL"  # reasons to skip that are not a missing tool
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # as the command line does: one build of each kernel

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=60)
settings.register_profile("few", settings.get_profile("seeded"), max_examples=5)
settings.register_profile("random", settings.get_profile("seeded"), derandomize=False, max_examples=1000)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the slow tests, and more random cases")
    parser.addoption("--on-gpus", action="store_true", help="run even small jobs on GPUs, and skip the CPU profile")


def pytest_configure(config):
    if config.getoption("--on-gpus"):
        from oclfim.device import discover

        discover.is_listed = lambda _: False  # so that no job starts on the CPU and keeps them waiting
        os.environ["OCLFIM_DEVICES"] = "gpu"
    if not config.getoption("--hypothesis-profile"):
        settings.load_profile("thorough" if config.getoption("--thorough") else "seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("pocl") and not POCL_DRIVER:
        pytest.skip("only PoCL can offer two devices, or none")


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        shape = getattr(item, "callspec", None) and item.callspec.params.get("shape")
        is_for_cpus = config.getoption("--on-gpus") and shape in ("cpu", "portable")
        # Every kernel is built anew for the portable shape, so by default it has only the broadest test.
        is_slow = item.get_closest_marker("thorough") or (shape == "portable" and "all_itemsets" not in item.name)
        return is_for_cpus or (is_slow and not config.getoption("--thorough"))

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    # Tests that need every kernel compiled go last, when the others have built most.
    items[:] = sorted(itertools.filterfalse(is_left_out, items), key=lambda item: "compiled" in item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI every tool has been asked for, so a test that lacks one shows an install that failed."""
    report = yield
    if report.skipped and os.environ.get("CI") and not re.search(EXCUSED, reason := str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"no test may be skipped in CI: {reason}"
    return report


@pytest.fixture(params=["auto", "levelwise", "tid", "deep"])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def datasets():
    if not os.environ.get("OCLFIM_DATASETS"):
        pytest.skip("OCLFIM_DATASETS does not name the folder of public data sets")
    return Path(os.environ["OCLFIM_DATASETS"]).resolve()


@pytest.fixture(scope="session")
def compiled():
    """Under a small budget, a job may not compile kernels itself."""
    subprocess.run([sys.executable, "-m", "oclfim", "devices", "--compile"], check=True)


@pytest.fixture
def shell(tmp_path):
    """Run `oclfim ...` in the test's folder, and check its exit status and that it shows no traceback."""

    def run(*arguments, status=0, stdin=b"", env=None, **popen):
        command = [sys.executable, "-m", "oclfim", *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        done = subprocess.run(
            command, input=stdin, capture_output=True, cwd=tmp_path, env=environment, timeout=300, **popen
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
