"""The study files of examples/studies. Those under sasac/ are run by their page's script."""

import pytest

from support import commands
from support.manual import STUDIES


@pytest.mark.parametrize(
    "path", [pytest.param(path, marks=pytest.mark.xdist_group(path)) for path in STUDIES]
)
def test_study(path, tmp_path):
    commands.run(["fmu-env", "study", path, "--out", "study"])
    assert (tmp_path / "study/report.html").is_file()
