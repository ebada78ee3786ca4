"""`init` and `check` on a hybrid."""

import pytest

from fmu_env.variables import Variable
from fmu_env.vehicles.recognition import trace_inputs, vehicle_signals
from fmu_env.workflow.check import check
from fmu_env.workflow.init_task import init_task


def variables(causality, **units):
    return [Variable(name, 0, "Real", causality, "continuous", unit=unit) for name, unit in units.items()]


def named(matches):
    return {key: (each.variable.name, pytest.approx(each.factor)) for key, each in matches.items()}


def test_names_and_units_give_the_signals_in_si():
    decoys = variables("output", fuel_rate="kg/s", SoC_ref="", engineSpeed="")
    outputs = variables("output", fuelMass="kg", battSoC="%", kmh="km/h", odo="km")
    assert named(vehicle_signals(decoys + outputs)) == {
        "fuel_g": ("fuelMass", 1000),
        "soc": ("battSoC", 0.01),
        "speed": ("kmh", 1 / 3.6),
        "distance": ("odo", 1000),
    }
    inputs = variables("input", engine_speed="rad/s", target="mph", slope="%")
    assert named(trace_inputs(inputs)) == {"cycle.speed": ("target", 0.44704), "cycle.grade": ("slope", 0.01)}


@pytest.mark.parametrize("units", [{"soc": "", "battery_energy": "J"}, {"fuel": "kg", "v": "m/s"}])
def test_a_vehicle_with_one_source_is_no_hybrid(units):
    assert vehicle_signals(variables("output", **units)) == {}


@pytest.fixture
def findings(tmp_path):
    """Of the task that `init` writes, with a range for its action and one change."""
    path = init_task("FuelCell", tmp_path / "task.toml")
    text = path.read_text().replace("min = -1.0, max = 1.0", "min = 0, max = 6e4")
    text = text.replace("step = 1 ", "duration = 400\nstep = 1 ")

    def checked(old="", new=""):
        assert old in text
        path.write_text(text.replace(old, new))
        return {each.topic: each for each in check(path)}

    return checked


def test_the_proposed_task_passes_and_gets_its_times(findings):
    found = findings()
    assert {each.verdict for each in found.values()} == {"ok"}
    assert {"fuel_g", "soc", "following", "sustaining"} < found.keys() and "min" in found["time"].text


@pytest.mark.parametrize(
    ("old", "new", "topic"),
    [
        ('"1000 * fuel_used"', '"1000 * fuel_rate"', "fuel_g"),
        ('soc = "soc"', 'soc = "100 * soc"', "vehicle"),
        ('speed = "speed"', 'speed = "3.6 * speed"', "following"),
        ('distance = "distance"', 'distance = "distance / 1000"', "distance"),
        ("max = 6e4", "max = 100", "sustaining"),
    ],
)
def test_a_mistake_is_a_fault_of_its_topic(findings, old, new, topic):
    assert findings(old, new)[topic].verdict == "fault"
