import zipfile

import pytest

from fmu_env.catalog import builtin_plants
from fmu_env.workflow.library import LIBRARY, source_digest
from fmu_env.workflow.vehicle_fmu import DIGEST_ENTRY


@pytest.mark.parametrize("name", ["DieselAirPath", "F16", "Nonlinear", "NonlinearBounded", "SpeedTracking"])
def test_the_committed_fmu_is_that_of_its_modelica_source(name):
    with zipfile.ZipFile(builtin_plants()[name]) as archive:
        assert archive.read(DIGEST_ENTRY).decode() == source_digest(name, LIBRARY.parent / "Regulation")
