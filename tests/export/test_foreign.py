"""Other people's policies. Each FMU's closed loop is compared with the policy's own in Gymnasium."""

import shutil
import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

import fmu_env
from fmu_env import FmuEnvError
from fmu_env.envs.problem import Problem
from fmu_env.export.foreign.sb3_policy import Sb3Policy
from fmu_env.workflow.cosim import co_simulate

from support.plants import plant
from support.tasks import write_task

U = "u = { min = -0.5, max = 1 }"
GEAR = 'gear = { values = [1, 2, 3, 4], allowed = "abs(value - prev(gear)) <= 1" }'
ACTIONS = {"box": [U], "discrete": [GEAR], "multi": [GEAR, "enabled = {}"], "mixed": [GEAR, U]}
ACTIONS |= {
    "scores": [GEAR, U, '[conversion]\nkind = "argmax"'],
    "joint": [GEAR, U, '[conversion]\nkind = ["grid", "joint"]\npoints = 3'],
}
REST = """
[parameters]
x0 = 0.8
[observations]
y = { expr = "y", min = -1, max = 1 }
wave = "3 * sin(5 * time)"
change = "40 * delta(y) + 2 * cos(9 * time)"
[reward]
error = "-y**2"
"""


def task_for(kind, folder, **timing):
    body = "[actions]\n" + "\n".join(ACTIONS[kind]) + REST
    return write_task(folder, plant("typed"), body, name=kind, duration=4, **timing)


def export(policy, task, runtime="native", **options):
    paths = fmu_env.export_controller(
        policy, runtime, task=task, out=task.parent, platforms=["host"], **options
    )
    return paths["native"]


def assert_same_loop(fmu, task, act, flat=False):
    names, commands, over = list(Problem.load(task).file.actions), [], False
    with closing(fmu_env.make(task, flat=flat, record=names)) as env:
        observation, _ = env.reset(seed=0)
        while not over:
            observation, _, _, over, info = env.step(act(observation))
            commands.append([info["signals"][name] for name in names])
    assert np.ptp(commands, axis=0).min() > 0.01, "A constant policy would show nothing."
    np.testing.assert_allclose(
        co_simulate(Problem.load(task), fmu)[1].commands, commands, rtol=0, atol=1.5e-5
    )


def trained(algorithm, task, wrap=lambda env: env, **options):
    """After a few steps, and with weights large enough for its actions to vary."""
    brief = {"PPO": {"n_steps": 16, "batch_size": 32}, "A2C": {"n_steps": 16}}
    options |= brief.get(algorithm, {"buffer_size": 100})
    with closing(wrap(fmu_env.make_sb3(task, 2, workers=0))) as env:
        model = getattr(sb3, algorithm)("MlpPolicy", env, seed=1, **options).learn(32)
    for layer in model.policy.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
    return model


def acting(model, normaliser=None):
    scale = normaliser.normalize_obs if normaliser else np.asarray
    return lambda observation: model.predict(scale(observation), deterministic=True)[0]


def command(*words):
    line = [sys.executable, "-m", "fmu_env", "export", *map(str, words), "--platform", "host"]
    return subprocess.run(line, capture_output=True, text=True)


