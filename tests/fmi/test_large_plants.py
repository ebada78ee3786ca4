"""Plants with many stiff states, and descriptions with many variables."""

import gc
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from typer.testing import CliRunner

import fmu_env
from fmu_env.cli.main import app
from fmu_env.compiler import compile_library, host_platform
from fmu_env.fmi.kernel import band
from fmu_env.fmi.load import description
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.load.sources import FMI_HEADERS

from support.tasks import write_task

CELLS, STEP = 20, 0.1
# A fluid and its wall, stored one after the other, so that coupled states lie far apart. Above u = 0.5, a
# valve opens between the pipe's ends.
PIPE = """
#include <stdlib.h>
#include <string.h>
#include "fmi2Functions.h"
#define OK(name, ...) fmi2Status name(fmi2Component c, ##__VA_ARGS__) { double *v = c, *x = v + 1, *w = x + N;
#define DONE return fmi2OK; }
fmi2Component fmi2Instantiate(fmi2String a, fmi2Type b, fmi2String c, fmi2String d,
    const fmi2CallbackFunctions *e, fmi2Boolean f, fmi2Boolean g) { return calloc(1 + 4 * N, 8); }
void fmi2FreeInstance(fmi2Component c) { free(c); }
OK(fmi2Reset) memset(v, 0, 8 * (1 + 4 * N)); DONE
OK(fmi2SetupExperiment, int a, double b, double t, int d, double e) DONE
OK(fmi2EnterInitializationMode) DONE OK(fmi2ExitInitializationMode) DONE OK(fmi2Terminate) DONE
OK(fmi2EnterEventMode) DONE OK(fmi2EnterContinuousTimeMode) DONE OK(fmi2SetTime, double t) DONE
OK(fmi2NewDiscreteStates, fmi2EventInfo *info) memset(info, 0, sizeof *info); DONE
OK(fmi2GetReal, const unsigned r[], size_t n, double out[]) while (n--) out[n] = v[r[n]]; DONE
OK(fmi2SetReal, const unsigned r[], size_t n, const double in[]) while (n--) v[r[n]] = in[n]; DONE
OK(fmi2SetContinuousStates, const double in[], size_t n) memcpy(x, in, 8 * n); DONE
OK(fmi2GetContinuousStates, double out[], size_t n) memcpy(out, x, 8 * n); DONE
OK(fmi2GetNominalsOfContinuousStates, double out[], size_t n) while (n--) out[n] = 1; DONE
OK(fmi2GetDerivatives, double out[], size_t n)
    for (int i = 0; i < N; i++) {
        double heat = 1e5 * (x[i] + x[i] * x[i] * x[i] - w[i]);
        out[i] = 300 * ((i ? x[i - 1] : v[0]) - x[i]) - heat;
        out[N + i] = heat;
    }
    if (v[0] > 0.5) out[N - 1] += 1e5 * (x[0] - x[N - 1]);
DONE
"""


def pipe_rates(time, states, u):
    fluid, wall = np.split(states, 2)
    heat = 1e5 * (fluid + fluid**3 - wall)
    rates = np.append(300 * (np.append(u, fluid[:-1]) - fluid) - heat, heat)
    rates[CELLS - 1] += 1e5 * (fluid[0] - fluid[-1]) * (u > 0.5)
    return rates


def write_fmu(folder, states, real='start="0"'):
    names = [f"x{index}" for index in range(states)]
    rows = [("u", 'causality="input"', real), *((name, "", "") for name in names)]
    rows += [(f"der({name})", "", f'derivative="{index + 2}"') for index, name in enumerate(names)]
    variables = "".join(
        f'<ScalarVariable name="{name}" valueReference="{index}" {kind}><Real {real}/></ScalarVariable>'
        for index, (name, kind, real) in enumerate(rows)
    )
    unknowns = "".join(f'<Unknown index="{index + states + 2}"/>' for index in range(states))
    (folder / "modelDescription.xml").write_text(
        '<fmiModelDescription fmiVersion="2.0" modelName="pipe" guid="pipe">'
        '<ModelExchange modelIdentifier="pipe" completedIntegratorStepNotNeeded="true"/>'
        f"<ModelVariables>{variables}</ModelVariables>"
        f"<ModelStructure><Derivatives>{unknowns}</Derivatives></ModelStructure></fmiModelDescription>"
    )
    return folder


