"""The command line: choose a command, run it, and turn its outcome into an exit status."""

import atexit
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import oclfim
from oclfim.cli.commands import COMMANDS
from oclfim.cli.startup import drivers_loading

STOPS = {"SIGINT": "interrupted", "SIGTERM": "terminated", "SIGHUP": "hung up"}  # each cleans up as Ctrl-C does
_received: list[int] = []


def main() -> NoReturn:
    # Start-up is most of a small job. BLAS threads are never used, and programs have a cache of their own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # kernels state their group size: compile them once
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may not be text in this locale
    sys.unraisablehook = _unraisable
    _handle_stops(_stop)
    status = run(sys.argv[1:])
    _handle_stops(signal.SIG_IGN)
    atexit._run_exitfuncs()
    os._exit(status)  # unloading the drivers is slow, and a reader thread may still wait on a pipe


def run(arguments: Sequence[str]) -> int:
    try:
        try:
            status = _dispatch(arguments)
        except SystemExit as exit:  # from argparse
            status = int(exit.code or 0)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except BaseException as error:
        if _received or isinstance(error, KeyboardInterrupt):  # a library may have made another error of it
            stop = signal.Signals(_received[0] if _received else signal.SIGINT)
            return _fail(f"{STOPS[stop.name]}.", 128 + stop)
        if isinstance(error, oclfim.Error):
            return _fail(str(error), error.exit_status)
        if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has all that it wants
            return 0
        if isinstance(error, MemoryError):
            return _fail("the system ran out of memory. Pass a lower --memory.", 1)
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            return _fail(f"{place}{error.strerror or error}. Check the disk's free space and permissions.", 1)
        raise


def say(text: object) -> None:
    """A line on standard error. If that is closed or full, the job's outcome stands."""
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(text, file=sys.stderr, flush=True)


def named(package: str, path: str) -> Any:
    """What `module.name` stands for in one of our packages, which is imported only now."""
    module, name = path.split(".")
    return getattr(importlib.import_module(f"oclfim.{package}.{module}"), name)


def _dispatch(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments else ""
    if name in COMMANDS:
        with drivers_loading():
            runner = named("cli", COMMANDS[name].runner)
            if COMMANDS[name].keywords:
                named("api", COMMANDS[name].keywords)
        with warnings.catch_warnings(action="ignore", category=oclfim.NoteWarning):  # each command prints its notes
            runner(name, arguments[1:])
    elif name == "--version":
        print("oclfim", oclfim.__version__)
    elif name in ("-h", "--help"):
        print(_usage())
    else:
        return _fail(f"{f'there is no command {name!r}' if name else 'name a command'}.\n\n{_usage()}", 2)
    return 0


def _usage() -> str:
    commands = "".join(f"  {name:<11}{command.summary}\n" for name, command in COMMANDS.items())
    return (
        f"usage: oclfim COMMAND [options]\n\n{oclfim.__doc__}\n\n{commands}\n"
        "For example: oclfim mine baskets.dat --min-support 1%\n`oclfim COMMAND --help` lists a command's options."
    )


def _fail(message: str, status: int) -> int:
    say(f"oclfim: {message}")
    return status


def _handle_stops(handler: Any) -> None:
    for number in (getattr(signal, name) for name in STOPS if hasattr(signal, name)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves SIGHUP
            signal.signal(number, handler)


def _stop(number: int, _: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


def _unraisable(lost: Any) -> None:
    """Python drops an interrupt that lands in a finaliser, so it is sent again."""
    if not _received:  # afterwards, objects that the interrupt left half made may complain
        sys.__unraisablehook__(lost)
    elif isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), _received[0])).start()
