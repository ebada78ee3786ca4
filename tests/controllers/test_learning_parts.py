"""The arithmetic that the learners share, against torch's, SciPy's and sums by hand."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch.distributions import Categorical, Normal, kl_divergence

from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.combinations import Combinations
from fmu_env.controllers.rl.common.critics import Critics
from fmu_env.controllers.rl.common.distribution import Distribution
from fmu_env.controllers.rl.common.networks import Normaliser, perceptron
from fmu_env.controllers.rl.common.off_policy import RewardScale
from fmu_env.controllers.rl.common.on_policy import advantages
from fmu_env.controllers.rl.cpo import conjugate_gradients, constrained_step


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_advantages_stop_at_episode_ends_and_skip_failed_steps():
    errors = torch.tensor([1.0, 2, 4, 8, 1000, 16])[:, None]
    over = torch.tensor([False, True, False, False, True, False])[:, None]
    valid = errors != 1000
    assert advantages(errors, over, valid, 1.0, 0.5)[:, 0].tolist() == [2, 2, 8, 8, 0, 16]


def test_the_normaliser_has_the_moments_of_all_that_it_saw():
    values = torch.from_numpy(np.random.default_rng(0).normal([1e5, 0, 3], [10, 1e-7, 0], (100, 3)))
    normaliser = Normaliser(3)
    for part in values.split([7, 60, 33]):
        normaliser.update(part)
    np.testing.assert_allclose(normaliser.mean, values.mean(0), rtol=1e-6)
    np.testing.assert_allclose(normaliser.scale, [*values.std(0, correction=0)[:2], 3], rtol=1e-6)


def test_scaled_rewards_rank_short_and_long_episodes_as_before():
    scale, rewards = RewardScale(0.9), torch.randn(100) - 5
    scale.set(SimpleNamespace(rewards=rewards, terminated=torch.zeros(100)))
    for length in (1, 4, 30):
        weights, terminated = 0.9 ** torch.arange(length), (torch.arange(length) == length - 1).float()
        expected = (weights @ rewards[:length] - rewards.mean() / 0.1) / rewards.std(correction=0)
        assert abs(weights @ scale(rewards[:length], terminated) - expected) < 1e-3


def test_adam_steps_as_torchs_does():
    ours = perceptron(3, [8], 2)
    theirs = copy.deepcopy(ours)
    own, reference = Adam(ours.parameters(), gradient_norm=0.5), torch.optim.Adam(theirs.parameters(), 0.01)
    for size in (0.1, 100, 1, 30):
        inputs = size * torch.randn(5, 3)
        own.descend(ours(inputs).square().mean(), 0.01)
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_distributions_agree_with_torchs():
    p, q = (
        Distribution(*torch.randn(2, 5, 2), [torch.randn(5, n).log_softmax(1) for n in (3, 4)]) for _ in "pq"
    )
    (normal, *choices), (other_normal, *other_choices) = (
        [Normal(d.mean, d.log_std.exp()), *(Categorical(logits=each) for each in d.log_probabilities)]
        for d in (p, q)
    )
    continuous, indices = p.sample_gaussian(), torch.cat(p.sample_choices(), 1)
    expected = normal.log_prob(continuous).sum(1) + sum(
        map(Categorical.log_prob, choices, indices.T, strict=True)
    )
    torch.testing.assert_close(p.log_probability(torch.cat([continuous, indices], 1)), expected)
    torch.testing.assert_close(p.entropy(), normal.entropy().sum(1) + sum(map(Categorical.entropy, choices)))
    expected = kl_divergence(normal, other_normal).sum(1) + sum(
        map(kl_divergence, choices, other_choices, strict=True)
    )
    torch.testing.assert_close(p.divergence(q), expected)


def test_combinations_are_numbered_as_numpy_does():
    combinations, numbers = Combinations([3, 49, 7]), torch.arange(3 * 49 * 7)[:, None]
    indices = combinations.indices(numbers)
    np.testing.assert_array_equal(indices.T.numpy(), np.unravel_index(numbers[:, 0].numpy(), (3, 49, 7)))
    assert torch.equal(combinations.number(indices), numbers)


@pytest.mark.parametrize("choices", [(3, 4), (3, 100)], ids=["exact", "sampled"])
def test_the_expected_value_and_its_gradient_are_those_of_enumeration(choices):
    critics = Critics(2, 1, SimpleNamespace(continuous=[None], choices=choices), [8])
    logits = [torch.randn(1, count, requires_grad=True) for count in choices]
    first, second = (each.log_softmax(1) for each in logits)
    everything = torch.cartesian_prod(torch.ones(1), *(torch.arange(count).float() for count in choices))
    values = critics(torch.ones(len(everything), 1), everything).amin(0)
    exact = (first.T + second).exp().flatten() @ values

    ones = torch.ones(5_000, 1)
    policy = Distribution(ones, ones, [first.expand(5_000, -1), second.expand(5_000, -1)])
    expected = critics.expected(ones, ones, policy).mean()
    assert abs(expected - exact) < 0.03 * values.std()
    ours, theirs = (torch.autograd.grad(each, logits[0], retain_graph=True)[0] for each in (expected, exact))
    assert (ours - theirs).norm() < 0.1 * theirs.norm()


def test_critics_take_billions_of_combinations():
    critics = Critics(2, 1, SimpleNamespace(continuous=[], choices=(256,) * 4), [8])
    values = critics(torch.ones(2, 1), torch.tensor([[0.0, 1, 2, 255], [0, 1, 2, 254]]))
    assert values.shape == (2, 2) and (values[:, 0] != values[:, 1]).all()


@pytest.mark.parametrize("excess", [-5, -0.1, 0, 0.2, 5])
def test_the_constrained_step_is_scipys(excess):
    root, gain = torch.randn(4, 4).double(), torch.randn(4).double()
    curvature, cost = root @ root.T + torch.eye(4), gain + 0.5 * torch.randn(4)
    step = constrained_step(gain, cost, lambda x: conjugate_gradients(curvature.matmul, x), excess, 0.1)

    bounds = [{"type": "ineq", "fun": lambda x: 0.1 - x @ curvature.numpy() @ x / 2}]
    if not (out_of_reach := excess > 1):
        bounds.append({"type": "ineq", "fun": lambda x: -excess - cost.numpy() @ x})
    slope = (cost if out_of_reach else -gain).numpy()
    np.testing.assert_allclose(
        step, minimize(slope.dot, np.zeros(4), constraints=bounds, tol=1e-10).x, atol=1e-4
    )
