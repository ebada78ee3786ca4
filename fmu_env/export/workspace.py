"""The generated C's intermediate tensors, moved from the stack into a struct where they share memory."""

import math
import re
from collections import defaultdict

DECLARATION = re.compile(r"(?m)^    (\w+) (tmp\w+)((?:\[\d+\])*);\n")
CALL = re.compile(r"    node\w+\(\w+(, \w+)*\);")
TENSOR = re.compile(r"\btmp\d\w*")


def pooled(entry: str) -> tuple[str, str]:
    """The members of the struct, and the entry function with its tensors in `work`.

    A tensor that only plain calls use lies in its type's pool, from the first of those calls to the last.
    """
    declared = {name: (kind, shape) for kind, name, shape in DECLARATION.findall(entry)}
    lines = DECLARATION.sub("", entry).split("\n")
    uses: dict[str, list[int]] = defaultdict(list)
    for number, line in enumerate(lines):
        for name in TENSOR.findall(line):
            uses[name].append(number)

    places, members = {}, []
    alive: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(lambda: 1)
    for name, numbers in uses.items():
        kind, shape = declared[name]
        if not (shape and all(CALL.fullmatch(lines[each]) for each in numbers)):
            places[name] = f"work->{name}"
            members.append(f"    {kind} {name}{shape};\n")
            continue
        start, size = 0, math.prod(map(int, re.findall(r"\d+", shape)))
        alive[kind] = sorted(each for each in alive[kind] if each[2] >= numbers[0])
        for first, end, _ in alive[kind]:
            if start + size <= first:
                break
            start = end
        alive[kind].append((start, start + size, numbers[-1]))
        sizes[kind] = max(sizes[kind], start + size)
        places[name] = f"(void *)(work->{kind}_pool + {start})"
    members += [f"    {kind} {kind}_pool[{size}];\n" for kind, size in sizes.items()]
    # Before C23, a pointer to an array does not gain `const` without a cast.
    lines = [
        re.sub(r"\b(commands|next_state)\b", r"(void *)\1", x) if CALL.fullmatch(x) else x for x in lines
    ]
    return "".join(members) or "    char unused;\n", TENSOR.sub(
        lambda name: places[name[0]], "\n".join(lines)
    )
