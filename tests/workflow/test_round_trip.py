"""The main job on the truck, through the command line, at the demo's own budget."""

import csv
import json
import subprocess
import sys
import zipfile
from contextlib import closing
from importlib.metadata import version

import pytest
from fmpy.validation import validate_fmu

import fmu_env
from fmu_env.compiler import host_platform


def command(*words, check=True):
    line = [sys.executable, "-m", "fmu_env", *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True, check=check)


@pytest.fixture(scope="module")
def in_the_env(demo):
    """The fuel in grams and the final SOC of the torch policy, through Gymnasium."""
    policy = fmu_env.Run(demo[0]).policy()
    with closing(fmu_env.make(demo[0], record=["fuel_used", "soc"])) as env:
        (observation, info), over = env.reset(), False
        while not over:
            observation, _, terminated, truncated, info = env.step(policy.act(observation, info))
            over = terminated or truncated
    return pytest.approx((1000 * info["signals"]["fuel_used"], info["signals"]["soc"]), rel=1e-4)


def test_the_demos_controller_is_acceptable_and_beats_the_rule(demo, in_the_env):
    folder, printed = demo
    learned, rule = json.loads(command("evaluate", folder, "--against", "rule", "--json").stdout)
    assert (learned["controller"], rule["controller"], learned["cycle"]) == ("sdp", "rule", "hwfet")
    assert (learned["fuel_g"], learned["soc_final"]) == in_the_env
    for result in (learned, rule):
        assert 0.15 <= result["soc_final"] <= 0.18 and result["limit_violations"] == 0
        assert 10_000 < result["fuel_corrected_g"] < 16_000
    assert f"{learned['fuel_g']:,.0f}" in printed and f"{learned['soc_final']:.4f}" in printed
    assert learned["fuel_corrected_g"] < rule["fuel_corrected_g"]
    assert learned["engine_starts"] <= learned["duration_s"] / 60
    assert (folder / "demo.png").stat().st_size > 50_000


def test_the_demos_native_fmu_is_small_and_for_this_machine_alone(demo):
    (fmu,) = demo[0].glob("*_native.fmu")
    with zipfile.ZipFile(fmu) as archive:
        binaries = [name.split("/")[1] for name in archive.namelist() if name.startswith("binaries/")]
    assert binaries == [host_platform().fmi2_folder] and fmu.stat().st_size < 1e6


@pytest.mark.parametrize("runtime", ["pythonfmu", "native"])
def test_the_fmu_in_closed_loop_behaves_as_in_training(demo, in_the_env, runtime, tmp_path):
    (fmu,) = demo[0].glob(f"*_{runtime}.fmu")
    assert validate_fmu(str(fmu)) == []
    (result,) = json.loads(
        command("cosim", "series-truck", fmu, "--json", "--csv", tmp_path / "trip.csv").stdout
    )
    assert (result["fuel_g"], result["soc_final"]) == in_the_env
    with (tmp_path / "trip.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), float(rows[-1]["soc"])) == (7651, result["soc_final"])


def test_other_cycles_are_reported_one_by_one(demo):
    results = fmu_env.evaluate(demo[0], cycles=["us06", "UDDS"], repeat=1, report=False)
    assert [(result["cycle"], result["duration_s"]) for result in results] == [("us06", 600), ("udds", 1369)]
    assert results[0]["speed_error_max_mps"] > 5 > results[1]["speed_error_max_mps"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "no-such-task.toml"], "no task file 'no-such-task.toml'"),
        (["train", "series-truck", "--agent", "pp0"], "Did you mean 'ppo'"),
        (["evaluate", "nowhere"], "nowhere is not a run folder"),
        (["cosim", "series-truck", "missing.fmu"], "no controller FMU at missing.fmu"),
    ],
)
def test_a_mistake_gets_one_message(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(*words, check=False)
    assert result.returncode == 1 and not result.stdout and not list(tmp_path.iterdir())
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def test_list_gives_json():
    names = json.loads(command("list", "--json").stdout)
    assert list(names) == ["tasks", "agents", "cycles", "rewards"]
    assert "series-truck" in names["tasks"] and "sac" in names["agents"] and "hwfet" in names["cycles"]


def test_version():
    printed = subprocess.check_output([sys.executable, "-m", "fmu_env", "--version"], text=True)
    assert printed == f"fmu-env {version('fmu-env')}\n"
