import fmpy

from fmu_env.catalog import builtin_plants
from fmu_env.export.python_fmu import write_python_fmu


def test_an_unpacked_plant_lends_its_units_too(graph_of, tmp_path):
    fmpy.extract(builtin_plants()["SeriesTruck"], tmp_path / "plant")
    write_python_fmu(graph_of("truck"), tmp_path / "controller.fmu", plant=tmp_path / "plant")
    units = fmpy.read_model_description(tmp_path / "controller.fmu").unitDefinitions
    torque = next(unit.baseUnit for unit in units if unit.name == "N.m")
    assert (torque.kg, torque.m, torque.s, torque.factor) == (1, 2, -2, 1)
