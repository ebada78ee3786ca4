"""What a column's heading says: which quantity it holds, and in which unit."""

import keyword
import math
import re
import unicodedata
from dataclasses import dataclass, replace

RAW = "raw"  # as a unit, it keeps a column from being taken for time, speed or grade

# Words that leave the meaning of a name as it is. "Engine" or "wind" before "speed" would not.
_QUALIFIERS = {"actual", "car", "cyc", "cycle", "device", "elapsed", "gps", "local", "obd", "ref"}
_QUALIFIERS |= {"reference", "road", "target", "test", "total", "truck", "utc", "veh", "vehicle"}

VECTO_UNITS = {"<v>": "km/h", "<grad>": "%"}

_BRACKETED_UNIT = re.compile(r"(.*)[(\[{]([^()\[\]{}]*)[)\]}]")


def _words(text: str) -> list[str]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[A-Z]{2})", " ", unicodedata.normalize("NFKC", text)).lower()
    text = re.sub(r"\bm/s\b", "mps", text)
    text = re.sub(r"\bcyc(?=secs|mps|grade)", "cyc ", text)  # FASTSim's names, without their capitals
    return [word for word in re.findall(r"[^\W_]+|[%°‰]", text) if word not in ("in", "per", "of")]


def _plain_words(text: str) -> list[str]:
    return [word for word in _words(text) if word not in _QUALIFIERS]


def unit_key(text: str) -> str:
    """A unit as the tables below spell it: "km/h" is "kmh"."""
    return "".join(_plain_words(text))


@dataclass(frozen=True)
class Heading:
    name: str
    unit: str  # from brackets after the name, or from a row of units

    @classmethod
    def parse(cls, text: str, unit_below: str = "") -> Heading:
        text = " ".join(unicodedata.normalize("NFKC", text[:200]).lstrip("#").split())
        unit_below = unit_below[:200].strip("()[]{}")
        match = _BRACKETED_UNIT.fullmatch(text)
        if match and (not unit_below or _words(match[2]) == _words(unit_below)):
            return cls(match[1].strip() or match[2], match[2].strip())
        return cls(text, unit_below or VECTO_UNITS.get(text.lower(), ""))

    def __str__(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def is_qualified(self) -> bool:
        return not _QUALIFIERS.isdisjoint(_words(str(self)))

    @property
    def is_letter(self) -> bool:
        """Whether the name is only a symbol. T may be a temperature, and V a voltage."""
        return len((_plain_words(self.name) or [""])[0]) == 1

    def identifier(self, *, with_unit: bool = False) -> str:
        """The name by which expressions know the column."""
        text = (str(self) if with_unit else self.name).lower()
        name = "_".join(re.findall(r"\w+", text)).strip("_")
        if not name.isidentifier() or keyword.iskeyword(name):
            name = "column_" + re.sub(r"[^a-z0-9_]", "", name)
        return name.rstrip("_")


@dataclass(frozen=True)
class Quantity:
    """One of the columns that fmu-env converts. Names and units are lower-case words, run together."""

    key: str
    names: tuple[str, ...]
    units: dict[str, float]
    units_as_names: tuple[str, ...] = ()
    other_units: tuple[str, ...] = ()  # these mark another quantity of the same name

    def is_named_by(self, heading: Heading) -> bool:
        unit = unit_key(heading.unit)
        return self._unit_in_name(heading) is not None and unit not in (RAW, *self.other_units)

    def is_unit(self, text: str) -> bool:
        return unit_key(text) in self.units

    def stated_units(self, heading: Heading) -> list[str]:
        """The units that a heading gives, in its name and after it. They need not be known ones."""
        return list(filter(None, [self._unit_in_name(heading), unit_key(heading.unit)]))

    def _unit_in_name(self, heading: Heading) -> str | None:
        """What follows the quantity's name. None if the heading names something else."""
        words = _plain_words(heading.name)
        if "".join(words) in self.units_as_names:
            return "".join(words)
        for count in (2, 1):
            rest = "".join(words[count:])
            if "".join(words[:count]) in self.names and (not rest or rest in self.units):
                return rest
        return None


def _spellings(*units: tuple[float, str]) -> dict[str, float]:
    return {spelling: factor for factor, spellings in units for spelling in spellings.split()}


ANGLES = _spellings((math.pi / 180, "° deg degree degrees"), (1.0, "rad radians"))

TIME = Quantity(
    "time",
    ("time", "t", "timestamp", "datetime", "date", "zeit", "temps", "tiempo", "tempo"),
    _spellings(
        (1e-9, "ns nanoseconds"),
        (1e-6, "us μs microseconds"),
        (1e-3, "ms msec millis milliseconds"),
        (1.0, "s sec secs second seconds"),
        (60.0, "min mins minute minutes"),
        (3600.0, "h hr hrs hour hours"),
        (86400.0, "d day days"),
    ),
    units_as_names=("sec", "secs", "second", "seconds"),
    other_units=("k", "°c", "c", "degc", "°f", "degf", "nm"),
)
SPEED = Quantity(
    "speed",
    ("speed", "v", "vel", "velocity", "spd", "geschwindigkeit", "vitesse", "velocidad"),
    _spellings(
        (1.0, "mps ms ms1 msec meterssecond metressecond metersecond"),
        (1 / 3.6, "kmh kph kmph kmh1 kmhr kmhour kilometershour kilometreshour"),
        (0.44704, "mph mih mihr mileshour milesh"),
        (0.3048, "fts ftsec"),
        (1852 / 3600, "kn kt kts knots"),
    ),
    units_as_names=("mps", "kmh", "kph", "kmph", "mph"),
    other_units=("rpm", "1min", "rads", "v", "kv", "mv"),
)
GRADE = Quantity(
    "grade",
    ("grade", "slope", "gradient", "incline", "steigung", "pente"),
    _spellings(
        (1.0, "fraction ratio riserun 1 mm"),
        (0.01, "% pct percent"),
        (0.001, "‰ permille"),
    )
    | ANGLES,
)
QUANTITIES = (TIME, SPEED, GRADE)
# These count only where no column has one of the names above.
RARER_GRADE = replace(
    GRADE,
    names=("grad", "inclination", "neigung", "pendiente", "pendenza", "inclinación", "inclinação", "helling"),
)

_OF_HILLS = re.compile("grad|slop|incl|steig|neig|pend|pent|pitch|hill|elev|alti|^alt$|height|höhe|hoehe")
_NOT_OF_HILLS = re.compile(
    "soc|soh|charge|batt|thrott|pedal|accel|brak|clutch|load|torque|fuel|humid|temp|eff|duty|steer|yaw|roll"
    "|head|bear|cours|lat|lon|wind|timing"
)


def may_tell_of_hills(heading: Heading) -> bool:
    """By its name, or by the unit of a grade with a name that says nothing else."""
    words = _words(heading.name)
    if unit_key(heading.unit) == RAW:
        return False
    if any(_OF_HILLS.match(word) for word in words):
        return True
    has_unit = not {unit_key(heading.unit), *words[1:][-1:]}.isdisjoint(GRADE.units.keys() - {"1", "mm"})
    return has_unit and not any(_NOT_OF_HILLS.match(word) for word in words)
