"""Controller graphs for tests, shaped like exported policies but built without torch."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fmu_env.controllers.interface import Interface, Port
from fmu_env.export.graphs.graph import INTERFACE_KEY, Graph

ODD_NAMES = ('a"b\\c */ ??/ %s%n #r0#', "<b>&amp;'x'</b> {{ 7*7 }}", "der(größe[1, 2]).速度", "time")


class Builder:
    """Collects ONNX nodes. Operands are tensor names, or numbers and arrays that become constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *operands: object, **attributes: object) -> str:
        result = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, map(self._name, operands), [result], **attributes))
        return result

    def _name(self, operand: object) -> str:
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def column(self, tensor: str, index: int) -> str:
        return self("Gather", tensor, [index], axis=1)

    def network(self, features: list[str], widths: list[int], seed: int = 0) -> str:
        """A float32 ReLU network with random weights, from float64 columns."""
        rng = np.random.default_rng(seed)
        x, size = self("Cast", self("Concat", *features, axis=1), to=TensorProto.FLOAT), len(features)
        for layer, width in enumerate(widths):
            weights = rng.normal(0, (2 / size) ** 0.5, (width, size)).astype(np.float32)
            bias = rng.normal(0, 0.1, width).astype(np.float32)
            x, size = self("Gemm", self("Relu", x) if layer else x, weights, bias, transB=1), width
        return x

    def choice(self, scores: str, values: list[float]) -> str:
        return self("Gather", values, self("ArgMax", scores, axis=1, keepdims=1))

    def save(self, path: Path, interface: Interface, commands: list[str], next_state: list[str]) -> Graph:
        self.nodes.append(helper.make_node("Concat", commands, ["commands"], axis=1))
        self.nodes.append(helper.make_node("Concat", next_state or ["state"], ["next_state"], axis=1))
        sizes = {
            "signals": len(interface.inputs) + len(interface.parameters),
            "state": interface.state_size,
            "commands": len(interface.outputs),
            "next_state": interface.state_size,
        }
        rows = [helper.make_tensor_value_info(name, TensorProto.DOUBLE, [1, n]) for name, n in sizes.items()]
        model = _model(helper.make_graph(self.nodes, "policy", rows[:2], rows[2:], self.constants))
        helper.set_model_props(model, {INTERFACE_KEY: interface.model_dump_json()})
        onnx.save(model, path)
        return Graph(path)


def truck(path: Path, seed: int = 0, width: int = 64) -> Graph:
    """The size and shape of the truck's default policy. The state is the tick and the last `engine_on`."""
    op = Builder()
    soc, distance, demand, speed, trip = (op.column("signals", index) for index in range(5))
    tick, was_on = op.column("state", 0), op.column("state", 1)
    features = [
        op("Mul", op("Sub", soc, 0.5), 3.0),
        op("Min", op("Div", distance, trip), 1.0),
        op("Div", demand, 2e5),
        op("Div", op("Sqrt", speed), 15.0),
        op("Sin", tick),
        was_on,
    ]
    raw = op.network(features, [width, width, 4], seed)
    on = op.choice(op("Gather", raw, [0, 1], axis=1), [0.0, 1.0])
    unit = op("Cast", op("Tanh", op("Gather", raw, [2, 3], axis=1)), to=TensorProto.DOUBLE)
    interface = Interface(
        inputs=(
            Port(name="soc", start=0.85, description="State of charge"),
            Port(name="distance", unit="m"),
            Port(name="power_demand", unit="W"),
            Port(name="shaft_speed", unit="rad/s"),
        ),
        parameters=(Port(name="trip_distance", start=165e3, unit="m"),),
        outputs=(
            Port(name="engine_on", type="Boolean"),
            Port(name="engine_speed", unit="rad/s", minimum=80, maximum=220),
            Port(name="engine_torque", unit="N.m", minimum=0, maximum=1500),
        ),
        state_size=2,
        step=1.0,
        origin={"task": "series-truck", "agent": "ppo"},
    )
    scaled = op("Add", op("Mul", unit, [70.0, 750.0]), [150.0, 750.0])
    return op.save(path, interface, [on, scaled], [op("Add", tick, 1.0), on])


def truck_signals(samples: int) -> np.ndarray:
    return np.random.default_rng(1).uniform([0.1, 0, -3e5, 0, 1e5], [0.9, 1e5, 3e5, 220, 1e5], (samples, 5))


def accumulator(path: Path, step: float = 0.1) -> Graph:
    """Shows each sample that it takes: `total` sums `gain * u`, `count` counts, and `root` is √u up to 3."""
    op = Builder()
    u, gain = op.column("signals", 0), op.column("signals", 1)
    total = op("Add", op.column("state", 0), op("Mul", gain, u))
    count = op("Add", op.column("state", 1), 1.0)
    interface = Interface(
        inputs=(Port(name="u", start=1),),
        parameters=(Port(name="gain", start=1),),
        outputs=(
            Port(name="total"),
            Port(name="count", type="Integer"),
            Port(name="root", minimum=0.5, maximum=3),
        ),
        state_size=2,
        step=step,
    )
    return op.save(path, interface, [total, count, op("Sqrt", u)], [total, count])


