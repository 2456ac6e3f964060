"""`oclfim tune`."""

from collections.abc import Mapping, Sequence

from oclfim.cli.parser import Parser
from oclfim.core.tuning import Tuning
from oclfim.device import device_errors, open_devices
from oclfim.diagnostics.tune import Tuner


def tune(arguments: Sequence[str]) -> None:
    parser = Parser("tune", "[options]")
    parser.add_argument("--devices", metavar="LIST", help="as for `oclfim mine` (default: every GPU, else the CPU)")
    parser.add_argument("--reset", action="store_true", help="go back to the default sizes, and time nothing")
    options = parser.options(arguments)
    with device_errors():
        for device in open_devices(options.get("devices"), Tuning(tuned=False)):
            tuner = Tuner(device.index, Tuning())
            print(f"device {device.index}: {device.name}\n  defaults: {_listed(tuner.defaults)}", flush=True)
            for trial in () if options["reset"] else tuner.trials():
                outcome = f"FAILED: {trial.problem}" if trial.problem else f"{trial.ratio:.2f} of the time"
                print(f"  {trial.name}={trial.value}: {outcome}{', clearly faster' * trial.wins}", flush=True)
            changed = tuner.save()
            print(f"  later jobs use {_listed(changed) or 'the defaults'}", flush=True)


def _listed(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in sizes.items())
