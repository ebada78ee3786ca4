"""How tables show the figures, in the terminal and in the report."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

type Results = Sequence[Mapping[str, Any]]


class Group(Enum):
    NAME = auto()
    MAIN = auto()
    DETAIL = auto()


class Column(NamedTuple):
    key: str
    heading: str
    unit: str = ""
    format: str = ""
    group: Group = Group.MAIN
    scale: float = 1

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.heading, self.unit)))

    def text(self, result: Mapping[str, Any]) -> str:
        match result.get(self.key):
            case None:
                return "-"
            case bool(flag):
                return "yes" if flag else "no"
            case str(name):
                return name
            case dict(values):
                return case_label(values)
            case number:
                return format(number * self.scale, self.format or _total_format(number * self.scale))


def case_label(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key.removeprefix('parameters.').removeprefix('calibration.')}={x}" for key, x in values.items()
    )


def _total_format(number: float) -> str:
    return ",.0f" if abs(number) >= 1e4 else ",.1f" if abs(number) >= 100 else "z.2f"


COLUMNS = (
    Column("controller", "Controller", group=Group.NAME),
    Column("cycle", "Cycle", group=Group.NAME),
    Column("case", "Case", group=Group.NAME),
    Column("fuel_g", "Fuel", "g"),
    Column("fuel_corrected_g", "Corrected", "g"),
    Column("energy_j", "Energy", "Wh", scale=1 / 3600),
    Column("energy_corrected_j", "Corrected", "Wh", scale=1 / 3600),
    Column("soc_final", "Final SOC", "", ".4f"),
    Column("gap_to_dp_percent", "Gap to DP", "%", "z.2f"),
    Column("dp_model_error_percent", "Model error", "%", "z.2f"),
    Column("raw_gap_to_dp_percent", "Raw gap", "%", "z.2f"),
    Column("valid", "Valid"),
    Column("worst_case", "Worst"),
    Column("switch_cost", "Switch cost", group=Group.DETAIL),
    Column("fuel_l_per_100km", "", "L/100 km", ".2f", Group.DETAIL),
    Column("fuel_kg_per_100km", "", "kg/100 km", ".3f", Group.DETAIL),
    Column("energy_kwh_per_100km", "", "kWh/100 km", ".2f", Group.DETAIL),
    Column("mpg", "", "MPG", ".1f", Group.DETAIL),
    Column("mpge", "", "MPGe", ".1f", Group.DETAIL),
    Column("engine_starts", "Starts", "", ",.0f", Group.DETAIL),
    Column("shifts", "Shifts", "", ",.0f", Group.DETAIL),
    Column("battery_wear", "Wear", "ppm", ",.1f", Group.DETAIL, 1e6),
    Column("nox_g", "NOx", "g", ".3f", Group.DETAIL),
    Column("return", "Return", "", "z.5g", Group.DETAIL),
    Column("limit_violations", "Breaches", "", ",.0f", Group.DETAIL),
    Column("constraint_breaches", "Forbidden commands", "", ",.0f", Group.DETAIL),
)


RESERVED_FIGURES = {each.key for each in COLUMNS} | {
    *("duration_s", "distance_m", "speed_error_max_mps", "invalid_reason"),
    *("variant", "seed", "run", "error", "signals"),
}
"""Any other figure of a result is one of the task's [metrics]."""


def column_of(key: str) -> Column:
    """For any figure, also one that the usual tables do not show."""
    return next((each for each in COLUMNS if each.key == key), Column(key, key, format="z.5g"))


def shown_columns(results: Results) -> list[Column]:
    metrics = dict.fromkeys(key for result in results for key in result if key not in RESERVED_FIGURES)
    known = [each for each in COLUMNS if any(result.get(each.key) is not None for result in results)]
    return known + [column_of(key) for key in metrics]


def figure_tables(results: Results, width: int) -> list[list[Column]]:
    """The columns of one table, or of two where one would be wider than so many characters."""
    columns = shown_columns(results)
    names, main, details = ([each for each in columns if each.group is group] for group in Group)
    needed = sum(2 + max(map(len, [each.title, *map(each.text, results)])) for each in columns)
    return [columns] if needed <= width or not main else [names + main, names + details]


def invalid_runs(results: Results) -> list[str]:
    """A sentence for each."""
    return [
        f"{' on '.join(filter(None, (each['controller'], each.get('cycle'))))}"
        f"{f' with {case_label(each["case"])}' if 'case' in each else ''} is invalid: {reason}"
        for each in results
        if (reason := each.get("invalid_reason"))
    ]
