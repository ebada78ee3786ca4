"""One behaviour in every kind of controller FMU, and in both Co-Simulation and Model Exchange."""

import math
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException

from support.hosts import needs_pythonfmu_binary

U, GAIN, TOTAL, COUNT, ROOT = range(5)
STEP = 0.1


class Host:
    """A minimal importer for the accumulator, which hides the differences between FMI 2 and 3."""

    def __init__(self, path: Path, interface: str, folder: Path) -> None:
        description = fmpy.read_model_description(path)
        self.fmi2, self.model_exchange = description.fmiVersion == "2.0", interface == "ModelExchange"
        self.log: list[str] = []
        self.fmu = fmu = fmpy.instantiate_fmu(
            fmpy.extract(path, folder),
            description,
            interface,
            debug_logging=True,
            logger=lambda *arguments: self.log.append(arguments[-1].decode()),
        )
        self.set, self.get = (fmu.setReal, fmu.getReal) if self.fmi2 else (fmu.setFloat64, fmu.getFloat64)
        self.get_integer = fmu.getInteger if self.fmi2 else fmu.getInt32

    def start(self, time: float = 0.0, u: float = 1.0) -> None:
        if self.fmi2:
            self.fmu.setupExperiment(startTime=time)
            self.fmu.enterInitializationMode()
        else:
            self.fmu.enterInitializationMode(startTime=time)
        self.set([U], [u])
        self.fmu.exitInitializationMode()
        if self.model_exchange:
            self.update()
            self.fmu.enterContinuousTimeMode()

    def update(self) -> float:
        """One event iteration. Returns the time of the next event."""
        return (self.fmu.newDiscreteStates() if self.fmi2 else self.fmu.updateDiscreteStates())[-1]

    def step(self, time: float, size: float, u: float) -> tuple[float, int, float]:
        """The outputs that hold from `time` on. In Model Exchange, every step begins with an event."""
        self.set([U], [u])
        if self.model_exchange:
            self.fmu.setTime(time)
            self.fmu.enterEventMode()
            self.update()
            self.fmu.enterContinuousTimeMode()
        else:
            self.fmu.doStep(time, size)
        return self.outputs()

    def outputs(self) -> tuple[float, int, float]:
        return self.get([TOTAL])[0], self.get_integer([COUNT])[0], self.get([ROOT])[0]

    def call(self, name: str, *arguments: object):
        """A function for the FMU state, which the two versions capitalise differently."""
        return next(getattr(self.fmu, n) for n in dir(self.fmu) if n.lower() == name.lower())(*arguments)


MODEL_EXCHANGE = ["native2-ModelExchange", "native3-ModelExchange"]
CO_SIMULATION = [
    pytest.param("pythonfmu-CoSimulation", marks=needs_pythonfmu_binary),
    "native2-CoSimulation",
    "native3-CoSimulation",
]
only_model_exchange = pytest.mark.parametrize("host", MODEL_EXCHANGE, indirect=True)
only_co_simulation = pytest.mark.parametrize("host", CO_SIMULATION, indirect=True)


@pytest.fixture(params=CO_SIMULATION + MODEL_EXCHANGE)
def host(request, fmu_of, tmp_path):
    kind, interface = request.param.split("-")
    host = Host(fmu_of("accumulator", kind), interface, tmp_path)
    yield host
    (host.fmu.fmi2FreeInstance if host.fmi2 else host.fmu.fmi3FreeInstance)(host.fmu.component)


def test_outputs_follow_inputs_during_initialisation_and_commit_nothing(host):
    host.fmu.enterInitializationMode()
    for u in (1.0, 9.0, 4.0):
        host.set([U, GAIN], [u, 2.0])
        assert host.outputs() == (2 * u, 1, math.sqrt(u))
    host.fmu.exitInitializationMode()
    assert host.outputs() == (8, 1, 2)
    assert host.step(0.0, STEP, 1.0) == (2, 1, 1)


@pytest.mark.parametrize("start", [0.0, -3.0, 0.037, 1.7e9])
@pytest.mark.parametrize("parts", [1, 3, 10])
def test_a_fraction_of_the_sample_time_and_any_start_give_the_same_commands(host, parts, start):
    host.start(start)
    for index in range(20 * parts):
        tick, part = divmod(index, parts)
        outputs = host.step(start + index * STEP / parts, STEP / parts, 999.0 if part else tick + 1.0)
        assert outputs[:2] == ((tick + 1) * (tick + 2) / 2, tick + 1)
    assert host.log == []


def test_only_the_inputs_last_set_count_and_getters_change_nothing(host):
    host.start()
    for tick in range(5):
        held = host.step(tick * STEP, STEP, 2.0)
        assert held[:2] == (2 * (tick + 1), tick + 1)
        for u in (7.0, math.nan, 8.0):
            host.set([U], [u])
            assert host.outputs() == held
    assert host.log == []


@pytest.mark.parametrize("drift", [0.0, 1e-11, -1e-11])
def test_a_drifting_host_clock_loses_and_adds_no_sample(host, drift):
    host.start()
    time = 0.0
    for tick in range(2000):
        assert host.step(time, STEP, 1.0)[1] == tick + 1
        time += STEP + drift
    assert host.log == []


@only_co_simulation
def test_a_host_with_a_single_precision_clock_loses_no_sample(host):
    host.start()
    counts = [host.step(float(np.float32(tick * STEP)), STEP, 1.0)[1] for tick in range(2000)]
    assert counts == list(range(1, 2001))