@pytest.fixture(scope="module")
def pipe(tmp_path_factory):
    fmu, folder = write_fmu(tmp_path_factory.mktemp("pipe"), 2 * CELLS), tmp_path_factory.mktemp("task")
    (folder / "pipe.c").write_text(PIPE)
    library = fmu / "binaries" / host_platform().fmi2_folder / f"pipe{host_platform().suffix}"
    compile_library([folder / "pipe.c"], library, flags=[f"-I{FMI_HEADERS}", f"-DN={CELLS}"])
    body = "[actions]\nu = { min = -1, max = 1 }\n[observations]\nx = 'x10'\n[reward]\nx = 'x10'"
    task = write_task(folder, fmu, body, duration=6 * STEP, tolerance=1e-7)
    with closing(fmu_env.make(task, record=[f"x{index}" for index in range(2 * CELLS)])) as env:
        yield env


def play(env, commands):
    env.reset()
    return np.array([[*env.step([u])[-1]["signals"].values()] for u in commands])


def band_width(env):
    return int(env.plants._batch._instances["implicit"]["width"][0])


def test_many_stiff_states_follow_scipy_when_a_new_coupling_appears(pipe):
    commands, states, expected = [0.25, -0.5, 0.75, -1.0], np.zeros(2 * CELLS), []
    for u in commands:
        states = solve_ivp(pipe_rates, (0, STEP), states, "LSODA", args=(u,), rtol=1e-10, atol=1e-12).y[:, -1]
        expected.append(states)
    np.testing.assert_allclose(play(pipe, commands), expected, atol=2e-5)


def test_an_episode_does_not_depend_on_the_couplings_of_the_one_before(pipe):
    first, closed = play(pipe, [0.25, -0.5]), band_width(pipe)
    play(pipe, [0.25, 1.0])
    assert 0 < closed < band_width(pipe) < CELLS // 2
    np.testing.assert_array_equal(play(pipe, [0.25, -0.5]), first)


@pytest.mark.parametrize("width", [1, 3, 11])
def test_a_band_that_needs_row_swaps_is_solved_as_by_numpy(width):
    random, size = np.random.default_rng(width), 12
    matrix = np.triu(np.tril(random.normal(size=(size, size)), width), -width) * (1 - np.eye(size))
    factors, pivots, values = matrix.T.copy(), np.zeros(size, int), random.normal(size=size)
    expected = np.linalg.solve(matrix, values)
    assert band.factorise(factors, pivots, width)
    band.substitute(factors, pivots, width, values)
    np.testing.assert_allclose(values, expected)


def test_a_large_description_is_parsed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "cache"))
    first = Description.read(write_fmu(tmp_path, 4_000))
    with monkeypatch.context() as patch:
        patch.delattr(description.archive, "read_description")
        again = Description.read(tmp_path)
    assert replace(again, model=first.model) == first and [*again.interfaces] == ["me"]
    assert (len(first.variables), first.rates[7]) == (8_001, ("der(x7)", "x7", 8))

    (kept,) = [each for each in (tmp_path / "cache").rglob("description-*") if not each.suffix]
    kept.write_bytes(kept.read_bytes()[:1000])
    assert Description.read(tmp_path).variables == first.variables
    assert Description.read(write_fmu(tmp_path, 4_000, 'start="7"')).variables["u"].start == 7
    assert gc.isenabled()


def test_inspect_lists_all_of_many_variables_in_columns(tmp_path):
    output = CliRunner().invoke(app, ["inspect", str(write_fmu(tmp_path, 100)), "--all"]).output
    heading, *rows = output.partition("Other variables: 200\n")[2].splitlines()
    assert [row.split()[0] for row in rows[99:101]] == ["x99", "der(x0)"]
    assert (len(rows), {row.index("Real") for row in rows}) == (200, {heading.index("Type")})
