"""The command line: choose a command, run it, and turn its outcome into an exit status."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import oclfim

# Each command is a function in a module of this package, imported only when it runs.
COMMANDS = {
    "mine": ("mining", "find the frequent itemsets of files or of a store"),
    "build": ("stores", "save transactions as a store, to mine them many times or from several disks"),
    "info": ("stores", "describe a store, and check it with --verify"),
    "devices": ("hardware", "list the OpenCL devices, each with its self-test"),
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, which cleans up as Ctrl-C does."""


def main() -> NoReturn:
    # Start-up is most of a small job. BLAS threads are never used, and programs have a cache of their own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, _terminate)
    status = run(sys.argv[1:])
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)  # unloading the drivers is slow, and a reader thread may still wait on a pipe


def run(arguments: Sequence[str]) -> int:
    try:
        return _dispatch(arguments)
    except SystemExit as exit:  # from argparse
        return int(exit.code or 0)
    except oclfim.Error as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    except MemoryError:
        return _fail("the system ran out of memory. Pass a lower --memory.", 1)
    except Terminated:
        return _fail("terminated.", 128 + signal.SIGTERM)
    except KeyboardInterrupt:
        return _fail("interrupted.", 128 + signal.SIGINT)


def _dispatch(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in COMMANDS:
        getattr(importlib.import_module(f"oclfim.cli.{COMMANDS[name][0]}"), name)(arguments[1:])
    elif name == "--version":
        print("oclfim", oclfim.__version__)
    elif name in ("-h", "--help"):
        print(_usage())
    else:
        return _fail(f"{f'there is no command {name!r}' if name else 'name a command'}.\n\n{_usage()}", 2)
    return 0


def _usage() -> str:
    commands = "".join(f"  {name:<9}{summary}\n" for name, (_, summary) in COMMANDS.items())
    return (
        f"usage: oclfim COMMAND [options]\n\n{oclfim.__doc__}\n\n{commands}\n"
        "For example: oclfim mine baskets.dat --min-support 1%\n`oclfim COMMAND --help` lists a command's options."
    )


def _fail(message: str, status: int) -> int:
    print(f"oclfim: {message}", file=sys.stderr)
    return status


def _terminate(*_: object) -> None:
    raise Terminated
