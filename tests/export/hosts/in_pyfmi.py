"""Two accumulators in PyFMI, of the kind "CS" or "ME". Prints their totals."""

import sys

from pyfmi import load_fmu

first, second = (load_fmu(sys.argv[1], kind=sys.argv[2]) for _ in range(2))
first.set(["u", "gain"], [4.0, 2.0])
second.set("u", 2.0)
print(
    "totals",
    *(model.simulate(final_time=0.95, options={"ncp": 95}).final("total") for model in (first, second)),
)
