import numpy as np
import pytest

from fmu_env.task.expressions.calculus import derivative, values_at
from fmu_env.task.expressions.parsing import Scope, parse
from fmu_env.task.expressions.tree import slot

X, Y = slot("x"), slot("y")


@pytest.mark.parametrize(
    "text",
    [
        "x * y - x / y + y / x",
        "x**3 + abs(x)**y + 2**x",
        "sqrt(y + x**2) * exp(x) * log(abs(x))",
        "sin(x * y) + cos(2 * x) + tanh(x) + tan(x / 3)",
        "min(x, y - 1) + max(x**2, y) + clip(x, -1, 1)",
        "where(x > 0, x**2, y) + floor(x) * x + sign(x)",
        "y",
    ],
)
def test_derivatives_equal_central_differences(text):
    tree = parse(text, Scope({"x": X, "y": Y}))
    points, shift = np.random.default_rng(0).uniform([-2, 0.5], [2, 2], (50, 2)), np.array([1e-6, 0])
    points = points[np.abs(points[:, 0]) > 0.1]  # Differences are poor beside a pole.
    above, below = (values_at([tree], [X, Y], points + sign * shift) for sign in (1, -1))
    found = values_at([derivative(tree, X)], [X, Y], points)
    np.testing.assert_allclose(found, (above - below) / 2e-6, rtol=1e-6, atol=1e-7)
