"""A store whose files are damaged, missing or mixed up gives the right answer or a clear error."""

import json
import random
import shutil

import h5py
import numpy as np
import pytest

import oclfim
from oclfim.store.disk.shard import table_hash
from tests.harness import FIRST, LATER, built, expected, mined, nothing_leaks, shards_in
from tests.test_fuzz import mutated_json


def flip(path, position, bit):
    with open(path, "r+b") as file:
        file.seek(position)
        byte = file.read(1)[0]
        file.seek(position)
        file.write(bytes([byte ^ 1 << bit]))


def contents(path):
    """All that plain h5py finds in a shard, and where each dataset lies."""
    found, extents = {}, []

    def visit(name, node):
        if isinstance(node, h5py.Dataset):
            found[name] = node.dtype, node.shape, node[()].tobytes()
            extents.extend([range(node.id.get_offset(), node.id.get_offset() + node.nbytes)] if node.size else [])

    with h5py.File(path) as hdf5:
        hdf5.visititems(visit)
        return found | dict(hdf5.attrs), extents


def refused(use, path):
    try:
        use()
    except oclfim.StoreError as error:
        assert path.name in str(error)
        return True
    return False


def test_a_flipped_bit_is_found_or_changes_nothing(tmp_path):
    folders = built(tmp_path, [[f"item {item}" for item in basket] for basket in FIRST])
    right, rng, caught = mined(folders), random.Random(0), 0

    def mine():
        assert mined(folders) == right

    for path in sorted(tmp_path.glob("*/*.h5")):
        whole, extents = contents(path)
        data = path.read_bytes()
        in_data = {position for extent in extents for position in (extent[0], rng.choice(extent), extent[-1])}
        written = [position for position, byte in enumerate(data) if byte]
        for position in [*in_data, *range(0, 48, 4), *rng.sample(written, 30), *rng.sample(range(len(data)), 10)]:
            flip(path, position, bit := rng.randrange(8))
            refused(mine, path)
            if refused(lambda: oclfim.info(folders, verify=True), path):
                caught += 1
            else:
                assert position not in in_data
                assert contents(path)[0] == whole
            flip(path, position, bit)
    assert caught > 150


def test_a_wrong_table_of_contents_with_the_right_hash_is_refused_or_changes_no_count(tmp_path):
    folders, rng = built(tmp_path, FIRST[:99], LATER[:99]), random.Random(0)
    right, [path] = mined(folders), folders[0].glob("*-contents.h5")
    data, refusals = path.read_bytes(), 0
    for _ in range(60):
        with h5py.File(path, "r+") as hdf5:
            wrong = json.dumps(mutated_json(json.loads(hdf5.pop("manifest")[()].tobytes()), rng))
            hdf5["manifest"] = encoded = np.frombuffer(wrong.encode(), np.uint8)
            hdf5.attrs["manifest_hash"] = np.bytes_(table_hash(encoded))
        try:
            assert str(oclfim.info(folders))
            assert mined(folders) == right, wrong
        except oclfim.StoreError:
            refusals += 1
        path.write_bytes(data)
    assert refusals > 20


def test_zeros_that_turn_to_ones_are_found(tmp_path):
    [folder] = built(tmp_path, [[1]] * 100 + [[2]] * 400, shards=1)
    [path] = shards_in(folder)
    with h5py.File(path, "r+") as hdf5:
        assert hdf5["chunks/00000000/bitmaps"][0, 0] == 0
        hdf5["chunks/00000000/bitmaps"][0, 0] = 2**64 - 1
    with pytest.raises(oclfim.StoreError, match="is damaged"):
        oclfim.info(folder, verify=True)


@pytest.mark.parametrize("shard", [0, 1])
def test_a_truncated_shard_is_named(tmp_path, shard):
    folders = built(tmp_path)
    path = shards_in(*folders)[shard]
    data = path.read_bytes()
    for size in (0, 7, 48, 1000, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:size])
        with nothing_leaks(tmp_path):
            assert refused(lambda: mined(folders), path)


