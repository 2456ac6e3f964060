"""Jobs for `mpiexec python -m tests.ranked FOLDER`. Each must give, on every rank, what it gives without MPI."""

import gzip
import io
import random
import sys
from pathlib import Path

import pytest

import oclfim
from oclfim.core.tuning import Tuning
from oclfim.runtime.ranks import Cluster, open_ranks
from tests.oracle import answer, as_dict, fimi_text, make_baskets, parse_fimi

BASKETS = [basket for basket in make_baskets(4, 900, 25, longest=8) if basket]
WEIGHTS = random.Random(1).choices([0, 1, 3, 1 << 33], k=len(BASKETS))
REPEATS = BASKETS + BASKETS[:20] * 200
CUTS = [0, 850, 850, len(BASKETS)]  # uneven, and one part is empty
SMALL = {"chunk_width": 128, "work_bytes": 30_000, "launch_work": 300}


def write_inputs(folder, size):
    text = fimi_text(BASKETS)
    (folder / "all.dat").write_text(text)
    (folder / "repeats.dat").write_text(fimi_text(REPEATS))
    (folder / "windows.dat").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode())
    (folder / "late-words.dat").write_text(text + "tea 3\n" * 20)
    (folder / "cases.dat").write_text("Tea\n" * 50 + "jam\n" * 200 + "tea\n" * 50)
    (folder / "one-line.dat").write_text("1 2 3")
    (folder / "all.dat.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "weights.txt").write_text("".join(f"{weight}\n" for weight in WEIGHTS))
    rows = [f"{order},Item {item}\n" for order, basket in enumerate(BASKETS) for item in basket]
    (folder / "long.csv").write_text("order_id,product\n" + "".join(random.Random(2).sample(rows, len(rows))))
    oclfim.build(folder / "all.dat", store=folder / "store", tuning=Tuning(chunk_width=512))
    for rank in range(size):
        first, end = CUTS[rank], CUTS[rank + 1] if rank + 1 < size else None
        (folder / f"part{rank}.dat").write_text(fimi_text(BASKETS[first:end]))
        (folder / f"weights{rank}.txt").write_text("".join(f"{weight}\n" for weight in WEIGHTS[first:end]))
        oclfim.build(io.BytesIO(fimi_text(BASKETS[rank::size]).encode()), store=folder / f"store{rank}")


def same(source, whole=None, **options):
    shared = oclfim.mine(source, mpi=True, **options)
    alone = oclfim.mine(**options | (whole or {"source": source}))
    assert list(shared) == list(alone), (source, options)
    for name in ("layout", "transactions", "items", "skipped"):
        assert getattr(shared.summary, name) == getattr(alone.summary, name), (source, name)


def check_inputs(folder):
    def at(name):
        return str(folder / name)

    for name in ("windows.dat", "late-words.dat", "all.dat.gz"):
        same(at(name), min_support=0.02)
    same(at("long.csv"), min_support=0.02, id_column="order_id", item_column="product")
    same(at("windows.dat"), min_support=0.01, keep_empty=True)
    same(at("one-line.dat"), min_count=1)
    same([at("all.dat.gz"), at("all.dat"), at("all.dat.gz")], min_count=50)
    same(at("all.dat"), min_count=10**6)
    whole = {"source": at("all.dat"), "store": None}
    same(at("part{rank}.dat"), whole, min_count=9)
    same(
        at("part{rank}.dat"), whole | {"weights": at("weights.txt")}, min_support=0.02, weights=at("weights{rank}.txt")
    )
    same(None, whole, store=at("store"), min_count=9)
    same(None, whole, store=at("store{rank}"), min_count=9)
    same(None, whole, store=at("store{rank}"), top_k=30, require=[1])
    with pytest.raises(oclfim.UsageError):  # every rank meets it, so they can go on
        oclfim.mine(at("all.dat"), mpi=True)
    assert "'Tea' and 'tea' differ" in oclfim.mine(at("cases.dat"), min_count=2, mpi=True).summary.notes[0]


def check_searches(folder, ranks):
    parts = str(folder / "part{rank}.dat")
    # The ranks differ in their devices and their budgets.
    how = {"mpi": True, "devices": "all" if ranks.own == 1 else "0", "device_memory": f"{64 * (ranks.own + 1)}M"}
    for method, pairs, gather, query in [
        ("levelwise", "product", "", {}),
        ("tid", "tally", "", {"target": "generators", "require": [0]}),
        ("deep", "walk", "walk", {}),
        ("deep", "tally", "squeeze", {"target": "closed"}),
        ("auto", "", "", {"top_k": 40, "min_length": 2}),
    ]:
        tuning = Tuning(pairs=pairs, gather=gather, resident=ranks.own != 1, **SMALL)
        options = {"min_count": 4, "method": method, "tuning": tuning, **query, **how}
        expected, text = answer(BASKETS, 4, None, **query), io.BytesIO()
        assert as_dict(oclfim.mine(parts, **options)) == expected, options
        assert oclfim.mine(parts, count=True, **options).total == len(expected), options
        written = oclfim.mine(parts, output=text if ranks.leads else None, format="fimi", **options)
        assert written.itemsets == len(expected), options
        assert parse_fimi(text.getvalue().decode()) == (expected if ranks.leads else {}), options
    merging = {"tuning": Tuning(merge="always", chunk_width=128), "profile": True}
    merged = oclfim.mine(parts, min_count=4, **merging, **how)
    assert as_dict(merged) == answer(BASKETS, 4, None)
    if ranks.leads:  # another's part may be empty. Only a store's merging runs this kernel
        assert "gather_whole_rows" in merged.summary.profile.phases["merge"].kernels
    as_lists = Tuning(merge="always", merge_by="lists" if ranks.leads else "bitmaps", chunk_width=128)
    assert as_dict(oclfim.mine(parts, min_count=4, tuning=as_lists, **how)) == answer(BASKETS, 4, None)
    # Each rank merges projections when its own clock says so, which must not change how the tasks are dealt out.
    for target in ("all", "closed"):
        uneven = Tuning(merge="always" if ranks.leads else "never", launch_work=30, chunk_width=128)
        found = oclfim.mine(folder / "repeats.dat", min_count=60, target=target, method="deep", tuning=uneven, **how)
        assert as_dict(found) == answer(REPEATS, 60, target=target)
    for pairs in ("walk", "tally"):
        options = {"weights": folder / "weights.txt", "method": "deep", "tuning": Tuning(pairs=pairs, chunk_width=128)}
        found = oclfim.mine(folder / "all.dat", min_count=5 << 33, **options, **how)
        assert as_dict(found) == answer(BASKETS, 5 << 33, WEIGHTS)


if __name__ == "__main__":
    with open_ranks(Cluster(mpi=True)) as ranks:
        if ranks.leads:
            write_inputs(Path(sys.argv[1]), ranks.size)
        ranks.all(None)
        check_inputs(Path(sys.argv[1]))
        check_searches(Path(sys.argv[1]), ranks)
        print("agreed")
