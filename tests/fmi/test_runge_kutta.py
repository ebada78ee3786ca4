"""Both methods' coefficients, against a problem with a closed form."""

import numpy as np
import pytest

from fmu_env.fmi.kernel import rosenbrock
from fmu_env.fmi.kernel import runge_kutta as method

STAGES = [(), method.SECOND, method.THIRD, method.FOURTH, method.FIFTH, method.SIXTH, method.SOLUTION]


def exact(time):
    return np.array([np.tan(time), 1 / np.cos(time)])


def errors(length):
    """Of one step from 0.3: at its end, as estimated, and of the dense output in its middle."""
    start, slopes = exact(0.3), np.zeros((0, 2))
    for weights in STAGES:
        end = tangent, secant = start + length * np.dot(weights, slopes)
        slopes = np.vstack([slopes, [secant**2, secant * tangent]])
    cubic = (start + end) / 2 + length * (slopes[0] - slopes[-1]) / 8
    middle = cubic + length * np.dot(method.DENSE, slopes) / 16
    estimate = length * np.dot(method.ERROR, slopes[:-1])
    return np.linalg.norm([end - exact(0.3 + length), estimate, middle - exact(0.3 + length / 2)], axis=1)


def test_step_estimate_and_dense_output_have_their_orders():
    assert np.log2(errors(0.04) / errors(0.02)) == pytest.approx([6, 5, 5], abs=0.25)


def implicit_errors(length, jacobian):
    start, stages = exact(0.3), np.zeros((0, 2))
    matrix = np.eye(2) - rosenbrock.GAMMA * length * jacobian
    for _, in_states, in_right_side in ((0, (), ()), rosenbrock.SECOND, rosenbrock.THIRD, rosenbrock.FOURTH):
        tangent, secant = start + np.dot(in_states, stages)
        right = rosenbrock.GAMMA * length * np.array([secant**2, secant * tangent])
        stages = np.vstack([stages, np.linalg.solve(matrix, right + np.dot(in_right_side, stages))])
    change = np.dot(rosenbrock.SOLUTION, stages)
    middle = start + (change - np.dot(rosenbrock.DENSE, stages) / 2) / 2
    errors = start + change - exact(0.3 + length), np.dot(rosenbrock.ERROR, stages)
    return np.linalg.norm([*errors, middle - exact(0.3 + length / 2)], axis=1)


@pytest.mark.parametrize("jacobian", [np.zeros((2, 2)), np.array([[-3.0, 1], [2, 5]])])
def test_the_implicit_method_has_its_orders_with_any_jacobian(jacobian):
    orders = np.log2(implicit_errors(0.004, jacobian) / implicit_errors(0.002, jacobian))
    assert orders[:2] == pytest.approx([4, 3], abs=0.25) and orders[2] > 2.75
