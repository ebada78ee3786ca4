"""The [vehicle] table of a task file."""

from typing import Any, Self

from pydantic import model_validator

from fmu_env.task.tables import Expression, Positive, Table

SUSTAINING_MARGIN = 0.2
SIGNAL_UNITS = {
    **dict.fromkeys(("fuel_g", "nox_g"), "g"),
    **dict.fromkeys(("energy_j", "drawn_j"), "J"),
    **{f"{name}_power": "W" for name in ("demand", "source", "battery", "capacitor", "loss")},
    **{"speed": "m/s", "distance": "m", "engine_speed": "rad/s", "engine_torque": "N.m"},
    **{"fuel_rate_g": "g/s", "battery_temperature": "K", "battery_kwh": "kWh"},
}


class Vehicle(Table):
    """The signals from which a vehicle's figures are taken. Totals count up from any start.

    `soc` is the store that the controller manages. The cost is `fuel_g`, or `energy_j` without fuel.
    Units are SI, but for names that end in `_g` (grams, or grams a second) or `_kwh`, and the density.
    """

    fuel_g: Expression | None = None
    energy_j: Expression | None = None
    soc: Expression
    speed: Expression | None = None
    distance: Expression | None = None
    engine_starts: Expression | None = None
    soc_window: tuple[float, float] | None = None
    soc_range: tuple[float, float] = (0.1, 0.9)
    fuel_g_per_soc: Positive | None = None
    energy_j_per_soc: Positive | None = None

    shifts: Expression | None = None
    nox_g: Expression | None = None
    battery_wear: Expression | None = None
    """The share of the battery's life that is used."""
    battery_temperature: Expression | None = None
    battery_kwh: Expression | None = None
    soc_start: Expression | None = None
    soc_reference: Expression | None = None
    """Where charge terms and the classical controllers want the SOC to be now."""
    soc_slack: Expression | None = None
    """How far it may stray from there as a matter of course."""
    drawn_j: Expression | None = None
    """The energy drawn so far from the store that `soc` describes."""
    engine_speed: Expression | None = None
    engine_torque: Expression | None = None
    fuel_rate_g: Expression | None = None
    demand_power: Expression | None = None
    source_power: Expression | None = None
    """What the engine, the generator or the fuel cell gives towards the demand."""
    battery_power: Expression | None = None
    capacitor_power: Expression | None = None
    loss_power: Expression | None = None
    lag_cost: Expression | None = None
    """What falling behind the trace costs in a step, in grams or kJ. Reward presets add it."""

    fuel_density: Positive | None = None
    """In kg/L. A fuel without one is reported by mass."""
    heating_value: Positive | None = None
    price_per_kg: Positive = 1.3
    max_fuel_rate_g: Positive | None = None
    max_power: Positive | None = None
    """The fastest rise of `energy_j`."""
    equivalence_factor: Positive | None = None
    """The joules of fuel, or of `energy_j`, that are equivalent to a joule in the store."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.fuel_g is None) == (self.energy_j is None):
            raise ValueError("give fuel_g, or energy_j for a vehicle without fuel.")
        if any(bounds and bounds[0] >= bounds[1] for bounds in (self.soc_window, self.soc_range)):
            raise ValueError("soc_window and soc_range are [lowest, highest].")
        return self

    @property
    def signals(self) -> dict[str, str]:
        return {name: text for name, text in self if isinstance(text, str) and name != "lag_cost"}

    @property
    def preset_values(self) -> dict[str, float | str]:
        values = {name: value for name, value in self if isinstance(value, str | float)}
        values |= {f"soc_window[{index}]": bound for index, bound in enumerate(self.soc_window or ())}
        lowest, highest = self.soc_window or self.soc_range
        values |= {"soc_floor": lowest, "soc_ceiling": max(highest, self.soc_range[1])}
        return values | {"cost_per_j" if self.energy_j else "kg_per_cost": 1e-3}

    @property
    def cost_name(self) -> str:
        return "energy_j" if self.fuel_g is None else "fuel_g"

    @property
    def cost(self) -> str:
        return self.fuel_g or self.energy_j or ""

    @property
    def cost_per_soc(self) -> float | None:
        return self.fuel_g_per_soc if self.fuel_g else self.energy_j_per_soc

    def window(self, first_soc: float) -> tuple[float, float]:
        """Where the SOC must end."""
        return self.soc_window or (first_soc - SUSTAINING_MARGIN, first_soc + SUSTAINING_MARGIN)

    def target(self, first_soc: float) -> float:
        """The final SOC at which costs are compared: the start, or the middle of a window away from it."""
        lowest, highest = self.window(first_soc)
        return first_soc if lowest <= first_soc <= highest else (lowest + highest) / 2

    def corrected_cost(self, cost: Any, first_soc: float, last_soc: Any) -> Any:
        """The cost of ending at the target, by the task's fixed factor. None if it gives no factor."""
        factor = self.cost_per_soc
        return cost + (self.target(first_soc) - last_soc) * factor if factor else None

    def soc_at_no_cost(self, cost: float, last_soc: float) -> float:
        """Where a run would have ended on its store alone, by that factor."""
        return last_soc - cost / (self.cost_per_soc or 1e-300)
