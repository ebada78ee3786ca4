"""An agent of your own: the cross-entropy method over a linear policy, for continuous actions.

Run this file, or name the class from its folder: fmu-env train TASK --agent cross_entropy:CrossEntropy
"""

import numpy as np
import torch

import fmu_env


class CrossEntropySettings(fmu_env.Settings):
    """Its fields can be set with --set, and in the task's [agents] table."""

    steps: int = 40_000
    elite_share: float = 0.25


class LinearActor(fmu_env.Actor):
    """All that is exported."""

    def __init__(self, observations: int, actions: int) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(observations, actions)

    def forward(self, observations, masks, memory):
        return torch.tanh(self.layer(observations)), memory


class CrossEntropy(fmu_env.Agent):
    settings_type = CrossEntropySettings

    def __init__(self, task, settings) -> None:
        super().__init__(task, settings)
        if task.actions.discrete:
            raise fmu_env.TaskError('This agent takes continuous actions. Set conversion = "round".')
        self.actor = LinearActor(len(task.observations), task.actions.size)
        self.search = torch.nn.Module()
        self.search.register_buffer("spread", torch.ones(task.actions.size, len(task.observations) + 1))

    def parts(self):
        """The checkpoint holds these beside the actor, so that --resume goes on with them."""
        return {"search": self.search}

    def connect(self, make_envs, seed: int) -> None:
        self.envs = make_envs(self.settings.num_envs, training=True)
        self.random = np.random.default_rng(seed)

    @torch.no_grad()
    def improve(self, progress: float) -> dict[str, float]:
        layer, count = self.actor.layer, self.envs.num_envs
        mean = torch.cat([layer.weight, layer.bias[:, None]], dim=1)
        candidates = mean + self.search.spread * torch.randn(count, *mean.shape)
        returns, scores = self.play(candidates)
        elite = candidates[np.argsort(-scores)[: max(2, round(self.settings.elite_share * count))]]
        self.search.spread = (elite - mean).square().mean(0).sqrt()
        layer.weight.copy_(elite.mean(0)[:, :-1])
        layer.bias.copy_(elite.mean(0)[:, -1])
        return {"return": returns.mean(), "spread": self.search.spread.mean().item()}

    def play(self, candidates):
        """Each candidate drives the same episode. A score is the return less any surcharge for a breach."""
        count = len(candidates)
        observations, _ = self.envs.reset(seed=[int(self.random.integers(2**31))] * count)
        scores, surcharges, running = np.zeros(count), np.zeros(count), np.ones(count, bool)
        while running.any():
            seen = torch.cat([torch.from_numpy(observations), torch.ones(count, 1)], dim=1)
            actions = torch.tanh(candidates @ seen[..., None])[..., 0]
            observations, rewards, terminated, truncated, info = self.envs.step(actions.numpy())
            scores += running * rewards
            surcharges += running * info.get("limit_surcharge", 0)
            running &= ~(terminated | truncated)
            self.steps += count
        return scores - surcharges, scores


if __name__ == "__main__":
    run = fmu_env.train("adp-speed", CrossEntropy)
    print(fmu_env.evaluate(run))
