"""`Itemsets.save` and `oclfim.load`."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from oclfim.api.itemsets import Itemsets
from oclfim.core.errors import InputError, UsageError
from oclfim.core.options import pick, refuse_unknown
from oclfim.runtime.files import open_output
from oclfim.runtime.job import Resources, open_job
from oclfim.write.loading import SavedItemsets, read_saved, saved_format
from oclfim.write.output import Output, write_itemsets

MOST_FROM_SUPPORTS = 1 << 50  # transactions; a float cannot tell greater numbers from their neighbours


def save_itemsets(itemsets: Itemsets, path: Any, format: str | None, resources: Mapping[str, Any]) -> None:
    refuse_unknown(resources, Resources)
    format = Output(path, format).named_format or "parquet"
    with open_output(path) as file, open_job(pick(Resources, resources)) as job:
        write_itemsets(file, itemsets.blocks(), itemsets, format, job)


def load(path: str | os.PathLike[str], *, transactions: int | None = None) -> Itemsets:
    """Read the itemsets that `Itemsets.save` or `oclfim mine -o` wrote.

    Parquet keeps everything. The text formats give labels as text, and fimi and spmf need `transactions`.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"--itemsets must be the path of a file or an Itemsets, and not a {type(path).__name__}.")
    name = os.fspath(path)
    if not os.path.isfile(name):
        raise InputError(f"{name}: there is no such file. Name a file of itemsets that oclfim wrote.")
    if (format := saved_format(name)) is None:
        raise InputError(f"{name}: this holds no itemsets with counts. Name a file that `oclfim mine` wrote.")
    saved = read_saved(name, format)
    about = saved.note.get("summary", {})
    if transactions is None:
        transactions = about.get("transactions") or _transactions(name, saved)
    try:
        itemsets = Itemsets.from_arrays(saved.lists, saved.labels, saved.counts, transactions)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    # The note holds unless another program has dropped rows, or the caller has other transactions in mind.
    if (about.get("itemsets"), about.get("transactions")) == (len(itemsets), transactions):
        itemsets.summary, itemsets.complete = dataclasses.replace(itemsets.summary, **about), saved.note["complete"]
        itemsets.origin = saved.note["origin"]
    return itemsets


def _transactions(name: str, saved: SavedItemsets) -> int:
    """The number that turns every count into its support."""
    if saved.counts is not None and saved.supports is not None and saved.supports.any():
        top = saved.counts.argmax()
        number = np.rint(saved.counts[top] / saved.supports[top]) if saved.supports[top] > 0 else 0
        if 0 < number < MOST_FROM_SUPPORTS and np.allclose(saved.counts / number, saved.supports, 1e-14, 0):
            return int(number)
    raise InputError(
        f"{name}: this does not say how many transactions there were. Save the itemsets as Parquet, or pass "
        "--transactions N."
    )
