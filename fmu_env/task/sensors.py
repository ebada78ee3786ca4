"""The [sensors] of a task: what each reads, and the controller's expressions in terms of those readings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fmu_env.errors import TaskError
from fmu_env.task.cycles.trip import TICK
from fmu_env.task.draws import drawn
from fmu_env.task.expressions.calculus import derivative
from fmu_env.task.expressions.names import Moment, Vocabulary
from fmu_env.task.expressions.parsing import parse
from fmu_env.task.expressions.tree import (
    Constant,
    Node,
    Operation,
    Signal,
    Source,
    apply,
    earlier,
    folded,
    node,
    ordered,
    signals,
    substitute,
)
from fmu_env.task.schema import Sensor
from fmu_env.variables import Variable, units_differ

ARITHMETIC = ("add", "subtract", "multiply", "divide")


@dataclass(frozen=True)
class Channel:
    """One sensor."""

    variable: Variable
    """Its port of the controller."""
    true: Node
    reading: Node


class Sensors:
    """`inputs` are the trees of the task's [inputs], since a sensor of one measures its expression too."""

    def __init__(self, vocabulary: Vocabulary, inputs: Mapping[str, Node]) -> None:
        self._vocabulary, self._inputs = vocabulary, inputs
        self.channels: dict[str, Channel] = {}

    def add(self, name: str, sensor: Sensor) -> None:
        vocabulary = self._vocabulary
        true, draws = parse(sensor.expr, vocabulary.scope(Moment.SENSING)), vocabulary.scope(Moment.RESET)
        if name in vocabulary.variables:
            own, given = self._forms([parse(f"var({name!r})", vocabulary.scope(Moment.SENSING)), true], {})
            if own != given:
                raise TaskError("a sensor with the name of a plant's variable measures just that. Rename it.")
        real = Variable(name, -1, "Real", "input", "continuous", description=f"Measures {sensor.expr}")
        reading = earlier(true, sensor.delay)
        if sensor.bias:
            reading += drawn(sensor.bias, draws, real)
        if sensor.noise:
            reading += sensor.noise * apply("noise", draws.random(), TICK)
        if sensor.resolution:
            reading = apply("round", reading / sensor.resolution) * sensor.resolution
        self.channels[name] = Channel(self._port(real, sensor, true), true, reading)

    def measured(self, tree: Node) -> Node:
        """The tree with readings in place of all that sensors measure."""
        if not self.channels or not self.unmeasured(tree):
            return tree
        (tree,), numbers = self._with_inputs([tree]), dict[object, int]()
        known: dict[int, Node] = {}
        for lag in {each.lag for each in signals([tree])}:
            for quantity, reading in self._quantities():
                known.setdefault(self._forms([earlier(quantity, lag)], numbers)[0], earlier(reading, lag))
        parts, rebuilt = ordered([tree]), dict[Node, Node]()
        for part, form in zip(parts, self._forms(parts, numbers), strict=True):
            rebuilt[part] = part
            if form in known:
                rebuilt[part] = known[form]
            elif isinstance(part, Operation):
                rebuilt[part] = Operation(part.name, tuple(rebuilt[each] for each in part.operands))
        return rebuilt[tree]

    def required(self, tree: Node) -> Node:
        """`measured`, for a controller that is wired to nothing else."""
        tree = self.measured(tree)
        if self.channels and (missing := self.unmeasured(tree)):
            names = dict.fromkeys(
                each.name.replace("_", ".", 1) if each.source is Source.CYCLE else each.name
                for each in missing
            )
            raise TaskError(
                f"the controller reads {', '.join(names)}, which no sensor measures."
                f" Its [sensors] are {', '.join(self.channels)}."
            )
        return tree

    def unmeasured(self, tree: Node) -> list[Signal]:
        """What the tree reads from outside the controller at each tick, other than by a sensor."""
        variables = self._vocabulary.variables
        outside = signals([tree], Source.PLANT, Source.INPUT, Source.CYCLE)
        return [
            each for each in outside if not (each.source is Source.PLANT and variables[each.name].is_fixed)
        ]

    def _quantities(self) -> Iterator[tuple[Node, Node]]:
        """What is measured, and from which reading. A sensor in another unit gives its signal too."""
        converted = []
        for name, channel in self.channels.items():
            (true,), reading = self._with_inputs([channel.true]), Signal(Source.SENSOR, name)
            if not self.unmeasured(true):
                continue
            yield true, reading
            leaf, *others = signals([true])
            is_arithmetic = all(x.name in ARITHMETIC for x in ordered([true]) if isinstance(x, Operation))
            gain = folded(derivative(true, leaf))
            if is_arithmetic and not others and not leaf.lag and isinstance(gain, Constant) and gain.value:
                converted.append((leaf, (reading - folded(substitute([true], {leaf: node(0)})[0])) / gain))
        yield from converted

    def _with_inputs(self, trees: Sequence[Node]) -> list[Node]:
        """With each input's expression in its place, unless that looks into the past."""
        meaning: dict[Node, Node] = {
            each: earlier(self._inputs[each.name], each.lag)
            for each in signals(trees, Source.INPUT)
            if not any(x.lag or x.source is Source.ACTION for x in signals([self._inputs[each.name]]))
        }
        return substitute(trees, meaning)

    def _forms(self, trees: Sequence[Node], numbers: dict[object, int]) -> list[int]:
        """A number for each tree, which is the same for trees that are written alike."""
        trees, forms = self._with_inputs(trees), dict[Node, int]()
        for part in ordered(trees):
            key: object = part.value if isinstance(part, Constant) else part
            if isinstance(part, Operation):
                key = part.name, *(forms[each] for each in part.operands)
            forms[part] = numbers.setdefault(key, len(numbers))
        return [forms[tree] for tree in trees]

    def _port(self, real: Variable, sensor: Sensor, true: Node) -> Variable:
        """A sensor of one variable has its unit, and its type if it adds no error."""
        if not (isinstance(true, Signal) and true.source in (Source.PLANT, Source.INPUT, Source.ACTION)):
            return replace(real, unit=sensor.unit)
        own = self._vocabulary.variables[true.name]
        if units_differ(sensor.unit, own.unit):
            raise TaskError(
                f"the plant gives '{own.name}' in {own.unit}, and `unit` converts nothing."
                f" For {sensor.unit}, write the factor in `expr`."
            )
        port = replace(real, unit=sensor.unit or own.unit, description=own.description or real.description)
        is_exact = not (sensor.noise or sensor.bias or sensor.resolution)
        return replace(port, type=own.type, items=own.items) if is_exact else port
