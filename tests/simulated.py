"""Run the checks of `oclfim devices --check` on Oclgrind's device, and print whatever goes wrong.

tests/device/test_oclgrind.py starts this under `oclgrind`, with a tuning and the size of a team.
"""

import dataclasses
import os
import sys
import threading

import numpy as np
from pyopencl import characterize

from oclfim.core.tuning import Tuning
from oclfim.device import Array, Device, Queue, open_devices, programs, shape, verdicts
from oclfim.device.opencl import cl
from oclfim.device.selftest import check_answers, cuts_loops
from oclfim.device.verdicts import Rates, Verdict
from oclfim.diagnostics.check import checks


def write_whole_buffers():
    """Oclgrind 21.10 loses track of what is initialised after a partial write, or when it reuses a buffer's number."""
    write, empty, kept = Queue.write, Queue.empty, []

    def write_whole(queue, array, values, start=0):
        if values.nbytes != array.buffer.size:
            whole = queue.get(Array(array.buffer, array.buffer.size, np.dtype(np.uint8), array.device))
            whole[start * array.dtype.itemsize :][: values.nbytes] = values.reshape(-1).view(np.uint8)
            values = whole
        return write(queue, array, values)

    def clear(queue, array, size=None):
        return write_whole(queue, array, np.zeros(array.size if size is None else size, array.dtype))

    def keep(*arguments):
        kept.append(empty(*arguments))
        return kept[-1]

    Queue.write, Queue.clear, Queue.empty = write_whole, clear, keep


def use_one_thread_at_a_time():
    """Oclgrind is not thread-safe, and crashes in a thread that has never made a context."""
    lock, run_thread = threading.RLock(), threading.Thread.run

    def locked(method):
        def call(*arguments, **keywords):
            with lock:
                return method(*arguments, **keywords)

        return call

    def run(thread):
        contexts.append(locked(cl.Context)(cl.get_platforms()[0].get_devices()))
        run_thread(thread)

    contexts, threading.Thread.run, Device.kernel = [], run, locked(Device.kernel)
    for name, method in list(vars(Queue).items()):
        if callable(method):
            setattr(Queue, name, locked(method))


def adapt_to_oclgrind(group):
    if os.environ.get("OCLGRIND_UNINITIALIZED"):
        write_whole_buffers()
    use_one_thread_at_a_time()
    characterize.nv_compute_capability = lambda _: None  # pyopencl asks every GPU, which --check-api reports
    verdicts.provisional[0] = Verdict(rates=Rates(1e9, 1e9, 1e9))  # a simulator's own would make tiny launches
    shape.SHAPES["gpu"] = dataclasses.replace(
        shape.GPU, teams_per_unit=2, deep_teams_per_unit=2, group=group, deep_group=group
    )


if __name__ == "__main__":
    adapt_to_oclgrind(int(sys.argv[2]))
    tuning = Tuning.parse(sys.argv[1])
    for check in checks():
        if problem := check.problem(0, tuning):
            print(f"{check.name}: {problem}")
    [device] = open_devices(0, tuning)
    check_answers(device, table_size=64)
    assert not cuts_loops(device, turns=100)
    for name in sorted(programs.kernel_names(device.shape.name) - device.kernels_built):
        print(f"no check runs {name}")
    print("finished", flush=True)
