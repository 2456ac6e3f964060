"""The format is what docs/store.md says, and stores of versions 1 and 2 open in every release."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xxhash

import oclfim
from oclfim.core.labels import pack
from oclfim.store.disk.labels import StoredLabels
from oclfim.store.disk.shard import table_hash
from oclfim.store.disk.version1 import edges_of
from tests.harness import FIRST, LATER, ROOT, built, expected, mined, shards_in

# tests/store_v1 was built from the first of these, in chunks of 512, and then took the second. Never build it again.
OLD = [[100, *(divisor for divisor in (2, 3, 5, 7, 97) if number % divisor == 0)] for number in range(1100)]
APPENDED = [["2", "thé", "007"]] * 40 + [["97", "007"]] * 6 + [[]]
# tests/store_v2 was built from these shops, baskets and weights, and dropped the shop "closed". It then took the
# extra baskets as the group "thé", and nothing as "sunday". Never build it again either.
SHOPS_V2 = [(["", "Ely", "Rye"][number % 3], list(map(str, own)), 1) for number, own in enumerate(OLD[:700])]
SHOPS_V2 += [("closed", ["gone", "lost"], 1)] * 30 + [("Ely", ["2", "heavy"], 5)]
EXTRA_V2 = [["2", "thé"]] * 6


def as_text(baskets):
    return [sorted(set(map(str, basket))) for basket in baskets]


def read_as_documented(folders):
    [*_, code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "store.md").read_text("utf-8"), re.DOTALL)
    exec(code, defined := {})
    return [sorted(basket) for basket, weight in defined["transactions"](folders) for _ in range(weight)]


@pytest.fixture
def version_1(tmp_path):
    return [shutil.copytree(ROOT / "tests" / "store_v1" / disk, tmp_path / disk) for disk in "ab"]


@pytest.mark.parametrize("shards", [1, 3])
def test_plain_h5py_reads_a_store_as_the_docs_say(tmp_path, shards):
    assert read_as_documented(built(tmp_path, FIRST, APPENDED, LATER, shards=shards)) == as_text(
        FIRST + APPENDED + LATER
    )


def test_weights_are_stored_as_the_docs_say(tmp_path):
    oclfim.build([["tea"], ["jam", "oat"]], weights=[5, 2], store=tmp_path)
    assert sorted(read_as_documented([tmp_path])) == [["jam", "oat"]] * 2 + [["tea"]] * 5


def test_hashes_and_offsets_are_as_the_docs_say(tmp_path):
    oclfim.build([list(range(20))] * 65536 + [[1]], store=tmp_path, devices=0)  # bitmaps of more than one page
    [path] = shards_in(tmp_path)
    data, docs = path.read_bytes(), (ROOT / "docs" / "store.md").read_text("utf-8")
    with h5py.File(*tmp_path.glob("*-contents.h5")) as hdf5, h5py.File(path) as shard:
        manifest = json.loads(hdf5["manifest"][:].tobytes())
        for name, digest in (manifest["hashes"] | {"manifest": hdf5.attrs["manifest_hash"].decode()}).items():
            assert xxhash.xxh3_64_hexdigest(hdf5[name][:].tobytes()) == digest
        hashes = []
        for record, chunk in zip(hdf5["directory"][:], shard["chunks"].values(), strict=True):
            places = zip(record["offsets"].tolist(), record["sizes"].tolist(), strict=True)
            for name, (offset, size) in zip(("index", "bitmaps", "tid_values"), places, strict=True):
                part = chunk[name][:].tobytes()
                assert data[offset : offset + size] == part
                assert size < 2048 or offset % 4096 == 0
                hashes += [xxhash.xxh3_64_intdigest(part[at : at + 131072]) for at in range(0, size, 131072)]
        assert hdf5["page_hashes"][:].tolist() == hashes
        assert hdf5["shards"][0].tolist() == (len(data), xxhash.xxh3_64_intdigest(data[:1024]), 2, len(hashes))
        [append] = json.loads(hdf5["appends"][:].tobytes())
        fields = [*hdf5["segments"].dtype.names, *append]
    assert [name for name in [*manifest, *manifest["hashes"], *fields] if f"`{name}`" not in docs] == []


def test_a_store_of_version_1_opens_whole(version_1, method):
    info = oclfim.info(version_1, verify=True)
    assert (info.format_version, info.transactions, info.items, info.chunks, info.appends) == (1, 1147, 8, 4, 1)
    assert mined(version_1, method=method) == expected(as_text(OLD + APPENDED))
    assert read_as_documented(version_1) == as_text(OLD + APPENDED)


def test_a_store_of_version_2_opens_whole_and_takes_changes(tmp_path):
    folders = [shutil.copytree(ROOT / "tests" / "store_v2" / disk, tmp_path / disk) for disk in "ab"]
    groups = {
        name: [own for shop, own, weight in SHOPS_V2 if shop == name for _ in range(weight)]
        for name in ("", "Ely", "Rye")
    }
    groups["thé"] = EXTRA_V2
    info = oclfim.info(folders, verify=True)
    assert (info.format_version, info.items, info.appends) == (2, 8, 2)
    assert info.groups == {name: len(baskets) for name, baskets in groups.items()} | {"sunday": 0}
    assert {name: mined(folders, group=name) for name in groups} == {n: expected(own) for n, own in groups.items()}
    assert sorted(read_as_documented(folders)) == sorted(as_text(itertools.chain(*groups.values())))
    with pytest.raises(oclfim.StoreError, match="would count twice"):
        oclfim.build(EXTRA_V2, store=folders, append=True, group="thé")
    oclfim.build(LATER, store=folders, replace=True, group="Ely")
    assert mined(folders) == expected(as_text(groups[""] + groups["Rye"] + EXTRA_V2 + LATER))


def test_a_store_of_version_1_takes_an_append(version_1):
    info = oclfim.build(LATER, store=version_1, append=True, group="later")
    assert (info.format_version, info.groups) == (2, {"": len(OLD + APPENDED), "later": len(LATER)})
    assert oclfim.info(version_1, verify=True).appends == 2
    assert mined(version_1) == expected(as_text(OLD + APPENDED + LATER))
    assert read_as_documented(version_1) == as_text(OLD + APPENDED + LATER)
    oclfim.drop(version_1, "")
    assert mined(version_1) == expected(LATER)


def test_a_store_of_version_1_checks_an_append_as_far_as_it_can(version_1):
    table = pd.DataFrame({"age": [1, 2, 3, 4]})
    for source, options, message in [
        (LATER, {"ignore_case": True}, "--ignore-case"),
        (table, {"layout": "categorical"}, "--layout"),
        (table, {"layout": "categorical", "bins": 2}, "has not recorded such bins"),
    ]:
        with pytest.raises(oclfim.UsageError, match=message):
            oclfim.build(source, store=version_1, append=True, **options)


def test_the_bin_edges_of_version_1_are_taken_from_its_labels():
    labels = ["age=[-inf,18)", "age=[65,inf)", "pay=[-2.5,1e+20)", "pay=[1e+20,inf)", "size=[1,2)", "town=Ely"]
    assert edges_of(StoredLabels(*pack(labels))) == {"age": (18, 65), "pay": (-2.5, 1e20)}


def test_a_killed_append_leaves_a_store_of_version_1_as_it_was(version_1, monkeypatch):
    rename = os.rename

    def killed_at_the_commit(old, new):
        if str(new).endswith("-contents.h5"):
            copies.extend(shutil.copytree(folder, f"{folder} killed") for folder in version_1)
        rename(old, new)

    copies = []
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", killed_at_the_commit)
        oclfim.build(LATER, store=version_1, append=True)
    assert mined(copies) == expected(as_text(OLD + APPENDED))
    info = oclfim.build(FIRST, store=copies, append=True)
    assert sorted(info.files) == sorted(str(path) for folder in copies for path in Path(folder).glob("*.h5"))


@pytest.mark.parametrize("other", ["007", "th\u00e9"], ids=["alone", "beside the composed one"])
def test_a_label_of_version_1_that_is_not_normalised_stays_and_takes_appends(version_1, other):
    apart = "the\u0301"
    with h5py.File(version_1[0] / "oclfim-2f7d090432247a43-0.h5", "r+") as hdf5:
        text, offsets = hdf5["labels/text"][:].tobytes(), hdf5["labels/offsets"][:]
        spellings = {"th\u00e9": apart, "007": other}
        labels = [spellings[text[start:end].decode()] for start, end in itertools.pairwise(offsets)]
        manifest = json.loads(hdf5.pop("manifest")[:].tobytes())
        for name, table in zip(("labels/text", "labels/offsets"), pack(labels), strict=True):
            del hdf5[name]
            hdf5[name], manifest["hashes"][name] = table, table_hash(table)
        hdf5["manifest"] = encoded = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
        hdf5.attrs["manifest_hash"] = np.bytes_(table_hash(encoded))
    counts = {frozenset([apart]): 40, frozenset([other]): 46}
    assert counts.items() <= mined(version_1).items()
    oclfim.build([["th\u00e9"]], store=version_1, append=True)
    counts[frozenset([apart if other == "007" else other])] += 1
    assert counts.items() <= mined(version_1).items()
