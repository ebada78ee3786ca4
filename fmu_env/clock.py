"""Time as a count of ticks, so that it never drifts."""

import math
from fractions import Fraction


def period(step: float) -> Fraction:
    """The fraction that a step stands for, such as 1/10 for 0.1 and 1/60 for 0.016666666666666666."""
    simple = Fraction(step).limit_denominator(10**9)
    return simple if float(simple) == step else Fraction(step)


def whole_steps(span: float, step: float) -> int | None:
    """How many steps make up a span, or None if that is not a whole number."""
    count = round(span / step)
    return count if count > 0 and math.isclose(count * step, span, rel_tol=1e-9) else None
