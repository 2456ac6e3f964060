"""What the tests of stores, faults and the command line share."""

import contextlib
import gc
import os
import subprocess
import sys
import threading
from pathlib import Path

import oclfim
from oclfim.core.tuning import Tuning
from tests.oracle import as_dict, frequent, make_baskets

ROOT = Path(__file__).parent.parent
NARROW = Tuning(chunk_width=512)
FIRST = [basket for basket in make_baskets(1, 1500, 30, longest=5) if basket]
LATER = [[item + 10 for item in basket] for basket in make_baskets(2, 700, 30, longest=5) if basket]
MIN_COUNT = 5


def expected(baskets):
    return frequent(baskets, MIN_COUNT)


def mined(store, **options):
    return as_dict(oclfim.mine(store=store, min_count=MIN_COUNT, **options))


def built(parent, baskets=FIRST, *appends, shards=2):
    """The folders of a new store, with several chunks."""
    folders = [parent / f"disk{number}" for number in range(shards)]
    oclfim.build(baskets, store=folders, tuning=NARROW)
    for more in appends:
        oclfim.build(more, store=folders, append=True, force=True, tuning=NARROW)
    return folders


def shards_in(*folders):
    return [path for folder in folders for path in sorted(folder.glob("*[0-9].h5"))]


def names_in(*folders):
    return sorted(path.name for folder in folders for path in folder.iterdir() if path.name != ".oclfim.lock")


def python(code, *arguments, env=None, **popen):
    """Start a child that can import the tests' modules."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | {name: str(value) for name, value in (env or {}).items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], env=environment, **pipes | popen)


def command(*arguments, before="", **popen):
    """Start `oclfim ...`, after the code `before`."""
    return python(f"{before}\nfrom oclfim.cli import main\nmain()", *arguments, **popen)


def generate(path, *options):
    subprocess.run([sys.executable, "-m", "tools.generator", *options, "-o", path], check=True, cwd=ROOT)
    return path


def open_files(process="self"):
    """What each descriptor of a process points at."""
    targets = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # the listing's own
            targets.append(os.readlink(link))
    return targets


@contextlib.contextmanager
def nothing_leaks(folder):
    """No thread outlives the block, and no file in `folder` stays open, even with the collector off."""
    threads = set(threading.enumerate())
    gc.disable()
    try:
        yield
        assert set(threading.enumerate()) <= threads
        assert [target for target in open_files() if target.startswith(str(folder))] == []
    finally:
        gc.enable()
