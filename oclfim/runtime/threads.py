"""Run generators on threads, so that a failure or an early exit on one side ends the other."""

import collections
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeVar

Value = TypeVar("Value")
Stream = Generator[Value, None, None]


def merged(sources: Sequence[Iterable[Value]], ahead: int = 1, wait: bool = True) -> Stream[Value]:
    """Run each source on its own thread, and yield the values as they come, at most `ahead` early.

    The first error of a source is raised here. Closing this generator stops each source at its
    next value, and waits for that unless `wait` is False, which suits a source that may block on a pipe.
    """
    changed = threading.Condition()
    values: collections.deque[Value] = collections.deque()
    errors: list[BaseException] = []
    running, stopped = len(sources), False

    def run(source: Iterable[Value]) -> None:
        nonlocal running
        try:
            try:
                for value in source:
                    with changed:
                        values.append(value)
                        changed.notify_all()
                        changed.wait_for(lambda: stopped or len(values) < ahead)
                        if stopped:
                            break
            finally:
                if isinstance(source, Generator):
                    source.close()
        except BaseException as error:
            errors.append(error)
        with changed:
            running -= 1
            changed.notify_all()

    threads = [threading.Thread(target=run, args=(source,), daemon=True) for source in sources]
    try:
        for thread in threads:
            thread.start()
        while True:
            with changed:
                changed.wait_for(lambda: errors or values or not running)
                if errors:
                    raise errors[0]
                if not values:
                    return
                value = values.popleft()
                changed.notify_all()
            yield value
    finally:
        with changed:
            stopped = True
            changed.notify_all()
        for thread in threads:
            if wait and thread.is_alive():
                thread.join()


def together(sources: Sequence[Stream[Value]]) -> Stream[Value]:
    """Like `merged`, without the cost of a thread when there is only one source."""
    return sources[0] if len(sources) == 1 else merged(sources, len(sources))


def locked(take: Callable[[], Any]) -> Callable[[], Any]:
    """Make a function safe to call from several threads."""
    lock = threading.Lock()

    def call() -> Any:
        with lock:
            return take()

    return call
