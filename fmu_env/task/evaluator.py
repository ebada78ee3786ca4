"""A task's side of a batch of episodes: what it writes to the plants, and what it makes of their outputs."""

from collections.abc import Callable, Sequence

import numpy as np

from fmu_env.jit import bind
from fmu_env.task.cycles.trip import LAST_TICK, TICK, TIME, TRIP_TICKS
from fmu_env.task.expressions import machine
from fmu_env.task.expressions.assembler import Program, Registers
from fmu_env.task.expressions.names import LAST_STEP, Moment, pending
from fmu_env.task.expressions.tree import (
    Node,
    Operand,
    Signal,
    Source,
    any_of,
    apply,
    depths,
    negation,
    node,
    signals,
    slot,
    total,
)
from fmu_env.task.rewards.hooks import Hook
from fmu_env.task.task import Task
from fmu_env.variables import Variable

REWARD, TERMINATED, TRUNCATED, NOW, VIOLATIONS, STEPS_CUT, FIRST_TERM = range(7)
"""The columns of `Evaluator.report`. STEPS_CUT is not 0 where a limit with a surcharge ends the episode."""
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _slots(kind: str, count: int) -> list[Signal]:
    return [slot(f"{kind} {index}") for index in range(count)]


def _finite(value: Node) -> Node:
    return apply("abs", value) <= LARGEST_FLOAT32


