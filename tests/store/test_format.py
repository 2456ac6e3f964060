"""The format is what docs/store.md says, and a store of version 1 opens in every release."""

import json
import re
import shutil

import h5py
import pytest
import xxhash

import oclfim
from tests.harness import FIRST, LATER, ROOT, built, expected, mined, shards_in

# tests/store_v1 was built from the first of these, in chunks of 512, and then took the second. Never build it again.
OLD = [[100, *(divisor for divisor in (2, 3, 5, 7, 97) if number % divisor == 0)] for number in range(1100)]
APPENDED = [["2", "thé", "007"]] * 40 + [["97", "007"]] * 6 + [[]]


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


def test_a_store_of_version_1_takes_an_append(version_1):
    oclfim.build(LATER, store=version_1, append=True)
    assert mined(version_1) == expected(as_text(OLD + APPENDED + LATER))
