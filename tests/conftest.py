"""Settings and fixtures for every test. PoCL is told to offer two devices, so that sharing work is tested too."""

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
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # as the command line does: one build of each kernel

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=60)
settings.register_profile("random", settings.get_profile("seeded"), derandomize=False, max_examples=1000)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the slow tests, and more random cases")


def pytest_configure(config):
    if not config.getoption("--hypothesis-profile"):
        settings.load_profile("thorough" if config.getoption("--thorough") else "seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("pocl") and not POCL_DRIVER:
        pytest.skip("only PoCL can offer two devices, or none")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


@pytest.fixture(params=["auto", "levelwise", "tid", "deep"])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def datasets():
    if not os.environ.get("OCLFIM_DATASETS"):
        pytest.skip("OCLFIM_DATASETS does not name the folder of public data sets")
    return Path(os.environ["OCLFIM_DATASETS"]).resolve()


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
