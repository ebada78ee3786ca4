"""The reward forms of the powertrain literature, as templates of ordinary task expressions.

`{name}` stands for one of the preset's weights, one of `Vehicle.preset_values`, or an entry of `DERIVED`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

type Value = float | str


@dataclass(frozen=True)
class Preset:
    """Each term is a cost: the reward is minus `weight` times it. `weight` is 1 unless listed.

    A term with the name of a weight is multiplied by that too, and is left out where it is zero.
    """

    terms: Mapping[str, str]
    weights: Mapping[str, Value] = field(default_factory=dict)
    beside_fuel: bool = False
    """As a whole reward, it comes with the fuel term."""
    optional: tuple[str, ...] = ()
    """Terms that are left out on a vehicle without their signal."""
    limits_soc: bool = False
    """The episode ends where the SOC leaves `low` to `high`."""
    unit: str | None = "{weight}"
    """What it counts for a gram of fuel, or without fuel for a kJ. None if it puts no price on them."""


# Of several forms, the first that the vehicle has the keys for. Costs are in grams, or in kJ without fuel.
DERIVED: dict[str, tuple[str, ...]] = {
    "cost": ("delta({fuel_g})", "delta({energy_j}) / 1000"),
    "cost_per_j": ("1000 / {heating_value}",),
    "cost_per_soc": ("{fuel_g_per_soc}", "{energy_j_per_soc} / 1000"),
    "peak_rate": ("{max_fuel_rate_g}", "{max_power} / 1000"),
    "drawn": ("delta({drawn_j})", "{capacitor_power} * dt", "{battery_power} * dt"),
    "electricity_j": ("delta({energy_j}) + {drawn}", "{drawn}"),
    "reference": ("{soc_reference}", "({soc_window[0]} + {soc_window[1]}) / 2", "{soc_start}"),
    # How far from its target the SOC may stray before a default charge term outweighs the fuel saved.
    "slack": ("({soc_window[1]} - {soc_window[0]}) / 8", "0.05"),
    "soc_error": ("{soc} - {target}",),
    "unit_price": ("{fuel_price} * {kg_per_cost}", "{electricity_price} / 3600"),
    # SA-SAC maps its reward from [-worst, bonus] onto [-1, 1].
    "worst": ("{fuel} * {soc0}**2 + 100 * ({below} * {low} + {tracking} * ({ceiling} - {low}))",),
    "gain": ("2 / ({bonus} + {worst})",),
}

_FUEL = {"fuel": "{cost}"}
_IN_KJ = "{weight} / {cost_per_j} / 1000"
_TARGET = {"target": "{reference}"}
# Over 100 s, the horizon of a discount of 0.99 a second, the slope at `slack` equals the equivalence factor.
_QUADRATIC = {"weight": "{cost_per_soc} / (200 * {slack})", **_TARGET}
_MONEY = {
    "fuel": "{fuel_price} * delta({fuel_g}) / 1000",
    "electricity": "{electricity_price} * {electricity_j} / 3.6e6",
}
_PRICES: dict[str, Value] = {"weight": 100, "fuel_price": "{price_per_kg}", "electricity_price": 0.15}
_TRACKING: dict[str, Value] = {
    "error": "{speed} - cycle.speed",
    "comfort": 0,
    "acceleration": "delta({speed}) / dt",
}


def _charge(term: str, weights: Mapping[str, Value]) -> Preset:
    return Preset({"charge": f"dt * {term}"}, weights, beside_fuel=True, unit=None)


def _blend(name: str, term: str, **weights: Value) -> Preset:
    terms = {"fuel": "{kappa} * {cost}", name: "(1 - {kappa}) * {scale} * " + term}
    return Preset(terms, {"kappa": 0.5, **weights})


def _sa_sac(bonus: float, tracking: float) -> Preset:
    terms = {
        "fuel": "{gain} * {soc0}**2 * {cost} / dt / {peak_rate}",
        "below": "{gain} * 100 * max({low} - {soc}, 0)",
        "bonus": "-{gain} * ({low} <= {soc} <= {high})",
        "above": "{gain} * 100 * max({soc} - {ceiling}, 0)",
        "tracking": "{gain} * 100 * abs({soc_error})",
        "offset": "1 - {gain} * {worst}",
    }
    line = "where({soc0} > {high}, {ceiling} + ({low} - {ceiling}) * trip.progress, {reference})"
    levels = {"low": "{soc_window[0]}", "high": "{soc_window[1]}", "soc0": "{soc_start}", "target": line}
    weights = {"fuel": 5, "below": 15, "bonus": bonus, "above": 10, "tracking": tracking, "ceiling": 0.85}
    return Preset(terms, {**weights, **levels}, unit=None)


PRESETS: dict[str, Preset] = {
    "fuel": Preset(_FUEL),
    "equivalent-fuel": Preset(
        {**_FUEL, "charge": "{factor} * {cost_per_j} * {drawn}"}, {"factor": "{equivalence_factor}"}
    ),
    "soc-rate": Preset({**_FUEL, "charge": "-{price} * delta({soc})"}, {"price": "{cost_per_soc}"}),
    "fuel-saved": Preset(
        {**_FUEL, "engine_only": "-{baseline} * dt", "terminal": "last_step * {soc_error}**2"},
        {
            "baseline": "{cost_per_j} * max({demand_power}, 0) / {efficiency}",
            "efficiency": "0.8 / {equivalence_factor}",
            "terminal": "{cost_per_soc} / (2 * {slack})",
            **_TARGET,
        },
    ),
    "tanh": Preset(
        {"tanh": "tanh({fuel} * {cost} / dt + {charge} * abs({soc_error}))"},
        {"fuel": "1 / {peak_rate}", "charge": "0.1 / {slack}", **_TARGET},
        unit="{weight} * {fuel} / dt",
    ),
    "soc-absolute": _charge("abs({soc_error})", {"weight": "{cost_per_soc} / 50", **_TARGET}),
    "soc-quadratic": _charge("{soc_error}**2", _QUADRATIC),
    "soc-deficit": _charge("min({soc_error}, 0)**2", _QUADRATIC),
    "soc-band": _charge(
        "({soc} < {low} or {soc} > {high}) * {soc_error}**2",
        {**_QUADRATIC, "low": "{target}", "high": "{target} + 0.25"},
    ),
    "sa-sac-paper": _sa_sac(bonus=2.5, tracking=0),
    "sa-sac-code": _sa_sac(bonus=50, tracking=3),
    "drivability": Preset(
        {"start": "delta({engine_starts})", "shift": "delta({shifts})"},
        {"start": "0.1 * {peak_rate}", "shift": "0.02 * {peak_rate}"},
        beside_fuel=True,
        optional=("start", "shift"),
        unit=None,
    ),
    "power": Preset({"fuel": "{cost} / {cost_per_j} / 1000", "battery": "{drawn} / 1000"}, unit=_IN_KJ),
    "losses": Preset({"losses": "{loss_power} * dt / 1000"}, unit=_IN_KJ),
    "money": Preset(_MONEY, _PRICES, optional=("fuel",), unit="{weight} * {unit_price}"),
    "money-wear": Preset(
        {**_MONEY, "wear": "{battery_price} * delta({battery_wear})"},
        {**_PRICES, "battery_price": "150 * {battery_kwh}"},
        optional=("fuel",),
        unit="{weight} * {unit_price}",
    ),
    "tracking-absolute": Preset(
        {"tracking": "dt * abs({error})", "comfort": "dt * abs({acceleration})"}, _TRACKING, unit=None
    ),
    "tracking-quadratic": Preset(
        {"tracking": "dt * {error}**2", "comfort": "dt * {acceleration}**2"}, _TRACKING, unit=None
    ),
    "fuel-nox": _blend("nox", "delta({nox_g})", scale=1000),
    "fuel-wear": _blend("wear", "delta({battery_wear})", scale="2e6 * {peak_rate}"),
    "fuel-thermal": _blend(
        "heat", "dt * max({battery_temperature} - {limit}, 0)**2", scale="0.01 * {peak_rate}", limit=308.15
    ),
    "soc-limit": Preset(
        {"breach": "{soc} < {low} or {soc} > {high}"},
        {"weight": "100 * {peak_rate}", "low": "{soc_floor}", "high": "{soc_ceiling}"},
        beside_fuel=True,
        limits_soc=True,
        unit=None,
    ),
}
