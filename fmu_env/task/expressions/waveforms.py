"""The inputs that the plant follows between ticks, as pieces of polynomials.

Their trees run on the register machine, at the Chebyshev-Lobatto nodes of a piece. A piece ends where a
comparison, a rounding, a limiter or the cycle's row changes, so a jump or a kink is never smoothed.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.jit import bind, compiled, entry_point
from fmu_env.task.cycles.trip import TICK, CycleTable
from fmu_env.task.expressions import machine
from fmu_env.task.expressions.assembler import Program, Registers
from fmu_env.task.expressions.tree import Node, Operation, Signal, apply, ordered, signals, slot
from fmu_env.waveform import END, MIDDLE, RADIUS, SERIES, TERMS

NODES = (1 - np.cos(np.pi * np.arange(TERMS) / (TERMS - 1))) / 2
TO_SERIES = np.linalg.inv(np.polynomial.chebyshev.chebvander(2 * NODES - 1, TERMS - 1))
# These are shares of a tick. The nodes keep a margin from a piece's ends, where its trees switch.
MARGIN, SHORTEST_SMOOTH_PIECE = 2e-9, 2.0**-12
SERIES_ERROR = 1e-7
MAX_PIECES = 10_000
TOO_MANY_PIECES, NO_ROOM = -1, -2

STEPWISE = ("less", "less_equal", "equal", "floor", "round", "cycle_slope")


def moving_parts(tree: Node) -> tuple[set[Node], set[Node]]:
    """The parts that change within a tick, and those of them that change gradually."""
    moving: set[Node] = {TICK}
    gradual: set[Node] = {TICK}
    for part in ordered([tree]):
        if isinstance(part, Operation) and not moving.isdisjoint(part.operands):
            moving.add(part)
            if part.name not in STEPWISE and not gradual.isdisjoint(part.operands[part.name == "where" :]):
                gradual.add(part)
    return moving, gradual


def can_follow(tree: Node) -> bool:
    """An equality such as `time == 2` holds only for an instant, so its input is sampled and held."""
    moving, gradual = moving_parts(tree)
    tests = (part for part in moving if isinstance(part, Operation) and part.name == "equal")
    return tree in moving and all(gradual.isdisjoint(test.operands) for test in tests)


def _switches(tree: Node) -> Iterator[tuple[Node, list[Node]]]:
    """For each switch of a tree: its position, and the values at whose zeros that changes."""
    moving, _ = moving_parts(tree)
    for part in ordered([tree]):
        if isinstance(part, Operation) and part in moving:
            a, b = part.operands[0], part.operands[:2][-1]
            match part.name:
                case "less" | "less_equal" | "equal":
                    yield part, [a - b]
                case "min" | "max":
                    yield a < b, [a - b]
                case "abs":
                    yield a < 0, [a]
                case "floor":
                    yield part, [a - part, a - part - 1]
                case "round":
                    yield part, [a - part + 0.5, a - part - 0.5]
                case "where":
                    yield apply("equal", a, 0), []
                case "cycle_value" | "cycle_slope" | "cycle_distance":
                    yield apply("cycle_row", a, b), []


class _Machine(NamedTuple):
    """The registers have a row for each node. The other arrays after them are views of these."""

    code: np.ndarray
    table: CycleTable
    ports: machine.Ports
    registers: np.ndarray
    ticks: np.ndarray
    constants: np.ndarray
    values: np.ndarray
    switches: np.ndarray
    crossings: np.ndarray
    first_switches: np.ndarray
    series: np.ndarray


class InputWaveforms:
    """`trees` are by column of the plant's inputs. Their leaves are TICK and the constants of an episode."""

    def __init__(self, trees: Mapping[int, Node], table: CycleTable, label: str) -> None:
        self.columns, self._table, self._label = tuple(trees), table, label
        leaves = episode_constants([*trees.values()])
        self.constant_count = len(leaves)
        switches = [each for tree in trees.values() for each in _switches(tree)]
        results = [*trees.values()], [each for each, _ in switches], [x for _, each in switches for x in each]
        slots = [[slot(f"{kind} {at}") for at in range(len(each))] for kind, each in enumerate(results)]
        registers = Registers()
        self._tick, self._blocks = registers.of(TICK), [registers.block(each) for each in (leaves, *slots)]
        program = Program(registers)
        for names, values in zip(slots, results, strict=True):
            program.assign(dict(zip(names, values, strict=True)))
        self._code = program.code()
        self._registers = registers.for_rows(TERMS)

    def __repr__(self) -> str:
        content = b"".join(each.tobytes() for each in (self._code, self._registers, *self._table))
        return f"InputWaveforms({self.columns}, {hashlib.sha256(content).hexdigest()})"

    def sampler(
        self, inputs: np.ndarray, ticks: np.ndarray, selected: np.ndarray
    ) -> Callable[[], np.ndarray]:
        registers, nothing = self._registers.copy(), np.zeros((TERMS, 0))
        ports = machine.Ports(nothing, nothing, nothing, np.zeros(TERMS, np.int64), np.ones(TERMS, np.bool_))
        constants, values, switches, crossings = (registers[block] for block in self._blocks)
        views = registers[self._tick], constants, values, switches, crossings
        state = _Machine(
            self._code, self._table, ports, registers, *views, np.zeros(len(switches)), np.zeros(TERMS)
        )
        pieces = np.zeros((len(selected), SERIES + TERMS * len(self.columns)))
        fill = bind(_fill, state, inputs, ticks, selected, pieces)

        def sample() -> np.ndarray:
            nonlocal pieces, fill
            while (count := fill()) == NO_ROOM:
                pieces = np.zeros((4 * len(pieces), pieces.shape[1]))
                fill = bind(_fill, state, inputs, ticks, selected, pieces)
            if count == TOO_MANY_PIECES:
                raise TaskError(
                    f"{self._label}: they jump or bend over {MAX_PIECES:,} times in one step, which is the"
                    " limit. Shorten plant.step, or give such an input `hold = true`."
                )
            return pieces

        return sample


