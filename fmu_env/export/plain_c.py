"""The controller as a C99 source and header, with an init and a step function, and no FMI."""

import re
import struct
from pathlib import Path

from fmu_env.compiler import compile_library, host_platform, run_compiler
from fmu_env.export.archive import SHELL, describe, licence, render
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.variables import FmuVariable

FLAGS = ("-std=c99", "-ffp-contract=off")
MICROCONTROLLER = ("-target", "thumb-linux-musleabihf", "-mcpu=cortex_m7", "-Os", "-fno-unwind-tables")
# The keywords of C and C++, and the macros of the headers that the source includes.
RESERVED = re.compile(
    "auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|long"
    "|register|restrict|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile"
    "|while|bool|true|false|asm|typeof|class|new|delete|this|template|operator|private|public|and|or|not|xor"
    r"|linux|unix|NAN|NULL|INFINITY|ANY_ORDER|MAYBE_UNUSED|idx_t|\w+_H|(EMX|M|FP|FLT|L?DBL|HUGE|SIZE|U?INT\d*)_\w+"
)
WRITABLE, ALLOCATED = 1, 2


def write_plain_c(graph: Graph, source: Path) -> Path:
    """Write the source and its header. Returns a library beside them, which replays rows of signals."""
    from fmu_env.export.policy_code import policy_code  # The generator takes a second to import.

    model = describe(graph, source, native=True, fmi_version=3, plant=None)
    parts = {
        "code": policy_code(graph),
        "fields": _fields(model.variables),
        "decision": (SHELL / "decision.h").read_text(encoding="utf-8"),
        "licence": licence("emx-onnx-cgen").decode().strip(),
        "footprint": "",
    }
    header, harness = source.with_suffix(".h"), source.with_suffix(".replay.c")
    for path, template in ((source, "plain.c"), (header, "plain.h"), (harness, "replay.c")):
        path.write_text(render(template, model, **parts), encoding="utf-8")
    parts["footprint"] = _footprint(source, model.identifier)
    header.write_text(render("plain.h", model, **parts), encoding="utf-8")
    library = source.with_suffix(host_platform().suffix)
    compile_library([source, harness], library, flags=FLAGS)
    return library


def footprint_of(source: Path) -> str:
    """As its header states it."""
    return str(re.findall("On a Cortex.*", source.with_suffix(".h").read_text(encoding="utf-8"))[0])


def _fields(variables: list[FmuVariable]) -> list[str]:
    """Each variable's name as a member of a struct."""
    fields: list[str] = []
    for variable in variables:
        name = re.sub("[^A-Za-z0-9]+", "_", variable.port.name).strip("_")
        name = name if name[:1].isalpha() and not RESERVED.fullmatch(name) else f"signal_{name.lower()}"
        while name in fields:
            name += "_"
        fields.append(name)
    return fields


def _footprint(source: Path, name: str) -> str:
    """From the sections of the source's ELF object, with one state added."""
    measured, compiled = source.with_suffix(".size.c"), source.with_suffix(".o")
    measured.write_text(f'#include "{source.name}"\n{name}_State measured_state;\n', encoding="utf-8")
    run_compiler([*MICROCONTROLLER, *FLAGS, "-c", measured, "-o", compiled], source.name)
    content = compiled.read_bytes()
    first, length, count = struct.unpack_from("<I10xHH", content, 32)
    sections = [struct.unpack_from("<8xI8xI", content, first + index * length) for index in range(count)]
    ram, rom = (
        sum(size for flags, size in sections if flags & (ALLOCATED | WRITABLE) == kind)
        for kind in (ALLOCATED | WRITABLE, ALLOCATED)
    )
    return f"On a Cortex-M7 at -Os: RAM {ram:,} bytes for a state, ROM {rom:,} bytes, without stack and libm."
