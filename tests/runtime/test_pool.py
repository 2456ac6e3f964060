"""Work that is spread over threads."""

import itertools
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError

import pytest

from oclfim.runtime.pool import MOST_THREADS, Pool, mapped


def test_results_keep_their_order_though_the_first_take_longest():
    assert list(mapped(lambda n: time.sleep(n / 1000) or n, range(9, 0, -1))) == list(range(9, 0, -1))


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(mapped(lambda n: 1 / n, [1, 0, 2]))


@pytest.mark.parametrize("cores", [1, 2, 64])
def test_as_many_values_are_taken_ahead_on_any_machine(cores, monkeypatch):
    monkeypatch.setattr("oclfim.runtime.pool.cores", lambda: cores)
    values = itertools.count()
    assert next(mapped(str, values)) == "0"
    assert next(values) == MOST_THREADS + 1


def test_calls_that_have_not_begun_can_be_cancelled():
    pool, released = Pool(1), threading.Event()
    pool.submit(released.wait)
    waiting = pool.submit(int)
    pool.shutdown(wait=False, cancel_futures=True)
    released.set()
    with pytest.raises(CancelledError):
        waiting.result(10)


def test_a_job_can_run_after_the_main_thread_has_ended(tmp_path):
    (tmp_path / "in.csv").write_text("order,item\n1,tea\n1,jam\n2,tea\n")
    script = """if True:
        import threading, oclfim
        def work():
            threading.main_thread().join()
            found = oclfim.mine("in.csv", id_column="order", item_column="item", min_count=1)
            found.save("out.parquet"), found.save("out.csv.gz")
            print(found.to_arrow().num_rows)
        threading.Thread(target=work).start()
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "3\n", done.stderr
