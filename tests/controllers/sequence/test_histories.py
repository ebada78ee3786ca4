"""A network sees a position's context and nothing else, alike in training and when acting."""

import math

import pytest
import torch

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.sequence.actor import Whitener
from fmu_env.controllers.rl.sequence.histories import AGE, HISTORIES, Shape
from fmu_env.controllers.rl.sequence.replay import SequenceReplay

CONTEXT, POSITIONS = 4, 6
SHAPE = Shape(observations=3, action=2, context=CONTEXT, width=8, layers=2, heads=2)


def example(kind):
    torch.manual_seed(0)
    return HISTORIES[kind](SHAPE), torch.randn(1, CONTEXT - 1 + POSITIONS, SHAPE.columns)


@pytest.mark.parametrize("kind", HISTORIES)
def test_a_position_depends_on_no_later_step_no_padding_and_no_other_episode(kind):
    history, steps = example(kind)
    ages = [3, 4, 4, 1, 2, 3]
    slopes = torch.autograd.functional.jacobian(lambda x: history(x, torch.tensor([ages]).float())[0], steps)
    for position, age in enumerate(ages):
        now = position + CONTEXT - 1
        seen = slopes[position].abs().sum(dim=(0, 1, 3)).nonzero()[:, 0].tolist()
        assert seen == ([now] if kind == "ffn" else [*range(now + 1 - age, now + 1)])


def test_a_padded_gru_equals_one_that_runs_over_the_episode_alone():
    history, steps = example("gru")
    episode = torch.cat([torch.ones(2, 1), steps[0, 2:CONTEXT, 2:]], dim=1)
    features = history(steps[:, :CONTEXT], torch.tensor([[2.0]]))
    torch.testing.assert_close(features[0, 0, 3:], history.gru(episode)[0][-1])


def test_the_transformer_equals_torchs_attention_over_the_episode_alone():
    history, steps = example("dt")
    parts = steps[0, 1:CONTEXT, 1:].split([1, 3, 2], dim=1)
    tokens = torch.cat([embed(part) for embed, part in zip(history.tokens, parts, strict=True)])
    keys, values = tokens.view(9, 2, 2, 4).permute(1, 2, 0, 3)
    state, bias = parts[1][-1], history.recency[:, :, [2, 1, 0]].view(2, 1, 9)
    recalled = torch.nn.functional.scaled_dot_product_attention(
        history.query(state).view(2, 1, 4), keys, values, bias
    )
    expected = history.norm(history.embedding(state) + history.mix(recalled.flatten()))
    torch.testing.assert_close(history(steps[:, :CONTEXT], torch.tensor([[3.0]]))[0, 0, 3:], expected)


@pytest.mark.parametrize("capacity", [1_000, 60], ids=["all kept", "overwritten"])
def test_replay_gives_each_transition_with_its_own_episodes_past(capacity):
    """A step's columns are its age, its episode and its tick. Every eleventh step fails."""
    torch.manual_seed(0)
    replay, lengths, good = SequenceReplay(capacity, CONTEXT), torch.tensor([1, 3, 9]), set()
    episodes, ticks, nothing = torch.tensor([100, 200, 300]), torch.zeros(3), torch.zeros(3, 0)
    for count in range(50):
        now, then = (torch.stack([(at + 1).clamp(max=CONTEXT), episodes, at], 1) for at in (ticks, ticks + 1))
        valid = torch.full((3,), count % 11 != 10)
        over = (ticks + 1 == lengths) | ~valid
        replay.add(
            Transitions(now, nothing, nothing, episodes + ticks / 16, then, nothing, over, over, valid, ticks)
        )
        good |= set((episodes + ticks / 16)[valid].tolist())
        episodes, ticks = episodes + over, (ticks + 1) * ~over
    restored = SequenceReplay(capacity, CONTEXT)
    restored.load_state_dict(replay.state_dict())

    steps, transitions, positions, following = restored.stretches(20_000, 5)
    contexts = steps.unfold(1, CONTEXT, 1).flatten(0, 1)
    for ahead, places in enumerate([positions, following]):
        context = contexts[places]
        seen = torch.arange(CONTEXT).flip(0) < context[:, AGE, -1:]
        expected = transitions.rewards[:, None] + (torch.arange(1 - CONTEXT, 1) + ahead) / 16
        assert torch.equal((context[:, 1] + context[:, 2] / 16)[seen], expected[seen])
    drawn, counts = transitions.rewards.unique(return_counts=True)
    if capacity == 60:
        assert set(drawn.tolist()) < good and max(good) in drawn
    else:
        assert set(drawn.tolist()) == good and len(replay) == len(good)
        assert math.isclose(counts.min(), counts.max(), rel_tol=0.55)


@pytest.mark.parametrize("terminal", [False, True])
def test_a_transition_reaches_over_several_steps_but_not_past_its_episode(terminal):
    """Episodes pay 1, 2, 4 and 8, and the second has only begun. A step's columns are its age and number."""
    torch.manual_seed(0)
    replay, nothing, yes = SequenceReplay(100, CONTEXT), torch.zeros(1, 0), torch.tensor([True])
    for first, tick in [(0, 0), (0, 1), (0, 2), (0, 3), (10, 0), (10, 1)]:
        now, then = (torch.tensor([[min(at + 1.0, CONTEXT), first + at]]) for at in (tick, tick + 1))
        reward, over = torch.tensor([2.0**tick]), yes & (tick == 3)
        replay.add(Transitions(now, nothing, nothing, reward, then, nothing, over & terminal, over, yes, yes))
    steps, drawn, positions, following = replay.stretches(200, 2, reach=3, discount=0.5)
    numbers = steps[:, CONTEXT - 1 :, 1].flatten()
    # What a critic's target weighs the value at the transition's end by.
    weights = 0.5 * (1 - drawn.terminated)
    found = torch.stack([numbers[positions], numbers[following], drawn.rewards, weights], dim=1).unique(dim=0)
    goes_on = not terminal
    assert found.tolist() == [
        [0, 3, 3, 1 / 8],
        [1, 4, 6, goes_on / 8],
        [2, 4, 8, goes_on / 4],
        [3, 4, 8, goes_on / 2],
        [10, 12, 2, 1 / 4],
        [11, 12, 2, 1 / 2],
    ]


def test_whitening_parts_the_observations_and_mixes_in_no_other_column():
    torch.manual_seed(0)
    steps = torch.randn(2_000, SHAPE.columns)
    steps[:, 3], steps[:, 4] = 5 - steps[:, 2] + 0.1 * steps[:, 3], 7
    whitener = Whitener(SHAPE)
    whitener.update(steps)
    torch.testing.assert_close(whitener(steps)[:, 2:4].T.cov(correction=0), torch.eye(2), atol=1e-3, rtol=0)
    # Neither the constant observation nor the other columns are more than scaled.
    others, moved = [0, 1, 4, 5, 6], steps[:5] + 1
    scaled = (moved - whitener.mean) / whitener.scale
    torch.testing.assert_close(whitener(moved)[:, others], scaled[:, others], atol=1e-4, rtol=0)
