"""Every type of variable, as input, parameter and observation."""

import numpy as np
import pytest
from scipy.linalg import expm

import fmu_env
from fmu_env import PlantError, TaskError

from support.plant_runs import assert_converged, opened, with_parameters
from support.plants import plant
from support.tasks import write_task
from support.third_party import third_party_fmus

both_interfaces = pytest.mark.parametrize("interface", ["me", "cs"])

TYPED = """
    [parameters]
    gear_offset = 10
    inverted = true
    idle_mode = "sport"
    label = "größer"
    [inputs]
    u = 1
    "load torque (N m)" = { expr = "10 * time", hold = true }
    [actions]
    gear = { values = [1, 2, 3, 4] }
    enabled = { values = [false, true] }
    mode = { values = ["eco", "normal"] }
    [observations]
    gear = "gear_out"
    enabled = "enabled_out"
    mode = "mode_out"
    label = "label_length"
    bus = 'var("bus.signal[1]")'
    local = "x"
"""
SIZED = {
    "Float32_continuous": 0.5,
    "Float64_discrete": 1 / 3,
    "Int8": -128,
    "UInt8": 255,
    "Int16": -(2**15),
    "UInt16": 2**16 - 1,
    "Int32": -(2**31),
    "UInt32": 2**32 - 1,
    "Int64": -(2**53),
    "UInt64": 2**63,
    "Boolean": 1,
    "Enumeration": 2,
}


@both_interfaces
def test_fmi_2_types(interface, tmp_path):
    first, second = 1 - np.exp([-0.1, -0.2])
    with opened(write_task(tmp_path, plant("typed", interface), TYPED)) as env:
        env.reset()
        assert env.step([2, 1, 0])[0] == pytest.approx([13, 0, 1, 8, 2 * first, first], abs=1e-6)
        assert env.step([0, 0, 1])[0] == pytest.approx([11, 1, 5, 8, 2 * second + 1, second], abs=1e-6)


@both_interfaces
def test_fmi_3_sized_types(interface, tmp_path):
    inputs = "".join(f'{name}_input = "where(time >= 0.1, {value}, 1)"\n' for name, value in SIZED.items())
    body = f'[inputs]\n{inputs}[observations]\nt = "time"'
    task = write_task(tmp_path, third_party_fmus()["Feedthrough3"], body, interface=interface)
    with opened(task, record=[f"{name}_output" for name in SIZED]) as env:
        env.reset()
        assert set(env.step([])[4]["signals"].values()) == {1}
        assert list(env.step([])[4]["signals"].values()) == list(SIZED.values())


def test_fmi_3_arrays(tmp_path):
    """der(x) = A x + u and y = x + u. The element u[3] is not named, and keeps its start value of 3."""
    matrix = np.array([[-1, 2, 0], [0, -2, 0], [0, 1, -3]])
    body = f"""
        [parameters]
        A = {matrix.ravel().tolist()}
        [actions]
        "u[2]" = {{ min = -1, max = 1 }}
        "u[1]" = {{ min = -1, max = 1 }}
        [observations]
        first = 'var("y[1]")'
        second = 'var("y[2]")'
        third = 'var("y[3]")'
    """
    u = np.array([-0.5, 1, 3])
    exact = [np.linalg.solve(matrix, (expm(matrix * tick / 10) - np.eye(3)) @ u) + u for tick in range(1, 21)]
    with opened(write_task(tmp_path, third_party_fmus()["StateSpace3"], body), record=()) as env:
        env.reset()
        assert_converged([env.step([1, -0.5])[0] for _ in range(20)], exact)


@both_interfaces
def test_fmi_3_events_and_an_ending(interface, tmp_path):
    """The counter starts at 1 and rises at each second. The plant ends the run when it reaches 10."""
    body = '[observations]\ncounter = "counter"'
    task = write_task(
        tmp_path, third_party_fmus()["Stair3"], body, interface=interface, step=1.4, duration=14
    )
    with opened(task, record=()) as env:
        env.reset()
        steps = [env.step([]) for _ in range(7)]
    assert [step[0][0] for step in steps] == [2, 3, 5, 6, 8, 9, 10]
    assert [step[2] for step in steps] == [False] * 6 + [True]


def test_a_parameter_that_the_plant_drops_is_an_error(tmp_path):
    task = write_task(tmp_path, plant("deaf_parameter", "cs"), with_parameters(gain=2))
    with pytest.raises(PlantError, match="does not keep the parameter 'gain': it was set to 2 and reads 1"):
        fmu_env.make(task)


@pytest.mark.parametrize("name", ["rate", "order", "y", "u"])
def test_a_variable_that_is_no_parameter_is_an_error(name, tmp_path):
    with pytest.raises(TaskError, match=f"'{name}' cannot be set as a parameter"):
        fmu_env.make(write_task(tmp_path, plant("deaf_parameter", "cs"), with_parameters(**{name: 1})))
