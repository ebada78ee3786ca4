"""A hybrid from the Modelica Standard Library behaves in fmu-env as in OpenModelica's own simulation."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fmu_env
from fmu_env.modelica.omc import run_omc
from fmu_env.task.cycles import load_cycle
from fmu_env.workflow.build import build

from support.openmodelica import needs_msl

PLANTS = Path(__file__).parents[2] / "benchmarks" / "plants"
LOOP = """
model Loop
  MslHybrid car;
  PowerFollower controller;
  Modelica.Blocks.Sources.CombiTimeTable trace(table = [{rows}]);
  discrete Real soc(start = 0.6, fixed = true), demand(start = 0, fixed = true);
equation
  when sample(0, 1) then
    soc = pre(car.soc);
    demand = pre(car.P_dem);
  end when;
  controller.soc = soc;
  controller.P_dem = demand;
  car.v_ref = trace.y[1];
  car.engine_on = controller.engine_on;
  car.P_cmd = controller.P_cmd;
  annotation(uses(Modelica(version = "4.1.0")));
end Loop;
"""
SCRIPT = """
loadFile("MslHybrid.mo"); loadFile("PowerFollower.mo"); loadFile("Loop.mo");
simulate(Loop, stopTime = 600, numberOfIntervals = 600, tolerance = 1e-7,
  variableFilter = "car[.](fuel|soc)");
print(getErrorString() + "\\n" + String(val(car.fuel, 600)) + " " + String(val(car.soc, 600)));
"""


@needs_msl
def test_a_sampled_controller_gives_the_same_fuel_and_charge(tmp_path):
    for name in ("MslHybrid.mo", "MslHybrid.toml", "PowerFollower.mo"):
        shutil.copy(PLANTS / name, tmp_path)
    cycle = load_cycle("us06", tmp_path)
    rows = "; ".join(f"{t}, {v}" for t, v in zip(cycle.time, cycle.columns["speed"], strict=True))
    (tmp_path / "Loop.mo").write_text(LOOP.format(rows=rows))
    expected = np.array(run_omc(SCRIPT, tmp_path).splitlines()[-1].split(), float)

    build(str(tmp_path / "MslHybrid.mo"), tmp_path)
    with fmu_env.make(tmp_path / "MslHybrid.toml", flat=True, record=["fuel", "soc", "P_dem"]) as env:
        signals, running = env.reset()[1]["signals"], False
        for _ in range(600):
            wanted = signals["P_dem"] + 120e3 * (0.6 - signals["soc"])
            running = wanted > (3e3 if running else 12e3)
            power = np.interp(max(wanted, 13e3), [5e3, 60e3], [-1, 1])
            signals = env.step([2 * running - 1, power])[-1]["signals"]
        assert env.plants.plan.build == "tuned"
    assert signals["fuel"] == pytest.approx(expected[0], rel=0.003)
    assert signals["soc"] == pytest.approx(expected[1], abs=0.003)
