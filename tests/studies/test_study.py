"""Studies that run: in parallel, through failures, and after a stop."""

import csv
import json
import signal
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

import fmu_env
from fmu_env.errors import RunError
from fmu_env.studies.study import study

from support.control import REGULATOR, TIMING
from support.plants import plant
from support.tasks import write_task


def write_study(folder, text):
    write_task(folder, plant("lag"), REGULATOR, **TIMING)
    (folder / "lag.toml").write_text('task = "task.toml"\n' + textwrap.dedent(text), encoding="utf-8")
    return folder / "lag.toml"


def command(path, *options):
    return [sys.executable, "-m", "fmu_env", "study", path, "--out", path.parent / "out", *options]


def test_failed_trials_leave_the_rest_and_only_they_run_again(tmp_path):
    (tmp_path / "mine.py").write_text("def cost(signals):\n    raise ValueError('not yet')\n")
    path = write_study(
        tmp_path,
        """
        steps = 500
        [sweep]
        seeds = [4]
        [sweep.kind]
        raises = { reward.mine = "mine:cost" }
        "=usual" = {}
        misspelt = { reward.mine = "yy" }
        """,
    )
    done = subprocess.run(command(path, "--json", "--jobs", "2"), capture_output=True, text=True)
    raises, usual, misspelt = json.loads(done.stdout)["results"]
    assert done.returncode == 1 and "2 of the trials failed" in done.stderr
    assert "ValueError: not yet" in raises["error"] and "no variable 'yy'" in misspelt["error"]

    alone = fmu_env.train(tmp_path / "task.toml", seed=4, steps=500, out=tmp_path / "alone", progress=False)
    assert usual["return"] == fmu_env.evaluate(alone)[0]["return"] and usual["training.steps"] >= 500
    with (tmp_path / "out/results.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    assert (row["variant"], float(row["return"])) == ("'=usual", usual["return"])

    finished = next(tmp_path.glob("out/trials/usual-*/seed-4/trial.json"))
    written = finished.stat().st_mtime_ns
    (tmp_path / "mine.py").write_text("def cost(signals):\n    return -1.0\n")
    again = study(path, out=tmp_path / "out", progress=False)
    assert [row["variant"] for row in again.failures] == ["misspelt"]
    assert again.results[1] == usual and finished.stat().st_mtime_ns == written
    assert again.results[0]["return"] < -25 and "raises" in again.report.read_text(encoding="utf-8")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_leaves_no_process_and_goes_on(stop, tmp_path):
    (tmp_path / "gate.py").write_text(
        textwrap.dedent(f"""
        import pathlib, time
        folder = pathlib.Path({str(tmp_path)!r})
        go, waiting = map(pathlib.Path, {[str(tmp_path / "go"), str(tmp_path / "waiting")]})
        def wait(signals):
            while any(folder.glob("out/trials/*/*/metrics.csv")) and not go.exists():
                waiting.touch()
                time.sleep(0.05)
            return 0.0
        """)
    )
    path = write_study(tmp_path, 'steps = 2000\nreward.gate = "gate:wait"\n[sweep]\nseeds = 1')
    with psutil.Popen(command(path), stderr=subprocess.PIPE, text=True) as process:
        try:
            while not (tmp_path / "waiting").exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.1)
            family = process.children(recursive=True)
            with pytest.raises(RunError, match="Another study is using"):
                study(path, out=tmp_path / "out")
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    alive = psutil.wait_procs(family, timeout=0)[1]
    for _ in range(300):
        if alive := [each for each in alive if is_running(each)]:
            time.sleep(0.1)
    assert len(family) >= 2 and not alive

    (log,) = tmp_path.glob("out/trials/*/*/metrics.csv")
    before = log.read_text()
    (tmp_path / "go").touch()
    (result,) = study(path, out=tmp_path / "out", progress=False).results
    assert result["training.steps"] >= 2000 and log.read_text().startswith(before)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_folder_with_other_files_is_refused(tmp_path):
    with pytest.raises(RunError, match="holds other files"):
        study(write_study(tmp_path, ""), out=tmp_path)
