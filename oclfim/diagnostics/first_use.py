"""The examination that a device sits before its first job. oclfim/device/verdicts.py runs it in a child process."""

import dataclasses

from oclfim.core.errors import DeviceError
from oclfim.core.tuning import Tuning
from oclfim.device import Device, device_errors, open_devices, selftest, verdicts
from oclfim.device.discover import forget_opened
from oclfim.device.verdicts import Verdict
from oclfim.diagnostics.check import first_use_checks

UNTUNED = Tuning(tuned=False)


def answer(index: int, instructions: list[str]) -> bytes:
    """The verdict. The self-test comes first, as whole jobs need its rates."""
    verdict = Verdict(instructions=tuple(instructions))
    try:
        with device_errors():
            verdict = dataclasses.replace(verdict, cuts_loops=selftest.cuts_loops(_assuming(index, verdict)))
            verdict = dataclasses.replace(verdict, rates=selftest.self_test(_assuming(index, verdict)))
            _assuming(index, verdict)
        for check in first_use_checks():
            if problem := check.problem(index, UNTUNED):
                raise DeviceError(f"{check.name}: {problem}")
    except DeviceError as error:
        verdict = Verdict(str(error))
    finally:
        del verdicts.provisional[index]
        forget_opened()
    return verdict.as_json()


def _assuming(index: int, verdict: Verdict) -> Device:
    """Open the device as if this were its verdict."""
    forget_opened()
    verdicts.provisional[index] = verdict
    return open_devices(index, UNTUNED)[0]
