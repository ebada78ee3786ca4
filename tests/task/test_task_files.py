"""A mistake in a task file gets one message that names the file, the key and the cause."""

import pytest

from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError

from support.plants import plant
from support.tasks import LAG_BODY, write_task


def load(folder, body, **keys):
    return Problem.load(write_task(folder, keys.pop("fmu", plant("lag")), body, **keys)).task(training=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[rewards]\na = 'y'", "the key 'rewards' is unknown. Did you mean 'reward'"),
        ("[actions]\nu = { min = -1, mx = 1 }", "actions.u: the key 'mx' is unknown. Did you mean 'max'"),
        ("[actions]\nu = { min = 1, max = -1 }", "actions.u: min .1. must be less than max"),
        ("[actions]\nu = { min = -5, max = 1 }", "actions.u: -5 is outside the range of 'u', -1 to 1"),
        ("[actions]\nu = { min = 0, values = [1] }", "actions.u: give either"),
        ("[actions]\nu = { values = [1, 1] }", "actions.u: a value is listed twice"),
        ("[actions]\ny = { min = 0, max = 1 }", "actions.y: 'y' is not a numeric input. The plant's are: u"),
        ("[actions]\nu = {}\n[inputs]\nu = 1", "inputs.u: this input is an action too"),
        (
            "[observations]\na = 'gian'",
            "observations.a: the plant has no variable 'gian'. Did you mean 'gain'",
        ),
        ("[observations]\na = { expr = 'y', min = 0 }", "observations.a: give both min and max"),
        ("[observations]\na = 'last_step'", "observations.a: last_step is only known in the reward"),
        ("[observations]\na = 'cycle.speed'", "observations.a: 'cycle.speed' needs a cycle"),
        ("[reward]\na = 'uniform(0, 1)'", "reward.a: uniform.. is only available for parameters"),
        ("[limits]\ny = { penalty = 1 }", "limits.y: give min, max or both"),
        ("[parameters]\ntua = 1", "parameters.tua: the plant has no variable 'tua'. Did you mean 'tau'"),
        ("[parameters]\ny = 1", "parameters.y: 'y' cannot be set as a parameter"),
        ("[parameters]\ntau = 'y'", "parameters.tau: 'y' has no value yet"),
        ("[parameters]\ntau = { unifrom = [1, 2] }", "parameters.tau: .* Did you mean 'uniform'"),
        ("[parameters]\ntau = { uniform = [2, 1] }", "parameters.tau: uniform takes .lowest, highest."),
        ("[definitions]\ny = '1'", "definitions.y: a definition needs a plain name"),
        ("[scenario]\ncycle = 'hwfett'", "scenario.cycle: .*Did you mean 'hwfet'"),
        ("[scenario]\ncycle = 'hwfet'\nrepeat = 0", "scenario.repeat: "),
        ("[training]\nepisode = 0.25", "training.episode: 0.25 s is not a whole number of steps of 0.1 s"),
        ("[reward\n", "is not valid TOML"),
    ],
)
def test_mistakes_in_the_body(tmp_path, body, message):
    with pytest.raises(TaskError, match=rf"task\.toml.* {message}"):
        load(tmp_path, body)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"step": None}, "plant.step: this is required"),
        ({"step": 0}, "plant.step: Input should be greater than 0"),
        ({"duration": None}, "plant.duration: give the episode's length"),
        ({"duration": 2.05}, "plant.duration: 2.05 s is not a whole number of steps of 0.1 s"),
        ({"fmu": "SeriesTruk"}, "plant.fmu: there is no FMU .* Did you mean 'SeriesTruck'"),
    ],
)
def test_mistakes_under_plant(tmp_path, keys, message):
    with pytest.raises(TaskError, match=rf"task\.toml: {message}"):
        load(tmp_path, LAG_BODY, **keys)


def test_a_duration_beyond_the_cycle_is_refused(tmp_path):
    with pytest.raises(TaskError, match="'hwfet' lasts 765 s, but an episode needs 800 s"):
        load(tmp_path, "[scenario]\ncycle = 'hwfet'", duration=800)


def test_an_unknown_task_suggests_the_nearest():
    with pytest.raises(TaskError, match="Did you mean 'series-truck'"):
        Problem.load("series_truck")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = write_task(tmp_path, plant("lag"))
    clean = Problem.load(path).file
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Problem.load(path).file == clean


def test_dotted_names_need_no_quotes(tmp_path):
    body = (
        "[limits]\nbattery.soc = { min = 0.1 }\n[parameters]\nbody.mass = 1\nbody.drag = { uniform = [1, 2] }"
    )
    file = Problem.load(write_task(tmp_path, "SeriesTruck", body)).file
    assert (list(file.limits), list(file.parameters)) == (["battery.soc"], ["body.mass", "body.drag"])


def test_a_task_extends_a_built_in_one(tmp_path):
    changes = "[parameters]\nmass = 1800\n[observations]\nsoc = 'soc'\n[agents.ppo]\nepochs = 9"
    (tmp_path / "mine.toml").write_text(f"extends = 'parallel-hev-preview'\nreward = 'fuel'\n{changes}")
    base, mine = (Problem.load(task).file for task in ("parallel-hev-preview", tmp_path / "mine.toml"))
    assert list(mine.parameters) == [*base.parameters, "mass"] and list(mine.reward) == ["fuel", "lag"]
    assert list(mine.observations) == list(base.observations) and mine.observations["soc"].min is None
    assert (
        mine.agents["ppo"] | {"discount": 0.92} == base.agents["ppo"] | {"epochs": 9}
        and mine.actions == base.actions
    )

    (tmp_path / "mine.toml").write_text("extends = 'paralel-hev'")
    with pytest.raises(TaskError, match=r"mine\.toml: extends: .* Did you mean 'parallel-hev'"):
        Problem.load(tmp_path / "mine.toml")
