"""`inspect`, `init` and `check`."""

import json
import tomllib

import pytest
from lxml import etree
from typer.testing import CliRunner

import fmu_env
from fmu_env import TaskError
from fmu_env.cli.main import app
from fmu_env.envs.problem import Problem
from fmu_env.fmi.load import archive
from fmu_env.workflow.check import check
from fmu_env.workflow.init_task import init_task

from support.plant_runs import opened, with_parameters
from support.plants import plant
from support.tasks import LAG_BODY, write_task
from support.third_party import NAMES, third_party_fmus

ODD_NAMES = [
    'a"b\\c',
    "it's # [x]",
    "x\n[limits]\ny",
    "lambda",
    "dt",
    "cycle.speed",
    "größe",
    "__class__",
    "m:f",
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def description_only(folder, **changes):
    """The lag without binaries or sources, and with other attributes for some of its variables."""
    archive.unpack(plant("lag"), folder, only=["modelDescription.xml"])
    tree = etree.parse(folder / "modelDescription.xml")
    for name, attributes in changes.items():
        tree.find(f".//ScalarVariable[@name='{name}']").attrib.update(attributes)
    tree.write(folder / "modelDescription.xml")
    return folder


def verdicts(task):
    return {finding.topic: (finding.verdict, finding.text) for finding in check(task)}


def test_inspect_shows_variables_platforms_and_capabilities():
    lines = [" ".join(line.split()) for line in command("inspect", plant("typed")).output.splitlines()]
    assert "Co-Simulation: canHandleVariableCommunicationStepSize" in lines
    assert any(line.startswith("Platforms: ") and line.endswith("64, C sources") for line in lines)
    assert {"Inputs: 5", "u Real 0 -1 1", "tau Real s 1"} <= set(lines)
    assert "mode Enumeration 2 1 5 eco = 1, normal = 2, sport = 5" in lines

    facts = json.loads(command("inspect", plant("fixed_step"), "--json").output)
    assert facts["fixed_step"] == 0.01
    assert [each["name"] for each in facts["variables"] if each["settable"]] == ["tau", "gain", "x0"]


def test_inspect_and_init_need_no_code_and_print_no_control_characters(tmp_path):
    folder = description_only(tmp_path / "bare", y={"description": "[bold]one\ntwo\x9b2J"})
    output = command("inspect", folder).output
    assert "Platforms: none" in output and "[bold]one two 2J" in output
    assert command("init", folder).exit_code == 0 and (tmp_path / "bare.toml").exists()


def test_init_writes_a_task_that_trains(tmp_path):
    assert command("init", plant("typed"), "--out", "tasks/first.toml").exit_code == 0
    task = tomllib.loads((tmp_path / "tasks/first.toml").read_text())
    assert task["actions"] == {
        "u": {"min": -1, "max": 1},
        "gear": {"values": [1, 2, 3, 4]},
        "enabled": {"values": [False, True]},
        "mode": {"values": ["eco", "normal", "sport"]},
        "load torque (N m)": {"min": -1, "max": 1},
    }
    assert fmu_env.train("tasks/first.toml", steps=300, progress=False).record.finished


def test_init_never_overwrites(tmp_path):
    (tmp_path / "lag.toml").write_text("mine")
    with pytest.raises(TaskError, match="exists already"):
        init_task(plant("lag"))
    assert (tmp_path / "lag.toml").read_text() == "mine"


def test_the_parameters_that_init_offers_can_be_switched_on():
    path = init_task(plant("typed"))
    head, tail = path.read_text().split("[parameters]\n")
    offered, rest = tail.split("\n\n", 1)
    path.write_text(f"{head}[parameters]\n{offered.replace(chr(10) + '# ', chr(10))[2:]}\n{rest}")
    assert {"tau", "gear_offset", "inverted", "idle_mode"} <= set(Problem.load(path).task().parameters)


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("variable", ["u", "y"])
def test_init_keeps_odd_names_as_text(variable, name, tmp_path):
    folder = description_only(tmp_path / "odd", **{variable: {"name": name, "description": name}})
    task = Problem.load(init_task(folder)).task()
    names = {"u": "u", "y": "y"} | {variable: name}
    assert [each.name for each in task.driven] == [names["u"]]
    assert [each.name for each in task.read_by(task.trees)] == [names["y"]]
    assert not task.file.limits


@pytest.mark.parametrize("name", NAMES)
def test_init_writes_a_valid_task_for_each_third_party_fmu(name):
    task = Problem.load(init_task(third_party_fmus()[name])).task()
    assert task.observations and task.terms and 10 <= task.trip.longest_ticks(1) <= 200


def test_init_keeps_to_a_fixed_step():
    with opened(init_task(plant("fixed_step"))) as env:
        env.reset()
        assert env.step([1])[0] == pytest.approx(1 - 0.99**10)


def test_check_passes_a_sound_task_and_says_how_the_plant_is_handled(tmp_path):
    result = command("check", write_task(tmp_path, plant("stale_reset", "cs"), with_parameters(tau=2)))
    assert result.exit_code == 0
    lines = [line.split(maxsplit=1) for line in result.output.splitlines()]
    topics = [
        "loading",
        "step size",
        "replay",
        "independence",
        "action u",
        "parameter tau",
        "episodes",
        "speed",
    ]
    assert [text.partition(":")[0] for _, text in lines] == topics
    assert "fault" not in dict(lines) and "starts from a new instance" in result.output


def test_check_finds_an_action_and_a_parameter_without_effect(tmp_path):
    body = with_parameters(LAG_BODY + "[actions.gear]\nvalues = [1, 2]\n", gear_offset=1, tau=2)
    found = verdicts(write_task(tmp_path, plant("typed", "cs"), body))
    assert {topic for topic, (verdict, _) in found.items() if verdict == "fault"} == {
        "action gear",
        "parameter gear_offset",
    }


def test_check_warns_of_a_coarse_substep_and_of_observed_locals(tmp_path):
    body = LAG_BODY.replace('y = "y"', 'y = "x"')
    found = verdicts(write_task(tmp_path, plant("euler"), body, substep=0.1))
    assert found["step size"][0] == "warning" and "remove plant.substep" in found["step size"][1]
    assert found["observations"][0] == "warning" and "not outputs: x." in found["observations"][1]


@pytest.mark.parametrize(
    ("name", "parameters", "advice"),
    [
        ("deaf_parameter", {"gain": 1}, "does not keep the parameter 'gain'"),
        ("fragile", {"lowest_u": -0.6}, "Narrow the actions"),
    ],
)
def test_check_fails_on_a_fault(name, parameters, advice, tmp_path):
    result = command("check", write_task(tmp_path, plant(name, "cs"), with_parameters(**parameters)))
    assert result.exit_code == 1 and advice in result.output


def test_check_says_why_a_plant_does_not_load(tmp_path):
    verdict, text = verdicts(write_task(tmp_path, description_only(tmp_path / "bare")))["loading"]
    assert verdict == "fault" and "It has no binaries" in text
