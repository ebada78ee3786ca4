"""The demo's controller with the truck in each host, stepped at a tenth of the sample time."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fmu_env

from support import hosts

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def in_the_env(demo):
    (result,) = fmu_env.evaluate(demo[0], report=False)
    assert result["duration_s"] == 7650 and result["engine_starts"] > 0
    return pytest.approx(result["fuel_g"], rel=5e-3), pytest.approx(result["soc_final"], abs=2e-3)


def run(command, folder):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def fuel_and_soc(script, demo, runtime, folder):
    (controller,) = demo[0].glob(f"*_{runtime}.fmu")
    printed = run([sys.executable, EXAMPLES / script, controller], folder)
    return tuple(map(float, re.search(r"Fuel (\S+) g, final SOC (\S+)", printed).groups()))


@pytest.mark.parametrize(
    ("script", "runtime"),
    [
        pytest.param("openmodelica/simulate.py", "native", marks=hosts.needs_omc),
        pytest.param("libcosim/simulate.py", "native", marks=hosts.needs_libcosim),
        ("cosimulate_with_fmpy.py", "native"),
        pytest.param("cosimulate_with_fmpy.py", "pythonfmu", marks=hosts.needs_pythonfmu_binary),
    ],
)
def test_a_host_gives_the_envs_fuel_and_final_soc(demo, in_the_env, script, runtime, tmp_path):
    assert fuel_and_soc(script, demo, runtime, tmp_path) == in_the_env


@hosts.needs_omsimulator
def test_omsimulator_does_too_and_so_does_its_ssp_alone(demo, in_the_env, tmp_path):
    assert fuel_and_soc("omsimulator/simulate.py", demo, "native", tmp_path) == in_the_env

    shutil.move(tmp_path / "runs/omsimulator/truck.ssp", tmp_path)
    shutil.rmtree(tmp_path / "runs")
    run(["OMSimulator", "truck.ssp"], tmp_path)
    end = np.genfromtxt(tmp_path / "trip.csv", delimiter=",", names=True, deletechars="")[-1]
    assert end["time"] == pytest.approx(7650)
    assert (1000 * end["trip.system.truck.fuel_used"], end["trip.system.truck.soc"]) == in_the_env
