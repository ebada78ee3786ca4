"""A controller FMU at its defaults, and past the end of its trip."""

import fmpy
import pytest

import fmu_env

from support.hosts import needs_pythonfmu_binary
from support.plants import plant
from support.tasks import write_task

BODY = """
    [parameters]
    gain = { uniform = [2, 10] }
    tau = 0.7
    [actions]
    u = {}
    [observations]
    gain = "gain"
    tau = "tau"
    y = "y"
    progress = "trip.progress"
    [reward]
    r = "y"
    [agents.rule.commands]
    u = "progress / 2"
"""


@pytest.fixture(scope="module")
def fmus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run = fmu_env.train(write_task(folder, plant("lag"), BODY), "rule", out=folder / "run", progress=False)
    return fmu_env.export_controller(run, platforms=["host"])


def test_a_random_parameter_starts_at_the_plants_own_value(fmus):
    variables = fmpy.read_model_description(fmus["native"]).modelVariables
    starts = {each.name: float(each.start) for each in variables if each.causality == "parameter"}
    assert starts == {"gain": 1, "tau": 0.7, "trip_duration": 2}


def test_the_first_outputs_declare_what_they_follow(fmus):
    description = fmpy.read_model_description(fmus["native"])
    (initial,), (output,) = description.initialUnknowns, description.outputs
    assert {each.name for each in initial.dependencies} == {"y", "gain", "tau", "trip_duration"}
    assert output.dependencies == output.dependenciesKind == []


@pytest.mark.parametrize(
    ("kind", "interface"),
    [
        ("native", "CoSimulation"),
        ("native", "ModelExchange"),
        pytest.param("pythonfmu", "CoSimulation", marks=needs_pythonfmu_binary),
    ],
)
@pytest.mark.parametrize(("stop", "warnings"), [(2, 0), (6, 1)])
def test_past_the_trip_it_acts_as_at_the_end_and_warns_once(fmus, kind, interface, stop, warnings):
    log = []
    options = {"debug_logging": True, "logger": lambda *arguments: log.append(arguments[-1].decode())}
    result = fmpy.simulate_fmu(fmus[kind], fmi_type=interface, stop_time=stop, output_interval=0.1, **options)
    assert result["u"].max() == result["u"][-1] == pytest.approx(0.95 / 2)
    assert len(log) == warnings and all("past trip_duration" in line for line in log)
