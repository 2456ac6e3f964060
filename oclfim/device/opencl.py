"""pyopencl, imported only once there is a cache folder that it and the drivers can write to."""

import contextlib
import os
import sys
from pathlib import Path

import xxhash

from oclfim.device import cache

cache.folder()

import pyopencl as cl  # noqa: E402

__all__ = ["cl"]


NVIDIA_FILES = ("/dev/nvidiactl", "/dev/dxg")  # the second, under WSL
VENDORS = Path("/etc/OpenCL/vendors")


def unlisted_runtimes() -> list[str]:
    """Libraries that are installed, but that no .icd file names to the loader.

    The .icd file in Intel's wheel, which the `cpu` extra installs, has a wrong path. A container is given NVIDIA's
    library along with the card, but no .icd file.
    """
    intel = Path(sys.prefix, "lib", "libintelocl.so")
    libraries = [str(intel)] if intel.exists() else []
    chosen_by_user = "OCL_ICD_VENDORS" in os.environ or "nvidia" in os.environ.get("OCL_ICD_FILENAMES", "")
    if any(map(os.path.exists, NVIDIA_FILES)) and not chosen_by_user and not any(VENDORS.glob("nvidia*.icd")):
        libraries.append("libnvidia-opencl.so.1")
    return libraries


def _register(libraries: list[str]) -> None:
    """Besides the system's folder, the loader in pyopencl's wheel reads $PYOPENCL_HOME/.libs when first called."""
    home = cache.folder() / f"runtimes-{xxhash.xxh3_64_hexdigest(os.fsencode(str(libraries)))}"
    for number, library in enumerate(libraries):
        entry = home / ".libs" / f"{number}.icd"
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            # Not truncated, since another process may be reading the same line.
            with open(os.open(entry, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
                file.write(os.fsencode(library) + b"\n")
            os.environ["PYOPENCL_HOME"] = str(home)


_register(unlisted_runtimes())
