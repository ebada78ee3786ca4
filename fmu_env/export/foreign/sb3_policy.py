"""A Stable-Baselines3 model, live or saved, as a policy to export. It acts deterministically."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import Tensor

from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError
from fmu_env.export.foreign.conversion import Foreign
from fmu_env.export.graphs.builder import OPSET, Untraceable
from fmu_env.export.graphs.operators import Embedded
from fmu_env.export.graphs.tracing import trace
from fmu_env.task.task import Task

HOW_TO_GIVE = (
    "Give the file that VecNormalize.save() wrote, with --vec-normalize FILE (vec_normalize= in Python). "
    "If no observations were normalised, say --vec-normalize none (vec_normalize=False)."
)

logger = logging.getLogger("fmu_env")


class Sb3Policy(Foreign):
    agent = "sb3"

    def __init__(self, model: BaseAlgorithm | Path, problem: Problem) -> None:
        self.name = model.name if isinstance(model, Path) else type(model).__name__
        self._data, weights = (
            _read(model) if isinstance(model, Path) else (vars(model), model.policy.state_dict())
        )
        self.task = self._fitting_task(problem)
        self._policy = self._copy(weights)
        self._original = self._policy if isinstance(model, Path) else model

    def predict(self, observation: np.ndarray) -> Any:
        return self._original.predict(observation, deterministic=True)[0]

    def network(self) -> torch.nn.Module:
        """A layer that `trace` does not know, as in a user's feature extractor, takes torch's exporter."""
        network = _Deterministic(self._policy, self.task.actions.choices).eval()
        example = torch.zeros(1, len(self.task.observations))
        try:
            trace(network, {"observations": example}, ["action"])
        except Untraceable:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # They are torch's own.
                program = torch.onnx.export(
                    network, (example,), output_names=["action"], opset_version=OPSET, verbose=False
                )
            assert program is not None
            model = program.model_proto
            return Embedded(
                model, {model.graph.input[0].name: example.shape}, ["action"], self.task.actions.size
            )
        return network

    def check_normalisation(self, normaliser: Any) -> None:
        used = self._was_normalised()
        if normaliser is None and used:
            raise FmuEnvError(
                f"{self.name} was trained with VecNormalize, and needs its statistics. {HOW_TO_GIVE}"
            )
        if normaliser is None and used is None:
            logger.warning(
                "%s does not show whether it was trained with VecNormalize, and is exported without. %s",
                self.name,
                HOW_TO_GIVE,
            )
        if normaliser is not None and normaliser.norm_obs and used is False:
            raise FmuEnvError(f"{self.name} was trained without VecNormalize, so it must not be given one.")

    def _was_normalised(self) -> bool | None:
        """What the last observations of its training show, or None if they leave it open.

        A saved model has no public record of it. These two entries are why pyproject.toml bounds the version.
        """
        seen, original = self._data.get("_last_obs"), self._data.get("_last_original_obs")
        if isinstance(self._policy, ActorCriticPolicy):
            return True if original is not None else None if seen is None else False
        # Off-policy algorithms keep an original observation either way: without VecNormalize, the one before.
        if seen is None or original is None:
            return None
        if isinstance(self._original, BaseAlgorithm) and self._original.get_env():
            return self._original.get_vec_normalize_env() is not None
        space = self._data["observation_space"]
        return True if ((seen < space.low) | (seen > space.high)).any() else None

    def _fitting_task(self, problem: Problem) -> Task:
        tasks = [problem.task(flat=flat) for flat in (False, True)]
        observed, acted = self._data["observation_space"], self._data["action_space"]
        fitting = [task for task in tasks if task.actions.space() == acted]
        if observed != (space := tasks[0].observation_space):
            mismatch = f"it observes {observed}, and the task gives {space}"
        elif not fitting:
            mismatch = (
                f"it acts in {acted}, and the task takes {tasks[tasks[0].actions.is_mixed].actions.space()}"
            )
        else:
            return fitting[0]
        raise FmuEnvError(
            f"{self.name} does not fit {problem.file.path}: {mismatch}. "
            "Was it trained on another task, or behind a wrapper? Only VecNormalize can be exported."
        )

    def _copy(self, weights: dict[str, Tensor]) -> BasePolicy:
        """The policy alone, on the CPU. A saved model does not name its algorithm, and none is needed."""
        kind, options = self._data["policy_class"], dict(self._data["policy_kwargs"])
        if not issubclass(kind, ActorCriticPolicy | SACPolicy | TD3Policy | DQNPolicy) or any(
            name.startswith("lstm_") for name in weights
        ):
            raise FmuEnvError(
                f"{self.name} has a {kind.__name__}. Only the policies of PPO, A2C, SAC, TD3, DDPG and DQN "
                "can be exported directly. Others can as ONNX, if they have no memory."
            )
        if issubclass(kind, ActorCriticPolicy):
            options["use_sde"] = self._data["use_sde"]
        with torch.random.fork_rng(devices=[]):
            policy = kind(
                self._data["observation_space"], self._data["action_space"], lambda _: 0.0, **options
            )
        policy.load_state_dict(weights)
        return policy


class _Deterministic(torch.nn.Module):
    """As `predict`, without its distributions."""

    def __init__(self, policy: BasePolicy, choices: tuple[int, ...]) -> None:
        super().__init__()
        self.policy, self._choices = policy, choices

    def forward(self, observations: Tensor) -> Tensor:
        policy = self.policy
        if isinstance(policy, TD3Policy):
            return policy.actor(observations)
        if isinstance(policy, SACPolicy):
            actor = policy.actor
            return actor.mu(actor.latent_pi(actor.features_extractor(observations))).tanh()
        if isinstance(policy, ActorCriticPolicy):
            latent = policy.mlp_extractor.forward_actor(policy.pi_features_extractor(observations))
            outputs = policy.action_net(latent)
        else:
            outputs = policy.q_net(observations)  # type: ignore[operator]
        if self._choices:
            best = [scores.argmax(1, keepdim=True) for scores in outputs.split(self._choices, 1)]
            return torch.cat(best, 1).float()
        return outputs.tanh() if policy.squash_output else outputs.clamp(-1, 1)


def _read(path: Path) -> tuple[dict[str, Any], Any]:
    # Schedules are pickled functions, which another Python may fail to load. Acting needs none.
    unused = dict.fromkeys(
        ["learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule"]
    )
    try:
        data, weights, _ = load_from_zip_file(path, custom_objects=unused, device="cpu")
    except Exception as error:  # Unpickling can raise anything.
        raise FmuEnvError(f"Cannot read {path} as a Stable-Baselines3 model: {error}") from None
    if not data or "policy" not in weights or not {"policy_class", "policy_kwargs"} <= data.keys():
        raise FmuEnvError(
            f"{path} is not a Stable-Baselines3 model, or its policy's class cannot be imported."
        )
    return data, weights["policy"]
