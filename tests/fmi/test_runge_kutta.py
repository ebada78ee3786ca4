"""The explicit method's coefficients, against a problem with a closed form."""

import numpy as np
import pytest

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
