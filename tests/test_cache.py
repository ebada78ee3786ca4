"""One rule for keys, locks, size and damage."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fmu_env import cache
from fmu_env.cache import Entry
from fmu_env.storage import replacing


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "cache"))


def test_keys_that_differ_have_entries_of_their_own():
    long = np.zeros(10_000)
    keys = [("a", "b"), ("ab",), (1,), ("1",), (long,), (np.where(np.arange(10_000) == 5_000, 1, long),)]
    assert len({Entry("test", *key).path for key in keys}) == len(keys)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda old: old[:-3], lambda old: old.replace(b"old", b"odd")]
)
def test_a_damaged_entry_is_a_miss(damage):
    entry = Entry("test")
    assert entry.get(lambda: "old") == entry.get(lambda: "unused") == "old"
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    assert entry.get(lambda: "new") == entry.read() == "new"


def test_one_of_those_who_ask_at_once_computes():
    calls = []

    def compute():
        calls.append(time.sleep(0.1))
        return len(calls)

    with ThreadPoolExecutor(4) as threads:
        assert [*threads.map(lambda _: Entry("test").get(compute), range(4))] == [1] * 4


def test_the_entry_that_was_used_longest_ago_goes(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2_500)
    entries = [Entry("test", index) for index in range(3)]
    for age, entry in enumerate(entries[:2]):
        entry.write(bytes(1_000))
        os.utime(entry.path, (age, age))
    entries[0].read()
    entries[2].write(bytes(1_000))
    assert [each.path.exists() for each in entries] == [True, False, True]


def test_a_full_disk_names_the_file_and_loses_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (target := tmp_path / "kept").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full)
    assert Entry("test").get(lambda: 7) == 7
    with pytest.raises(OSError, match=r"No space left.*kept"), replacing(target) as draft:
        draft.write_bytes(b"new")
    assert target.read_text() == "old"
