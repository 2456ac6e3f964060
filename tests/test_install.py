"""The package, built and installed away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"oclfim": "oclfim", "cl": "oclfim/cl"}  # folder in the checkout: folder in the wheel
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def output_of(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the working tree, since a build leaves files behind and would pick up stale ones."""
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built by way of the source distribution, so that a file missing from either is missed here."""
    folder = tmp_path_factory.mktemp("dist")
    output_of(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture
def wheel_from_git(source, tmp_path):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        output_of(*git, *command, cwd=source)
    output_of(*PIP, "wheel", *OFFLINE, f"git+{source.as_uri()}", cwd=tmp_path)
    return next(tmp_path.glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_nothing_else(source, wheel):
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == expected, "setup.cfg lists the packages and their data files"
    assert "oclfim/py.typed" in held


@pytest.mark.parametrize("origin", ["wheel", "wheel_from_git"])
def test_an_installed_copy_mines(origin, request, tmp_path):
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    output_of(*PIP, "--python", home / "bin/python", "install", *OFFLINE, request.getfixturevalue(origin), cwd=tmp_path)
    # This lends the dependencies but not the checkout, because .pth files in a lent folder are not read.
    next(home.glob("lib/*/site-packages")).joinpath("dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (tmp_path / "baskets.dat").write_text("1 2\n1 2 3\n2\n")

    where = output_of(home / "bin/python", "-c", "import oclfim.cl; print(oclfim.cl.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(home)
    found = output_of(home / "bin/oclfim", "mine", "baskets.dat", "--min-count", "2", cwd=tmp_path)
    assert sorted(sorted(line.split()) for line in found.splitlines()) == [
        ["(2)", "1"],
        ["(2)", "1", "2"],
        ["(3)", "2"],
    ]