def episode_constants(trees: Sequence[Node]) -> list[Signal]:
    return [leaf for leaf in signals(trees) if leaf != TICK]


@compiled
def _evaluate(state: _Machine, tick: int, start: float, end: float) -> None:
    for node in range(TERMS):
        state.ticks[node] = tick + (start + NODES[node] * (end - start))
    machine.run(state.code, state.registers, state.table, state.ports)


@compiled
def _first_switched(state: _Machine) -> int:
    """The first node at which a switch has left its first position, or 0."""
    for node in range(1, TERMS):
        for index in range(len(state.switches)):
            now, first = state.switches[index, node], state.first_switches[index]
            if now != first and (now == now or first == first):
                return node
    return 0


@compiled
def _locate_switch(state: _Machine, tick: int, first: float, last: float, margin: float) -> float:
    """Narrow down the span that was evaluated last. Rounding puts a switch at 0.3 s exactly there."""
    node = _first_switched(state)
    while node and last - first > margin / 8:
        length = last - first
        first, last = first + NODES[node - 1] * length, first + NODES[node] * length
        _evaluate(state, tick, first, last)
        node = _first_switched(state)
    return np.rint(last * 1e9) / 1e9


@compiled
def _fit(samples: np.ndarray, series: np.ndarray) -> float:
    """Returns the size of the last terms, as a share of the size of all."""
    size = 0.0
    for term in range(TERMS):
        series[term] = samples[0] * (term == 0)
        for node in range(1, TERMS):
            series[term] += TO_SERIES[term, node] * (samples[node] - samples[0])
        size += abs(series[term])
    return (abs(series[TERMS - 2]) + abs(series[TERMS - 1])) / size


@compiled
def _may_hide_a_switch(samples: np.ndarray, series: np.ndarray) -> bool:
    """False if a value stays off zero between its samples, or is monotonic. T_k's slope is at most k**2."""
    if _fit(samples, series) > 1e3 * SERIES_ERROR:
        return True
    swing, curvature = abs(series[1]), 0.0
    for term in range(2, TERMS):
        swing, curvature = swing + abs(series[term]), curvature + term**2 * abs(series[term])
    return swing > abs(series[0]) and curvature > abs(series[1])


@compiled
def _cut_piece(state: _Machine, tick: int, start: float, piece: np.ndarray) -> None:
    """Fill in the longest piece from `start` on."""
    end, margin = 1.0, MARGIN + 1e-15 * tick
    while True:
        first, last = start + margin, max(end - margin, start + 2 * margin)
        _evaluate(state, tick, first, last)
        for index in range(len(state.switches)):
            state.first_switches[index] = state.switches[index, 0]
        if end - start > 8 * margin and _first_switched(state):
            end = min(max(_locate_switch(state, tick, first, last, margin), start + 4 * margin), end - margin)
            continue
        rough = False
        for index in range(len(state.values)):
            rough |= _fit(state.values[index], piece[SERIES + TERMS * index :]) > SERIES_ERROR
        for index in range(len(state.crossings)):
            rough |= _may_hide_a_switch(state.crossings[index], state.series)
        if not rough or end - start <= SHORTEST_SMOOTH_PIECE:
            piece[END] = end if end < 1 - 4 * margin else 1.0
            piece[MIDDLE], piece[RADIUS] = (first + last) / 2, (last - first) / 2
            return
        end = (start + end) / 2


@entry_point
def _fill(
    state: _Machine, inputs: np.ndarray, ticks: np.ndarray, selected: np.ndarray, pieces: np.ndarray
) -> int:
    """The constants are the last columns of `inputs`. Returns the number of pieces, or why it gave up."""
    count = 0
    for row in range(len(selected)):
        if selected[row]:
            for index in range(len(state.constants)):
                state.constants[index] = inputs[row, inputs.shape[1] - len(state.constants) + index]
            start, limit = 0.0, count + MAX_PIECES
            while start < 1:
                if count == limit or count == len(pieces):
                    return TOO_MANY_PIECES if count == limit else NO_ROOM
                _cut_piece(state, ticks[row], start, pieces[count])
                start, count = pieces[count, END], count + 1
    return count