class TestStableBaselines3:
    @pytest.mark.parametrize(
        ("algorithm", "kind", "options"),
        [
            ("PPO", "multi", {"policy_kwargs": {"share_features_extractor": False}}),
            ("PPO", "box", {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
            ("A2C", "scores", {}),
            ("SAC", "mixed", {}),
            ("TD3", "box", {}),
            ("DDPG", "box", {"policy_kwargs": {"net_arch": [16], "activation_fn": nn.ELU}}),
            ("DQN", "joint", {}),
        ],
    )
    def test_a_saved_model_with_its_normalisation(self, tmp_path, algorithm, kind, options):
        task = task_for(kind, tmp_path)
        model = trained(algorithm, task, lambda env: VecNormalize(env, clip_obs=1.2), **options)
        model.save(tmp_path / "model.zip")
        model.env.save(tmp_path / "statistics.pkl")
        fmu = export(tmp_path / "model.zip", task, vec_normalize=tmp_path / "statistics.pkl")
        assert_same_loop(fmu, task, acting(model, model.env), flat=kind == "mixed")

    def test_a_feature_extractor_of_the_user(self, tmp_path):
        class Energy(BaseFeaturesExtractor):
            def forward(self, observations):
                features = observations.clone()
                features[:, 0] = observations.norm(dim=1)
                return features

        task = task_for("box", tmp_path)
        extractor = {"features_extractor_class": Energy, "features_extractor_kwargs": {"features_dim": 3}}
        model = trained("PPO", task, policy_kwargs=extractor)
        assert_same_loop(export(model, task), task, acting(model))

    def test_a_live_model_brings_its_own_and_may_have_a_delay(self, tmp_path):
        task = task_for("mixed", tmp_path, delay=1)
        model = trained("PPO", task, VecNormalize)
        random_state = torch.get_rng_state()
        fmu = export(model, task, None)
        assert torch.equal(torch.get_rng_state(), random_state)
        for path in (fmu, tmp_path / "mixed_ppo_pythonfmu.fmu"):
            assert_same_loop(path, task, acting(model, model.env), flat=True)

    def test_the_command_line_does_not_let_the_normalisation_be_forgotten(self, tmp_path):
        task, saved = task_for("box", tmp_path), tmp_path / "my model.zip"
        model = trained("PPO", task, VecNormalize)
        model.save(saved)
        model.env.save(tmp_path / "statistics.pkl")
        forgotten = command(saved, "--task", task)
        assert forgotten.returncode == 1 and "trained with VecNormalize" in forgotten.stderr
        assert "Traceback" not in forgotten.stderr and not list(tmp_path.glob("*.fmu"))

        given = command(saved, "--task", task, "--vec-normalize", tmp_path / "statistics.pkl")
        assert given.returncode == 0 and str(tmp_path / "my_model_native.fmu") in given.stdout
        assert_same_loop(tmp_path / "my_model_pythonfmu.fmu", task, acting(model, model.env))

    def test_what_a_model_shows_of_its_normalisation(self, tmp_path, caplog):
        task = task_for("box", tmp_path)

        def check(model, normaliser=None, saved=True):
            caplog.clear()
            model.save(tmp_path / "model.zip")
            Sb3Policy(tmp_path / "model.zip" if saved else model, Problem.load(task)).check_normalisation(
                normaliser
            )
            return caplog.text

        normalised, plain = trained("SAC", task, VecNormalize), trained("SAC", task)
        with pytest.raises(FmuEnvError, match="trained with VecNormalize"):
            check(normalised)
        assert "does not show whether" in check(plain)
        assert check(plain, saved=False) == check(trained("PPO", task)) == ""
        with pytest.raises(FmuEnvError, match="trained without VecNormalize"):
            check(trained("PPO", task), normalised.env)

    def test_a_user_can_say_that_only_rewards_were_normalised(self, tmp_path):
        task = task_for("box", tmp_path)
        model = trained("A2C", task, lambda env: VecNormalize(env, norm_obs=False))
        model.save(tmp_path / "model.zip")
        assert_same_loop(export(tmp_path / "model.zip", task, vec_normalize=False), task, acting(model))

    def test_what_does_not_fit_is_refused(self, tmp_path):
        task = task_for("box", tmp_path)
        model = trained("PPO", task)
        (tmp_path / "text.zip").write_text("text")
        with closing(VecNormalize(fmu_env.make_sb3(task, workers=0))) as unused:
            cases = [
                (trained("PPO", task, lambda env: VecFrameStack(env, 2)), None, r"it observes .*\(6,\)"),
                (sb3.PPO("MlpPolicy", gymnasium.make("Pendulum-v1")), None, "it observes"),
                (trained("DQN", task_for("discrete", tmp_path)), None, r"it acts in Discrete\(4\)"),
                (model, unused, "has seen no observations"),
                (model, tmp_path / "text.zip", "as a saved VecNormalize"),
                (tmp_path / "text.zip", None, "as a Stable-Baselines3 model"),
                (tmp_path / "missing.zip", None, "There is no file"),
                (nn.Linear(3, 1), None, "A Linear is not a run"),
            ]
            for policy, normaliser, message in cases:
                with pytest.raises(FmuEnvError, match=message):
                    export(policy, task, vec_normalize=normaliser)
        with pytest.raises(FmuEnvError, match="--task"):
            fmu_env.export_controller(model)

    def test_the_check_catches_a_network_that_predict_does_not_run(self, tmp_path):
        task = task_for("box", tmp_path)
        model = trained("PPO", task)
        predict = model.predict
        model.predict = lambda observation, deterministic: predict(0.999 * observation, deterministic=True)
        with pytest.raises(FmuEnvError, match="does not reproduce the policy"):
            export(model, task)
        assert not list(tmp_path.glob("*.fmu"))


class Network(nn.Module):
    def __init__(self, head):
        super().__init__()
        torch.manual_seed(3)
        self.body, self.head = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 6)), head

    def forward(self, observation):
        return self.head(3 * self.body(observation.float()))


