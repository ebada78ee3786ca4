"""A cycle file is parsed once, for as long as it stays the same."""

import os

from fmu_env.task import cycles


def test_a_cycle_is_parsed_again_only_after_an_edit_that_keeps_its_size_and_time(tmp_path, monkeypatch):
    path = tmp_path / "trip.csv"
    path.write_text("time (s),speed (m/s)\n0,0\n1,3\n")
    written = path.stat()
    cycles.load_cycle("trip.csv", tmp_path).columns["speed"][1] = 99
    with monkeypatch.context() as patch:
        patch.delattr(cycles, "read_table")
        assert cycles.load_cycle("trip.csv", tmp_path).columns["speed"].tolist() == [0, 3]

    path.write_text("time (s),speed (m/s)\n0,0\n1,4\n")
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert cycles.load_cycle("trip.csv", tmp_path).columns["speed"].tolist() == [0, 4]
