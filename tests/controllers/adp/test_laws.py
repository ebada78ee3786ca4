"""Each law reaches answers that come from elsewhere: closed forms, and SciPy's Riccati solver."""

import numpy as np
import pytest
import torch
from scipy.linalg import solve_continuous_are

from fmu_env.controllers.adp import AGENTS
from fmu_env.errors import RunError

MODEL_FREE = ["robust-adp", "spi-off-policy"]
WITH_G = [name for name in AGENTS if name not in MODEL_FREE]
every_law = pytest.mark.parametrize("law", AGENTS)

F16 = np.array([[-1.01887, 0.90506, -0.00215], [0.82225, -1.07741, -0.17555], [0, 0, -1]])
# Jiang and Jiang, Automatica 48(10), 2012.
DIESEL = np.array(
    [
        [-0.4125, -0.0248, 0.0741, 0.0089, 0, 0],
        [101.5873, -7.2651, 2.7608, 2.8068, 0, 0],
        [0.0704, 0.0085, -0.0741, -0.0089, 0, 0.02],
        [0.0878, 0.2672, 0, -0.3674, 0.0044, 0.3962],
        [-1.8414, 0.099, 0, 0, -0.0343, -0.033],
        [0, 0, 0, -359, 187.5364, -87.0316],
    ]
)
DIESEL_INPUTS = np.array([[-0.0042, -1.036, 0.0042, 0.1261, 0, 0], [0.0064, 1.5849, 0, 0, -0.0168, 0]]).T


def riccati(a, b, q, r):
    """The weights of the critic, and those of a linear actor."""
    p = solve_continuous_are(a, b, np.diag(q), np.diag(r))
    return (2 * p - np.diag(p.diagonal()))[np.triu_indices(len(p))], (-b.T @ p / np.c_[r]).ravel()


def assert_weights(actor, law, critic, linear):
    np.testing.assert_allclose(actor.critic, critic, rtol=0, atol=0.01)
    np.testing.assert_allclose(actor.weights, linear if law in MODEL_FREE else critic, rtol=0, atol=0.01)


def assert_nonlinear_optimum(actor, law):
    assert_weights(actor, law, [0.5, 0, 1], [0, -2, 0, -1])


def actions(actor, observations):
    observations = torch.tensor(np.array(observations), dtype=torch.float32)
    return actor(observations, None, None)[0].numpy()


@every_law
def test_the_nonlinear_optimum(learn, law):
    actor = learn("adp-nonlinear", law)
    assert_nonlinear_optimum(actor, law)
    x = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    best = -(np.cos(2 * x[:, 0]) + 2) * x[:, 1]
    np.testing.assert_allclose(20 * actions(actor, x / 10)[:, 0], best, atol=0.02)
    assert learn.rows[0]["weight_error"] == 1 and learn.rows[-1]["weight_error"] < 0.01
    assert learn.rows[-1]["return"] == pytest.approx(-1.5, abs=0.02)


@every_law
def test_the_riccati_solution_of_the_f16(learn, law):
    assert_weights(learn("adp-f16", law), law, *riccati(F16, np.c_[[0, 0, 1]], [1, 1, 1], [1]))
    assert learn.rows[-1]["weight_error"] < 0.01


@every_law
def test_two_inputs_with_unequal_costs_and_ranges(learn, edited, law):
    changes = {
        "actions.gust": {"min": -20, "max": 20},
        "regulation.inputs.gust": {"cost": 4, "g": [1, 0, 0]},
        "regulation.states.elevator.range": 1.5,
        "regulation.actor": None,
    }
    actor = learn(edited("adp-f16", changes), law, restart=True)
    assert_weights(actor, law, *riccati(F16, np.c_[[0, 0, 1], [1, 0, 0]], [1, 1, 1], [1, 4]))


def test_robust_adp_finds_the_diesels_gain(learn):
    _, best = riccati(DIESEL, DIESEL_INPUTS, [1, 1, 0.1, 0.1, 0.1, 0.1], [1, 1])
    found = learn("adp-diesel", "robust-adp").weights.numpy()
    assert np.linalg.norm(found - best) < 1e-3 * np.linalg.norm(best)
    assert learn.rows[-1]["weight_error"] < 0.01


@pytest.mark.parametrize("law", WITH_G)
def test_a_bounded_input_reaches_its_optimum_within_its_bound(learn, edited, law):
    # The action's range is wider than the bound, so it is not what holds the input.
    actor = learn(edited("adp-bounded", {"actions.u": {"min": -4, "max": 4}}), law)
    assert_nonlinear_optimum(actor, law)
    assert max(row["largest_input"] for row in learn.rows[1:]) == pytest.approx(1, abs=1e-12)
    x = np.random.default_rng(0).uniform(-10, 10, (200, 2))
    assert 0.999 < np.abs(4 * actions(actor, x / 10)).max() <= 1
    np.testing.assert_allclose(4 * actions(actor, [[0, 0.03]]), -np.tanh(0.9), atol=0.005)


@every_law
def test_speed_tracking_has_the_curvature_of_the_closed_form(learn, law):
    actor = learn("adp-speed", law)
    errors = np.array([-7, -3, 3, 7])
    # With one state, the Hamilton-Jacobi-Bellman equation is a quadratic in the force.
    drag = 0.42 * ((25 + errors) ** 2 - 25**2)
    best = drag - np.sign(errors) * np.sqrt(drag**2 + errors**2 / 1e-4)
    seen = np.c_[25 + errors, np.full(4, 25)] / 35 - 1
    # The best linear gain is 3 % off at both ends.
    np.testing.assert_allclose(4000 * actions(actor, seen)[:, 0] - 412.5, best, rtol=0.01)
    assert 4000 * actions(actor, [[-3 / 7, -3 / 7]]).item() == pytest.approx(0.42 * 20**2 + 150, rel=1e-5)


def test_replay_needs_only_a_short_probe_where_plain_irl_stalls(learn):
    assert_nonlinear_optimum(learn("adp-nonlinear", "spi-irl-replay", probe_for=10), "spi-irl-replay")
    assert learn.rows[-1]["largest_input"] < 1e-3
    with pytest.raises(RunError, match="did not converge"):
        learn("adp-nonlinear", "spi-irl", probe_for=10, steps=20_000)


@pytest.mark.parametrize("law", MODEL_FREE)
def test_model_free_laws_learn_from_a_black_box(learn, edited, law):
    starts = {f"regulation.states.{name}.start": None for name in ("x1", "x2")}
    task = edited("adp-nonlinear", {"plant.interface": "cs", "regulation.inputs": None} | starts)
    assert_nonlinear_optimum(learn(task, law), law)


def test_expressions_stand_in_for_the_derivatives_of_a_black_box(learn, edited):
    changes = {
        "plant.interface": "cs",
        "regulation.states.x1.f": "x2 - x1",
        "regulation.states.x2.f": "-x1 / 2 - x2 * (1 - (cos(2 * x1) + 2)**2) / 2",
    }
    assert_nonlinear_optimum(learn(edited("adp-nonlinear", changes), "spi"), "spi")


def test_a_constant_g_is_measured_without_a_warning(learn, edited, caplog):
    actor = learn(edited("adp-f16", {"regulation.inputs": None}), "spi")
    assert_weights(actor, "spi", *riccati(F16, np.c_[[0, 0, 1]], [1, 1, 1], [1]))
    assert not caplog.records


def test_the_seed_decides_the_run(learn):
    first, again, other = (learn("adp-f16", "spi", seed).critic for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
