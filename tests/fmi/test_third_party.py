"""Real FMUs of four exporters, against FMPy's own simulation."""

import sys

import fmpy
import numpy as np
import pytest
import tomli_w
from lxml import etree

from fmu_env.fmi.load import archive
from fmu_env.fmi.load.description import Description

from support.plant_runs import assert_converged, commands, episode, opened
from support.tasks import write_task
from support.third_party import NAMES, third_party_fmus

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these FMUs have only Linux binaries")

STEP, TICKS = 0.1, 14


def simulate(fmu, name, start_values, outputs):
    """The outputs at the end of each tick. Model Exchange runs under FMPy's CVODE, at a tight tolerance."""
    if name == "FMU3Model":  # a discrete model, which adds its increment at each call
        interval, settings = STEP, {}
    elif name == "CoupledClutches":
        interval, settings = STEP / 20_000, {}
    else:
        interval, settings = STEP, {"fmi_type": "ModelExchange", "relative_tolerance": 1e-9}
    # PythonFMU's library stays out of this process, where it crashes at exit.
    result = fmpy.simulate_fmu(
        fmu,
        validate=False,
        stop_time=STEP * TICKS,
        output_interval=interval,
        start_values=start_values,
        output=outputs,
        **settings,
    )
    rows = np.searchsorted(result["time"], STEP * np.arange(1, TICKS + 1) + 1e-9) - 1
    return np.column_stack([result[output][rows] for output in outputs])


@pytest.mark.parametrize("name", NAMES)
def test_make_and_make_vec_match_fmpy(name, tmp_path):
    fmu = third_party_fmus()[name]
    description = Description.read(fmu)
    declared = fmpy.read_model_description(fmu, validate=False).modelVariables
    reals = [each for each in declared if each.type in ("Real", "Float64")]
    held = {v.name: float(v.start or 0) + 0.25 for v in reals if v.causality == "input" and not v.shape}
    outputs = [
        v.name
        for v in declared
        if v.causality == "output" and v.type in ("Real", "Float64", "Integer", "Int32")
    ]
    columns = [
        scalar
        for output in outputs
        for scalar in description.variables
        if output in (scalar, scalar.rpartition("[")[0])
    ]
    observations = {column: f"var({column!r})" for column in columns}
    body = tomli_w.dumps({"inputs": held, "observations": observations})
    task = write_task(tmp_path, fmu, body, step=STEP, duration=STEP * TICKS)

    with opened(task, record=()) as env, opened(task, 2, record=(), workers=1) as envs:
        env.reset(), envs.reset()
        single = np.array([env.step([])[0] for _ in range(TICKS)])
        vector = np.array([envs.step(np.zeros((2, 0)))[0] for _ in range(TICKS)])
    np.testing.assert_array_equal(vector, np.stack([single, single], axis=1))
    expected = simulate(fmu, name, held, outputs)
    assert expected.any()
    for found, reference in zip(single.T, expected.T, strict=True):
        np.testing.assert_allclose(found, reference, rtol=1e-6, atol=1e-3 * np.ptp(reference))


def test_an_openmodelica_fmu_with_only_euler_co_simulation(tmp_path):
    """A mass between two springs, one of which is pulled to x2."""
    folder = tmp_path / "euler"
    archive.unpack(third_party_fmus()["MassSpringSubSystem1"], folder)
    tree = etree.parse(folder / "modelDescription.xml")
    tree.getroot().remove(tree.find("ModelExchange"))
    tree.write(folder / "modelDescription.xml")
    body = '[actions]\nx2 = { min = -1, max = 1 }\n[observations]\nx = "x1"\nv = "v1"'
    pulls = commands(20)

    with opened(write_task(tmp_path, folder, body, step=0.2, duration=4), record=["x1"]) as env:
        (x, v), _ = env.reset()
        found = episode(env, pulls, signal="x1")
    omega, exact = np.sqrt(2), []
    for rest in pulls[:, 0] / 2:
        phasor = (x - rest - 1j * v / omega) * np.exp(0.2j * omega)
        x, v = rest + phasor.real, -omega * phasor.imag
        exact.append(x)
    assert_converged(found, exact)

    with opened(write_task(tmp_path, folder, body, step=0.2, duration=4, substep=0.2), record=["x1"]) as env:
        assert np.abs(episode(env, pulls, signal="x1") - exact).max() > 0.05 * np.ptp(exact)


def test_maplesim_episodes_leave_no_trace(tmp_path):
    """Its own reset, and a new instance, are exact after most episodes but not after all."""
    body = "[actions]\ninputs = { min = -0.5, max = 0.5 }\n[observations]\nw = 'var(\"outputs[2]\")'"
    task = write_task(
        tmp_path, third_party_fmus()["CoupledClutches"], body, step=0.2, duration=1.4, substep=0.2
    )
    with opened(task, record=["outputs[2]"]) as env:
        runs = [
            [episode(env, commands(7, seed=seed), signal="outputs[2]") for seed in range(60)]
            for _ in range(2)
        ]
    np.testing.assert_array_equal(*runs)