def switches(path: Path) -> Graph:
    """Passes the Booleans `a`, `b` and `c`, the last a parameter, to `x`, `y` and `z`."""
    a, b, c, x, y, z = (Port(name=name, type="Boolean") for name in "abcxyz")
    interface = Interface(inputs=(a, b), parameters=(c,), outputs=(x, y, z), state_size=0, step=0.1)
    return Builder().save(path, interface, ["signals"], [])


def every_type(path: Path) -> Graph:
    """Passes an input of each type to an output of that type, and has odd text wherever text goes."""
    types = ["Real", "Integer", "Boolean", "Enumeration", "Float32", "Float64"]
    types += [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
    items = {ODD_NAMES[0]: 2, ODD_NAMES[1]: 5}

    def port(name: str, type: str) -> Port:
        text = ODD_NAMES[1] + "\n\x01"
        return Port(name=name, type=type, unit=ODD_NAMES[1], description=text, items=items)

    interface = Interface(
        inputs=tuple(port(f"{ODD_NAMES[0]} {type}", type) for type in types),
        parameters=tuple(port(name, "Real") for name in ODD_NAMES),
        outputs=tuple(port(f"{ODD_NAMES[2]} {type}", type) for type in types),
        state_size=0,
        step=0.5,
        origin={ODD_NAMES[0]: ODD_NAMES[1]},
    )
    op = Builder()
    return op.save(path, interface, [op("Slice", "signals", [0], [len(types)], [1])], [])


def blind(path: Path) -> Graph:
    """Has no inputs and no parameters. It puts out the cosine of its tick."""
    op = Builder()
    interface = Interface(inputs=(), parameters=(), outputs=(Port(name="y"),), state_size=1, step=2.0)
    return op.save(path, interface, [op("Cos", "state")], [op("Add", "state", 1.0)])


def episode(graph: Graph, signals: np.ndarray) -> np.ndarray:
    """The graph's own commands for these signals, one row a sample."""
    state, rows = graph.initial_state(), []
    for row in signals:
        commands, state = graph(row, state)
        rows.append(commands)
    return np.array(rows)


def features(path: Path) -> Graph:
    """Every operator that expressions use, in float64, on the inputs `a` and `b`."""
    op = Builder()
    a, b = op.column("signals", 0), op.column("signals", 1)
    results = [op(name, a) for name in ("Abs", "Exp", "Sin", "Cos", "Tanh", "Floor", "Round", "Neg")]
    results += [op(name, a, b) for name in ("Min", "Max", "Div")]
    results += [
        op("Pow", op("Abs", a), b),
        op("Log", op("Abs", b)),
        op("Where", op("Less", a, b), a, op("Mul", b, 2.0)),
        op("Cast", op("GreaterOrEqual", a, b), to=TensorProto.DOUBLE),
        op("Sub", op("Add", a, 1e15), 1e15),  # Rounds to eighths, unless the compiler reassociates it.
    ]
    outputs = tuple(Port(name=f"y{index}") for index in range(len(results)))
    inputs = (Port(name="a"), Port(name="b", start=1))
    return op.save(
        path, Interface(inputs=inputs, parameters=(), outputs=outputs, state_size=0, step=1), results, []
    )


def gearbox(path: Path, threshold: float = 0.5) -> Graph:
    """Shifts up for good each time `x` exceeds the threshold, and puts out a steep function of delta(x)."""
    op = Builder()
    x, gear, last_x = op.column("signals", 0), op.column("state", 0), op.column("state", 1)
    scores = op("Concat", op("Add", op("Mul", x, 0.0), threshold), x, axis=1)
    gear = op("Add", gear, op.choice(scores, [0.0, 1.0]))
    rate = op("Add", op("Mul", op("Sub", x, last_x), 1e4), op("Mul", gear, 0.01))
    outputs = (Port(name="gear", type="Integer"), Port(name="rate", minimum=-1, maximum=1))
    interface = Interface(inputs=(Port(name="x"),), parameters=(), outputs=outputs, state_size=2, step=1)
    return op.save(path, interface, [gear, op("Clip", rate, -1.0, 1.0)], [gear, x])


def linear_policy(path: Path, observations: int, actions: int) -> Path:
    """Not a controller's graph, but another tool's policy: from an observation to a flat action."""
    op = Builder()
    weights = np.random.default_rng(0).normal(0, 0.5, (observations, actions)).astype(np.float32)
    ends = {"observation": observations, op("Tanh", op("MatMul", "observation", weights)): actions}
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, n]) for name, n in ends.items())
    onnx.save(_model(helper.make_graph(op.nodes, "policy", [first], [last], op.constants)), path)
    return path


def _model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
