"""A pool of threads that goes on working after the main thread has ended, which `ThreadPoolExecutor` refuses to do."""

import collections
import functools
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

MOST_THREADS = 4  # for NumPy, which holds the GIL between its calls
Value = TypeVar("Value")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool(Executor):
    """Starts a thread for each call that it is given, until it has `threads`."""

    def __init__(self, threads: int) -> None:
        self._most_threads, self._threads = threads, list[threading.Thread]()
        self._calls = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._lock, self._is_shut, self._cancels = threading.Lock(), False, False

    def submit(self, function: Callable[..., Value], /, *arguments: Any, **keywords: Any) -> Future[Value]:
        future = Future[Value]()
        with self._lock:
            if self._is_shut:
                raise RuntimeError("the pool has been shut down")
            self._calls.put((future, functools.partial(function, *arguments, **keywords)))
            if len(self._threads) < self._most_threads:
                (thread := threading.Thread(target=self._work, daemon=True)).start()
                self._threads.append(thread)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut, self._cancels = True, cancel_futures
        self._calls.put(None)
        for thread in self._threads if wait else ():
            thread.join()

    def _work(self) -> None:
        while waiting := self._calls.get():
            self._run(*waiting)
            del waiting  # an idle thread must not keep the call's arrays
        self._calls.put(None)  # for the next thread

    def _run(self, future: Future[Any], call: Callable[[], Any]) -> None:
        if self._cancels:
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)


def mapped(function: Callable[[Any], Value], values: Iterable[Any]) -> Generator[Value, None, None]:
    """Like `map`, on a few threads, for work that lets go of the GIL.

    It takes as many values ahead on every machine, as taking one may be a step that MPI ranks make together.
    """
    running: collections.deque[Future[Value]] = collections.deque()
    with Pool(min(cores(), MOST_THREADS)) as pool:
        for value in values:
            running.append(pool.submit(function, value))
            if len(running) > MOST_THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