@pytest.mark.parametrize("shards", [1, 2])
def test_any_missing_shard_is_named_the_newest_too(tmp_path, shards):
    folders = built(tmp_path, FIRST, LATER, LATER, shards=shards)
    for path in sorted(tmp_path.glob("*/*.h5")):
        path.rename(tmp_path / "away")
        assert refused(lambda: mined(folders), path)
        assert refused(lambda: oclfim.build(LATER, store=folders, append=True), path)
        (tmp_path / "away").rename(path)
    assert mined(folders) == expected(FIRST + LATER + LATER)


def test_a_lost_append_can_be_given_up_as_the_error_says(tmp_path):
    folders = built(tmp_path)
    [before] = folders[0].glob("*-contents.h5")
    copy = shutil.copy(before, tmp_path)
    newest = oclfim.build(LATER, store=folders, append=True).build
    (folders[0] / f"oclfim-{newest}-contents.h5").unlink()
    shutil.move(copy, before)
    with pytest.raises(oclfim.StoreError, match=r"deleting that \.done file"):
        mined(folders)
    for folder in folders:
        (folder / f"oclfim-{newest}.done").unlink()
    assert mined(folders) == expected(FIRST)


def test_a_folder_that_is_left_out_is_noticed(tmp_path):
    for folder in built(tmp_path):
        with pytest.raises(oclfim.StoreError, match=r"is missing.*Pass every folder"):
            mined(folder)


def test_a_link_to_nothing_is_named(tmp_path):
    folders = built(tmp_path)
    [path] = shards_in(folders[1])
    path.unlink()
    path.symlink_to(tmp_path / "gone")
    assert refused(lambda: mined(folders), path)


def test_a_doubled_shard_is_never_counted_twice(tmp_path):
    folders = built(tmp_path)
    copy = shutil.copytree(folders[1], tmp_path / "copy")
    with pytest.raises(oclfim.StoreError, match="the same shard"):
        mined([*folders, copy])
    first, second = shards_in(*folders)
    shutil.copy(second, second.with_name(f"{second.stem} (copy).h5"))
    assert mined(folders) == expected(FIRST)
    shutil.copy(first, second)
    with pytest.raises(oclfim.StoreError, match="a copy of another shard"):
        mined(folders)


def test_shards_of_another_build_do_not_mix_even_from_the_same_input(tmp_path):
    ours, theirs = built(tmp_path / "ours"), built(tmp_path / "theirs")
    for folders in ([ours[0], theirs[1]], [ours[0], theirs[0]], [*ours, theirs[1]]):
        with pytest.raises(oclfim.StoreError, match=r"another store|different stores"):
            mined(folders)
    shutil.copy(*shards_in(theirs[1]), *shards_in(ours[1]))
    with pytest.raises(oclfim.StoreError, match="another store"):
        mined(ours)


def test_a_stale_copy_of_one_folder_is_noticed(tmp_path):
    folders = built(tmp_path)
    stale = [shutil.copytree(folder, tmp_path / f"stale {folder.name}") for folder in folders]
    oclfim.build(LATER, store=folders, append=True)
    for mixed in ([stale[0], folders[1]], [folders[0], stale[1]]):
        with pytest.raises(oclfim.StoreError, match="is missing"):
            mined(mixed)


def test_another_hdf5_file_is_not_a_shard(tmp_path):
    h5py.File(tmp_path / f"oclfim-{0:016}-0.h5", "w").close()
    with pytest.raises(oclfim.StoreError, match="not a shard"):
        mined(tmp_path)


@pytest.mark.parametrize("name", ["*-0.h5", "*-contents.h5"])
def test_a_newer_format_asks_for_an_upgrade(tmp_path, name):
    folders = built(tmp_path)
    with h5py.File(*folders[0].glob(name), "r+") as hdf5:
        hdf5.attrs["version"] = 3
        del hdf5["manifest"]
    with pytest.raises(oclfim.StoreError, match=r"format version 3.*Upgrade oclfim"):
        mined(folders)


def test_a_rebuild_repairs_a_damaged_store(tmp_path):
    folders = built(tmp_path, FIRST, LATER)
    shards_in(*folders)[0].write_bytes(b"")
    shards_in(*folders)[-1].unlink()
    assert mined(built(tmp_path, LATER)) == expected(LATER)
