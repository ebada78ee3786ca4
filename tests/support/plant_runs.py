"""Driving the test plants, and the closed forms that they must follow."""

import inspect
from contextlib import closing

import numpy as np

import fmu_env
from fmu_env.fmi.plants import Plants

from .tasks import LAG_BODY

FAULT_BODY = LAG_BODY + "[actions.fault]\nmin = 0\nmax = 6\n"
CRASH, ABORT, HANG, ERROR, NAN, END = range(1, 7)


def with_parameters(body=LAG_BODY, **parameters):
    return body + "[parameters]\n" + "".join(f"{name} = {value}\n" for name, value in parameters.items())


def commands(ticks, *shape, seed=0):
    """Random values of u, with the tick along the first axis."""
    return np.random.default_rng(seed).uniform(-1, 1, (ticks, *shape, 1))


def with_fault(u, fault):
    """Actions for FAULT_BODY."""
    return np.column_stack(np.broadcast_arrays(np.atleast_1d(u), np.asarray(fault) / 3 - 1))


def lag(u, decay=None, x0=0.0):
    """y after each tick. `decay` is the share of the way to u that is left after one, e^-0.1 unless given."""
    decay, x, path = np.exp(-0.1) if decay is None else decay, x0, []
    for held in u[..., 0]:
        x = held + (x - held) * decay
        path.append(x)
    return np.array(path)


def episode(env, actions, seed=0, signal="y"):
    """A recorded signal after each step."""
    env.reset(seed=seed)
    return np.array([env.step(action)[4]["signals"][signal] for action in actions])


def opened(task, num_envs=None, record=("y",), **options):
    """A single environment, or a vector of them, for a `with` statement."""
    if num_envs is None:
        return closing(fmu_env.make(task, record=record, **options))
    return closing(fmu_env.make_vec(task, num_envs, record=record, **options))


def run_plants_here(patch):
    """Starting a worker takes longer than a small training."""
    create, signature = Plants.__init__, inspect.signature(Plants.__init__)

    def without_workers(*arguments, **options):
        create(**signature.bind(*arguments, **options).arguments | {"workers": 0})

    patch.setattr(Plants, "__init__", without_workers)


def assert_converged(found, exact):
    """Within 0.1 % of the signal's range."""
    np.testing.assert_allclose(found, exact, rtol=0, atol=1e-3 * np.ptp(exact))