class Evaluator:
    """Each phase acts on the active rows, and returns how many of them did not meet a requirement.

    A reset is `draw`, the plant's reset and `begin`. A step is `decode`, `command`, the plant's step and
    `advance`. `direct` names commands that a controller gives itself, in place of an action. They are
    taken as they come, and any other keeps its first value or is mapped from them.
    """

    def __init__(
        self,
        task: Task,
        outputs: Sequence[Variable],
        ports: machine.Ports,
        watched: Sequence[Node] = (),
        direct: Sequence[str] | None = None,
        most_steps: int | None = None,
    ) -> None:
        self._task, self._outputs, self._watched, self._ports = task, outputs, watched, ports
        self._registers = Registers()
        self._action = _slots("action", task.actions.size if direct is None else len(direct))
        self._seen = _slots("seen", len(task.observations) + len(task.actions.masks) + len(watched))
        self._report = _slots("report", FIRST_TERM + len(task.terms))
        delayed = [Signal(Source.ACTION, each.name, task.file.plant.delay) for each in task.outputs]
        self._depths = depths([TIME, *delayed, *task.trees, *watched, *task.parameters.values()])

        blocks = [self._registers.block(each) for each in (self._action, self._seen, self._report)]
        randoms = self._registers.block(task.vocabulary.randoms)
        tick = self._registers.of(TICK)
        hook_blocks = {
            hook.label: self._registers.block(_slots(hook.label, len(hook.arguments)))
            for each in task.hooks.values()
            for hook in each
        }
        programs = [self._draw(most_steps), self._begin(), self._decode(direct), self._command()]
        stages = self._advance()
        codes = [program.code() for program in (*programs, *(program for program, _ in stages))]

        registers = self._registers.for_rows(len(ports.active))
        self._values = values = registers.T
        self._hook_arguments = {label: values[:, block] for label, block in hook_blocks.items()}
        self.actions, seen, self.report = (values[:, block] for block in blocks)
        self.observations, self.masks, self.watched = np.split(
            seen, np.cumsum([len(task.observations), len(task.actions.masks)]), axis=1
        )
        self.randoms, self.ticks, self.unmet = values[:, randoms], values[:, tick], values[:, machine.UNMET]

        table = task.trip.table()
        self.draw, self.begin, self.decode, self.command, *runs = (
            bind(machine.run, code, registers, table, ports) for code in codes
        )
        self._stages = [(run, hooks) for run, (_, hooks) in zip(runs, stages, strict=True)]
        self.advance: Callable[[], int] = runs[0] if len(runs) == 1 else self._advance_with_hooks

    def complaint(self, row: int) -> str:
        return self._registers.requirements[int(self.unmet[row])]

    def _draw(self, most_steps: int | None) -> Program:
        task, program = self._task, Program(self._registers)
        for signal, value in task.draws.items():
            program.assign({signal: value})
        if most_steps:
            program.assign({LAST_TICK: apply("min", LAST_TICK, TICK + most_steps)})
        self._sample_trip(program)
        for column, (name, value) in enumerate(task.parameters.items()):
            variable = task.variables[name]
            inside = (value >= variable.minimum) * (value <= variable.maximum) * _finite(value)
            program.require(inside, f"the parameter '{name}' is not a number within its declared range")
            program.do("write_parameter", value, column)
        for column, variable in enumerate(task.driven):
            first = task.inputs.get(variable.name, node(variable.start))
            # What depends on the plant or on the past has its start value during initialisation.
            unknown = any(
                each.lag or each.source in (Source.PLANT, Source.ACTION) for each in signals([first])
            )
            program.do("write_input", variable.start if unknown else first, column)
        return program

    def _begin(self) -> Program:
        """At the start, the past of each signal is its first value."""
        program = Program(self._registers)
        program.assign({Signal(Source.ACTION, each.name): each.start for each in self._task.commands})
        program.assign({signal: 0 for signal in self._depths if signal.source is Source.DWELL})
        # An input that uses its own past starts from the plant's start value.
        program.assign(
            {Signal(Source.INPUT, name): self._task.variables[name].start for name in self._task.inputs}
        )
        self._read_plant(program)
        past = {now.ago(lag): now for now, depth in self._depths.items() for lag in range(1, depth + 1)}
        program.assign(past)
        self._compute_inputs(program)
        program.assign(past)
        if self._task.sensors.channels:
            self._sense(program)
            program.assign(past)
        self._observe(program)
        program.assign(dict.fromkeys(self._report, 0.0) | {self._report[NOW]: TIME})
        return program

    def _decode(self, direct: Sequence[str] | None) -> Program:
        """Changes nothing that lasts, so a bad action in one row spoils no other."""
        task, program = self._task, Program(self._registers)
        actions, given = task.actions, dict(zip(direct or (), self._action, strict=False))
        for name, value in given.items():
            program.require(_finite(value), f"the action for '{name}' is not finite")
        commands: list[Operand] = [given.get(name, task.variables[name].start) for name in task.file.actions]
        if direct is None:
            order = [*actions.continuous, *actions.discrete]
            for position, (actuator, value) in enumerate(zip(order, self._action, strict=True)):
                name, count = actuator.variable.name, len(actuator.values)
                if position < len(actions.continuous):
                    program.require(_finite(value), f"the action for '{name}' is not finite")
                else:
                    valid = (value >= 0) * (value < count) * apply("equal", value, apply("floor", value))
                    program.require(valid, f"the action for '{name}' is not an index from 0 to {count - 1}")
            commands = [*actions.decode(self._action)]
        program.assign(dict(zip(map(pending, task.file.actions), commands, strict=True)))
        program.assign({pending(name): given.get(name, tree) for name, tree in task.mapped.items()})
        return program

    def _command(self) -> Program:
        task, program = self._task, Program(self._registers)
        for actuator in task.actions.actuators:
            program.assign(actuator.after(pending(actuator.variable.name)))
        self._age(program, commands=True)
        program.assign({Signal(Source.ACTION, each.name): pending(each.name) for each in task.commands})
        for column, variable in enumerate(task.outputs):
            program.do("write_input", Signal(Source.ACTION, variable.name, task.file.plant.delay), column)
        for column, name in enumerate(task.inputs, len(task.outputs)):
            program.do("write_input", Signal(Source.INPUT, name), column)
        for column, constant in enumerate(task.constants, len(task.driven)):
            program.do("write_input", constant, column)
        return program

    def _advance(self) -> list[tuple[Program, list[Hook]]]:
        """The programs of a step's outcome, each with the Python functions that follow it."""
        task, stages = self._task, []

        def pause_for(hooks: list[Hook], program: Program) -> Program:
            for hook in hooks:
                arguments = _slots(hook.label, len(hook.arguments))
                program.assign(dict(zip(arguments, hook.arguments.values(), strict=True)))
            stages.append((program, hooks))
            return Program(self._registers)

        program = Program(self._registers)
        self._age(program, commands=False)
        program.assign({TICK: TICK + 1})
        self._sample_trip(program)
        self._read_plant(program)
        for name in task.mapped:
            program.require(_finite(Signal(Source.ACTION, name)), f"inputs.{name} is not finite")
        self._compute_inputs(program)
        self._sense(program)
        if task.hooks[Moment.OUTCOME]:
            program = pause_for(task.hooks[Moment.OUTCOME], program)

        ended = any_of([apply("read_ended"), *task.breaches.values(), *task.endings.values()])
        program.assign({LAST_STEP: any_of([ended, TICK >= TRIP_TICKS])})
        if task.hooks[Moment.REWARD]:
            program = pause_for(task.hooks[Moment.REWARD], program)

        for name, term in task.terms.items():
            program.require(_finite(term), f"reward.{name} is not finite")
        self._observe(program)
        # The end of a trip that carries a terminal cost is final. A plain time limit is not.
        terminated = LAST_STEP if LAST_STEP in signals(task.trees) else ended
        surcharged = [breach for key, breach in task.breaches.items() if task.file.limits[key].surcharge]
        report: dict[int, Operand] = {
            REWARD: total(task.terms.values()),
            TERMINATED: terminated,
            TRUNCATED: (TICK >= LAST_TICK) * negation(terminated),
            NOW: TIME,
            VIOLATIONS: total(task.breaches.values()),
            STEPS_CUT: any_of(surcharged) * (LAST_TICK - TICK + 1),
            **dict(enumerate(task.terms.values(), FIRST_TERM)),
        }
        program.assign({self._report[column]: value for column, value in report.items()})
        return [*stages, (program, [])]

    def _advance_with_hooks(self) -> int:
        active = self._ports.active
        everyone, stopped = active.copy(), 0
        for run, hooks in self._stages:
            stopped += run()
            active &= self.unmet == 0
            for hook in hooks if active.any() else ():
                self._values[active, self._registers.of(hook.result)] = hook(
                    self._hook_arguments[hook.label][active]
                )
        active[:] = everyone
        return stopped

    def _age(self, program: Program, commands: bool) -> None:
        for signal, depth in self._depths.items():
            if (signal.source is Source.ACTION) == commands:
                for lag in range(depth, 0, -1):
                    program.assign({signal.ago(lag): signal.ago(lag - 1)})

    def _sample_trip(self, program: Program) -> None:
        program.assign({TIME: self._task.trip.time(TICK)})
        samples = self._task.vocabulary.cycle_signals
        program.assign({signal: value for signal, value in samples.items() if signal in self._depths})

    def _read_plant(self, program: Program) -> None:
        names = (Signal(Source.PLANT, variable.name) for variable in self._outputs)
        program.assign({signal: apply("read_output", column) for column, signal in enumerate(names)})

    def _compute_inputs(self, program: Program) -> None:
        for name, value in self._task.inputs.items():
            program.require(_finite(value), f"inputs.{name} is not finite")
        program.assign({Signal(Source.INPUT, name): value for name, value in self._task.inputs.items()})

    def _sense(self, program: Program) -> None:
        channels = self._task.sensors.channels
        program.assign({Signal(Source.SENSOR, name): each.reading for name, each in channels.items()})

    def _observe(self, program: Program) -> None:
        task = self._task
        for name, value in task.observations.items():
            program.require(_finite(value), f"observations.{name} is not finite")
        seen = [*task.observations.values(), *task.actions.masks, *self._watched]
        program.assign(dict(zip(self._seen, seen, strict=True)))