def saved_onnx(folder, head, example=None, **options):
    example = example or (torch.zeros(1, 3),)
    torch.onnx.export(Network(head).eval(), example, folder / "policy.onnx", external_data=False, **options)
    return folder / "policy.onnx"


def running(path, shape=(1, 3)):
    session = onnxruntime.InferenceSession(path)
    return lambda observation: session.run(None, {session.get_inputs()[0].name: observation.reshape(shape)})


class TestOnnx:
    @pytest.mark.parametrize(
        ("kind", "head", "options"),
        [
            ("box", lambda y: y[:, :1], {"opset_version": 11}),
            ("box", lambda y: (y[:, :1].tanh(), y.exp()), {"opset_version": 23}),
            (
                "discrete",
                lambda y: y[:, :4].argmax(1),
                {
                    "input_names": ["state"],
                    "dynamic_shapes": ({0: "batch"},),
                    "example": (torch.zeros(2, 3),),
                },
            ),
            (
                "multi",
                lambda y: torch.stack([y[:4].argmax(), y[4:].argmax()]),
                {"example": (torch.zeros(3),)},
            ),
            ("mixed", lambda y: y[:, :2].double(), {"output_names": ["commands"]}),
            ("scores", lambda y: y[:, :5], {}),
        ],
    )
    def test_a_graph_that_fits(self, tmp_path, kind, head, options):
        task, path = task_for(kind, tmp_path), saved_onnx(tmp_path, head, **options)
        run = running(path, (3,) if kind == "multi" else (1, 3))
        assert_same_loop(
            export(path, task), task, lambda observation: run(observation)[0], flat=kind == "mixed"
        )

    def test_a_mixed_action_in_two_outputs_from_the_command_line(self, tmp_path):
        names = ["discrete", "continuous"]
        path = saved_onnx(tmp_path, lambda y: (y[:, :4].argmax(1), y[:, 4:5]), output_names=names)
        task, run = task_for("mixed", tmp_path), running(path)
        result = command(path, "--task", task)
        assert result.returncode == 0 and "Warning" not in result.stderr, result.stderr
        for runtime in ("native", "pythonfmu"):
            fmu = tmp_path / f"policy_{runtime}.fmu"
            assert_same_loop(fmu, task, lambda observation: dict(zip(names, run(observation), strict=True)))

    @pytest.mark.parametrize(
        ("kind", "head", "example", "message"),
        [
            ("box", lambda y: y[:, :2], None, "is 2 floats. The task takes 1 float"),
            ("discrete", lambda y: y[:, :4], None, "takes 1 integer, .* end it with ArgMax"),
            ("discrete", lambda y: y[:, :4].argmax(1) + 4, None, "'gear' is not an index from 0 to 3"),
            ("box", lambda y: (y[:, :1] - 99).sqrt(), None, r"t = 0 s it gives \[nan\].*'u' is not finite"),
            (
                "mixed",
                lambda y: y.argmax(1),
                None,
                "named 'continuous' and 'discrete', or a flat action of 2",
            ),
            ("box", lambda y: torch.randn_like(y[:, :1]), None, "draws random numbers"),
            ("box", lambda y: y[:, :1], (torch.zeros(1, 3).double(),), "the observation is float32"),
            ("box", lambda y: y[:, :1], (torch.zeros(8, 3),), r"shape \[8, 3\].*: y, wave, change"),
        ],
    )
    def test_a_graph_that_does_not_says_why(self, tmp_path, kind, head, example, message):
        with pytest.raises(FmuEnvError, match=f"(policy.onnx|The policy) does not fit .*{message}"):
            export(saved_onnx(tmp_path, head, example), task_for(kind, tmp_path))

    @pytest.mark.parametrize(
        ("kind", "head", "message"),
        [
            ("box", lambda y: 100 * y[:, :1], "not a command in the plant's units"),
            ("discrete", lambda y: y[:, :4].argmax(1).float(), "they need an integer output"),
        ],
    )
    def test_an_action_that_the_env_would_clip_gets_a_warning(self, tmp_path, caplog, kind, head, message):
        path, task = saved_onnx(tmp_path, head), task_for(kind, tmp_path)
        fmu_env.export_controller(path, "pythonfmu", task=task)
        assert message in caplog.text

    @pytest.mark.parametrize("outputs", [["c_next", "action", "h_next"], ["a", "b", "c2"]])
    def test_a_recurrent_policy_gets_its_state_back(self, tmp_path, outputs):
        class Recurrent(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.cell = torch.nn.LSTMCell(3, 4)

            def forward(self, obs, h, c):
                h, c = self.cell(obs, (h, c))
                return (c, 3 * h[:, :1], h) if "action" in outputs else (3 * h[:, :1], h, c)

        torch.manual_seed(0)
        network, path, state = (
            Recurrent().eval(),
            tmp_path / "policy.onnx",
            [torch.zeros(1, 4), torch.zeros(1, 4)],
        )
        torch.onnx.export(
            network, (torch.zeros(1, 3), *state), path, output_names=outputs, external_data=False
        )

        @torch.no_grad()
        def act(observation):
            state[:] = network.cell(torch.from_numpy(observation)[None], state)
            return 3 * state[0][0, :1].numpy()

        task = task_for("box", tmp_path)
        assert_same_loop(export(path, task), task, act)

    def test_a_file_that_is_not_onnx(self, tmp_path):
        (tmp_path / "policy.onnx").write_text("text")
        with pytest.raises(FmuEnvError, match=r"Cannot load .* as ONNX"):
            export(tmp_path / "policy.onnx", task_for("box", tmp_path))

    def test_a_policy_that_previews_the_cycle(self, tmp_path):
        body = f"""
            [scenario]
            cycle = "us06"
            [inputs]
            "load torque (N m)" = "cycle.speed"
            [actions]
            {U}
            [observations]
            ahead = "preview(cycle.speed, 2.5) / 10 + cycle.acceleration"
            left = "1 - cycle.distance / trip.distance + tau * time / trip.duration"
            odd = "var('bus.signal[1]') - var('load torque (N m)') + prev(u)"
            [reward]
            error = "-y**2"
        """
        task = write_task(tmp_path, plant("typed"), body, step=0.5, duration=30)
        path = saved_onnx(tmp_path, lambda y: y[:, :1].tanh())
        run = running(path)
        assert_same_loop(export(path, task), task, lambda observation: run(observation)[0])


class TestOurOwnRuns:
    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("own")
        return fmu_env.train(task_for("mixed", folder), steps=1, out=folder / "run").folder

    def test_the_check_catches_a_graph_that_differs_from_the_torch_policy(self, run, tmp_path):
        folder = shutil.copytree(run, tmp_path / "run")
        fmu_env.export_controller(folder, "pythonfmu")["pythonfmu"].unlink()
        model = onnx.load(folder / "policy.onnx")
        for weights in model.graph.initializer:
            if weights.name.endswith("weight"):
                scaled = onnx.numpy_helper.to_array(weights) * np.float32(1.1)
                weights.CopyFrom(onnx.numpy_helper.from_array(scaled, weights.name))
        onnx.save(model, folder / "policy.onnx")
        with pytest.raises(FmuEnvError, match="does not reproduce the policy"):
            fmu_env.export_controller(folder, "pythonfmu")
        assert not list(folder.glob("*.fmu"))

    def test_a_run_takes_no_task(self, run):
        with pytest.raises(FmuEnvError, match="has its own task"):
            export(run, run / "task.toml")
        with pytest.raises(FmuEnvError, match="Export the run's folder"):
            export(run / "policy.onnx", run / "task.toml")

    def test_only_the_first_windows_build_is_announced(self, run, tmp_path, monkeypatch, capsys):
        monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path))
        for platform, announced in [("host", False), ("win64", True), ("win64", False)]:
            fmu_env.export_controller(run, "native", out=tmp_path, platforms=[platform], progress=True)
            assert ("first build for win64" in capsys.readouterr().err) == announced