def test_a_step_that_does_not_divide_the_sample_time_samples_at_the_next_point(host):
    host.start()
    counts = [host.step(index * 0.03, 0.03, 1.0)[1] for index in range(11)]
    assert counts == [1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4]
    assert len(host.log) == 1 and "should divide the sample time" in host.log[0]


@only_model_exchange
@pytest.mark.parametrize("completes_steps", [True, False])
def test_a_host_without_time_events_still_gets_samples_and_one_warning(host, completes_steps):
    host.start()
    for time in 0.01 * np.arange(1, 101):
        host.fmu.setTime(time)
        if completes_steps:
            host.fmu.completedIntegratorStep()
        count = host.outputs()[1]
    assert count == (11 if completes_steps else 10)
    assert "no time events" in host.log[0] and sum("no time events" in line for line in host.log) == 1


def test_skipped_samples_are_reported_once_and_the_clock_stays_on_its_grid(host):
    host.start()
    counts = [
        host.step(time, size, 1.0)[1] for time, size in [(0, 0.3), (0.3, 0.35), (0.65, 0.04), (0.69, 0.01)]
    ]
    assert counts == [1, 2, 3, 3]
    assert host.step(0.7, STEP, 1.0)[1] == 4
    assert len(host.log) == 1
    assert "skips samples" in host.log[0]
    assert "0.1 s" in host.log[0]


@only_co_simulation
def test_the_step_that_skips_is_itself_reported(host):
    host.start()
    host.step(0.0, 2 * STEP, 1.0)
    assert "skips samples at t = 0 s" in host.log[0]


@pytest.mark.parametrize(
    ("u", "cause"), [(math.nan, "'u'"), (math.inf, "'u'"), (-math.inf, "'u'"), (-1.0, "The policy's result")]
)
def test_what_is_not_finite_holds_the_commands_and_the_state(host, u, cause):
    host.start()
    assert host.step(0.0, STEP, 4.0) == (4, 1, 2)
    assert host.step(0.1, STEP, u) == host.step(0.2, STEP, u) == (4, 1, 2)
    assert host.log == [f"{cause} is not finite at t = 0.1 s. Holding the last commands."]
    assert host.step(0.3, STEP, 1.0) == (5, 2, 1)
    host.step(0.4, STEP, u)
    assert len(host.log) == 2


def test_outputs_are_within_their_limits_from_the_start(host):
    host.start(u=math.nan)
    assert host.outputs() == host.step(0.0, STEP, math.nan) == (0, 0, 0.5)
    assert host.step(0.1, STEP, 0.0)[2] == 0.5
    assert host.step(0.2, STEP, 100.0)[2] == 3


def test_reset_forgets_everything(host):
    host.set([GAIN], [5.0])
    host.start(3.0)
    host.step(3.0, STEP, 2.0)
    host.step(3.1, STEP, 2.0)
    host.fmu.reset()
    host.start(0.05)
    assert [host.step(0.05 + tick * STEP, STEP, 1.0) for tick in range(2)] == [(1, 1, 1), (2, 2, 1)]


@pytest.mark.parametrize("serialised", [False, True])
def test_a_saved_state_replays_the_same_future(host, serialised):
    host.start(1.0)
    for index in range(5):
        held = host.step(1 + index * 0.05, 0.05, index + 1.0)
    state = host.call("getFMUState")
    future = [host.step(1 + index * 0.05, 0.05, 2.0) for index in range(5, 12)]
    if serialised:
        data = host.call("serializeFMUState", state)
        host.call("freeFMUState", state)
        host.fmu.reset()
        state = host.call("deserializeFMUState", data)
    for _ in range(2):
        host.call("setFMUState", state)
        assert host.outputs() == held
        assert [host.step(1 + index * 0.05, 0.05, 2.0) for index in range(5, 12)] == future
    host.call("freeFMUState", state)


@pytest.mark.parametrize("reference", [TOTAL, COUNT, 99, 2**32 - 1])
def test_setting_anything_but_an_input_or_parameter_is_refused(host, reference):
    host.start()
    with pytest.raises(FMICallException):
        host.set([reference], [1.0])
    assert host.log


@only_co_simulation
@pytest.mark.parametrize(("time", "size"), [(math.nan, STEP), (0.0, math.inf), (0.0, -STEP)])
def test_an_impossible_step_is_refused(host, time, size):
    host.start()
    with pytest.raises(FMICallException):
        host.fmu.doStep(time, size)


@only_model_exchange
def test_an_event_iterates_on_one_sample_and_a_later_event_at_that_time_leaves_it(host):
    host.start(2.0, u=1.0)
    for tick in (1, 2):
        host.fmu.setTime(2 + tick * STEP)
        host.fmu.enterEventMode()
        for u in (9.0, 1.0):
            host.set([U], [u])
            assert host.update() == 2 + (tick + 1) * STEP
            assert host.outputs()[:2] == (tick + u, tick + 1)
        host.fmu.enterContinuousTimeMode()
        assert host.step(2 + tick * STEP, STEP, 50.0)[:2] == (tick + 1, tick + 1)


@pytest.mark.parametrize("native", ["native2", "native3"])
@pytest.mark.parametrize("solver", ["Euler", "CVode"])
def test_fmpy_finds_the_time_events(fmu_of, native, solver):
    ramp = np.array([(0.0, 0.0), (10.0, 100.0)], dtype=[("time", float), ("u", float)])
    result = fmpy.simulate_fmu(
        str(fmu_of("accumulator", native)),
        fmi_type="ModelExchange",
        solver=solver,
        input=ramp,
        stop_time=1.05,
        output_interval=0.35,
    )
    assert result["count"][-1] == 11
    assert result["total"][-1] == pytest.approx(sum(range(11)))
