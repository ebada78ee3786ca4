"""What went wrong in one instance, with what an engineer needs to repeat it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmu_env.fmi.exchange import Exchange
from fmu_env.fmi.setup import Wiring
from fmu_env.variables import Variable

BYSTANDER = "another instance in its process failed"


@dataclass(frozen=True)
class Failure:
    cause: str
    time: float
    inputs: dict[str, float]
    parameters: dict[str, float]
    log: tuple[str, ...] = ()

    @classmethod
    def at(
        cls,
        row: int,
        exchange: Exchange,
        wiring: Wiring,
        cause: str,
        log: Sequence[str] = (),
    ) -> Failure:
        def named(variables: Sequence[Variable], values: np.ndarray) -> dict[str, float]:
            return {variable.name: value for variable, value in zip(variables, values.tolist(), strict=True)}

        time = int(exchange.ticks[row]) * wiring.step
        inputs = named(wiring.inputs, exchange.inputs[row, : len(wiring.inputs)])
        parameters = named(wiring.parameters, exchange.parameters[row])
        return cls(cause, time, inputs, parameters, tuple(log))

    def or_log(self, printed: Callable[[], list[str]]) -> Failure:
        """Some plants print the cause, or log it without saying which instance they are."""
        return self if self.log else replace(self, log=tuple(printed()))

    def __str__(self) -> str:
        lines = [f"The plant failed at t = {self.time:.10g} s: {self.cause}."]
        for title, values in (("Inputs", self.inputs), ("Parameters", self.parameters)):
            if values:
                lines.append(f"{title}: " + ", ".join(f"{name} = {x:.10g}" for name, x in values.items()))
        if self.log:
            lines += ["The FMU's log:", *(f"  {message}" for message in self.log)]
        return "\n".join(lines)


def culprit(reports: Iterable[str]) -> str:
    """Of the reports of one step, the one that explains the others."""
    return min(reports, key=lambda report: BYSTANDER in report)
