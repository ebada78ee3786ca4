from collections.abc import Iterator

import pytest

from fmu_env.modelica.library import built_in_vehicles

from support.vehicles import Vehicle


@pytest.fixture(scope="session")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Vehicle]]:
    vehicles = {name: Vehicle(name, tmp_path_factory.mktemp(name)) for name in built_in_vehicles()}
    yield vehicles
    for each in vehicles.values():
        each.close()
