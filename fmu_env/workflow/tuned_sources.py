"""Rewrites of OpenModelica's C that make a built-in plant faster, and keep every result the same to the bit.

They rely on what holds for our models: scalar variables, and explicit equations with no algebraic loops.
A pattern that another version of OpenModelica does not match only costs speed.
"""

import re
from pathlib import Path

HEADER_NAME = "inline_math.h"
# The generated equations call libm for every min, max and check for NaN. These do the same inline.
_HEADER = """\
#define _GNU_SOURCE
#include <math.h>
#undef isnan
#undef isinf
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define INLINED static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(condition, 0)
INLINED double inline_fmin(double a, double b) { return RARELY(b != b) ? a : a < b ? a : b; }
INLINED double inline_fmax(double a, double b) { return RARELY(b != b) ? a : a > b ? a : b; }
#define fmin inline_fmin
#define fmax inline_fmax
#define FINITE_QUOTIENT(a, b, ...) ({ double q = (a) / (b); if (RARELY(isnan(q - q))) goto checked; q; })
"""

_SCALAR_INDEX = re.compile(r"data->simulationInfo->\w+(?:Vars|Params)Index\[(\d+)\]")
_EQUATION = re.compile(r"^void (\w+_eqFunction_\d+)\([^\n;]*\)\n(\{\n.*?^\})", re.MULTILINE | re.DOTALL)
_TABLE_AND_LOOP = re.compile(
    r"(?P<head>\*const eqFunctions\[\d+\]\)[^=]*= \{(?P<names>[^}]*)\};.*?)"
    r"(?P<loop>for \(int id = 0; id < \d+; id\+\+\) \{[^}]*\})",
    re.DOTALL,
)
_ASSERTION = re.compile(
    r"^( *)if \(data->simulationInfo->noThrowAsserts\).*?^\1\}$", re.MULTILINE | re.DOTALL
)
_BOOKKEEPING = re.compile(r"const int equationIndexes\[2\] = .*|threadData->lastEquationSolved = .*")
_STATE_LOOP = re.compile(
    r"for \(i = 0; i < nx; i\+\+\)\s*\{\s*fmi2ValueReference vr = (vrStates\w*)\[i\];[^}]*"
)


def tune(plant: str, sources: Path) -> None:
    """Rewrite an FMU's sources in place. Compile them with the header `HEADER_NAME` included first."""
    generated = [sources / f"{plant}.c", sources / f"{plant}_09alg.c"]
    # To compile huge models quickly, OpenModelica turns the optimiser off for the equations at events.
    texts = [path.read_text("utf-8").replace("OMC_DISABLE_OPT", "") for path in generated]
    texts = [_SCALAR_INDEX.sub(r"\1", text) for text in texts]
    equations = dict(_EQUATION.findall("".join(texts)))
    for path, text in zip(generated, texts, strict=True):
        path.write_text(_TABLE_AND_LOOP.sub(lambda table: _merged(table, equations), text), "utf-8")
    interface = sources / "fmi-export" / "fmu2_model_interface.c"
    interface.write_text(_lean_interface(interface.read_text("utf-8")), "utf-8")
    (sources / HEADER_NAME).write_text(_HEADER, "utf-8")


def _merged(table: re.Match[str], equations: dict[str, str]) -> str:
    """Equations are called one by one through a table. Try them first as one block, which stays in registers.

    At a division or an assertion that goes wrong, the block gives way to the table, which reports it.
    """
    bodies = [equations.get(name, "") for name in re.findall(r"\w+", table["names"])]
    block = "\n".join(bodies).replace("DIVISION_SIM(", "FINITE_QUOTIENT(")
    block = _ASSERTION.sub("goto checked;", _BOOKKEEPING.sub("", block))
    if not all(bodies) or "WithEquationIndexes" in block:
        return table[0]
    return f"{table['head']}{block}\nif (0) {{ checked: __attribute__((cold)); {table['loop']} }}"


def _lean_interface(text: str) -> str:
    """Move states without a test for each, and keep no history of values, which only algebraic loops read."""
    text = text.replace("\nfmi2ValueReference vrStates", "\nstatic const fmi2ValueReference vrStates")
    return _STATE_LOOP.sub(_unless_logged, text).replace("overwriteOldSimulationData(comp->fmuData);", "")


def _unless_logged(loop: re.Match[str]) -> str:
    variable = f"comp->fmuData->localData[0]->realVars[{loop[1]}[i]]"
    read = re.search(r"(\w+\[i\]) = getReal", loop[0])
    move = f"{read[1]} = {variable}" if read else f"{variable} = x[i]"
    plain = "comp->state == model_state_me_continuous_time_mode && !isCategoryLogged(comp, LOG_FMI2_CALL)"
    return f"if ({plain}) for (i = 0; i < NUMBER_OF_STATES; i++) {move};\nelse {loop[0]}"
