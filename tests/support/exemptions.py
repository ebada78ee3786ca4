"""The examples of the manual that tests/docs does not run, each with its reason."""

from fnmatch import fnmatchcase

COMMANDS = {
    "pip install *": "installs packages; .ci/run installs the project",
    "python3.* -m venv *": "makes an environment; .ci/run installs the project",
    "make demo*": "installs packages; .ci/run runs the whole demo",
    "make test*": "runs these tests",
    "pytest*": "runs tests of `make test`",
    "fmu-env * --ray *": "needs a cluster; tests/workers calls `study` and `train` on one",
    "fmu-env build": "overwrites the committed FMUs; tests/models/test_build.py builds the truck",
}
BLOCKS = {
    ("docs/bring-your-own-plant.md", "set_param("): "needs Simulink",
    ("docs/bring-your-own-plant.md", "translateModelFMU("): "needs Dymola",
    ("docs/bring-your-own-plant.md", "setCommandLineOptions("): "is what the page's `fmu-env build` runs",
    ("docs/simulink-and-dymola.md", "importFMU("): "needs Dymola",
    ("docs/controller-fmu.md", "wrapper := "): "is part of examples/openmodelica/simulate.mos",
}

# These are run by the test file that is named.
BLOCKS_ELSEWHERE = {
    ("docs/tasks.md", "toml"): "envs/test_documented_examples.py",
    ("docs/tasks.md", "python"): "envs/test_documented_examples.py",
    ("docs/environments.md", "python"): "envs/test_documented_examples.py",
    ("docs/controller-fmu.md", "python"): "envs/test_documented_examples.py",
}
FILES_ELSEWHERE = {
    "examples/cosimulate_with_fmpy.py": "export/test_examples.py",
    "examples/libcosim": "export/test_examples.py",
    "examples/omsimulator": "export/test_examples.py",
    "examples/openmodelica": "export/test_examples.py",
    "examples/grid_world": "controllers/test_tabular.py",
    "examples/third_party_plant.py": "fmi/test_plant_examples.py",
}


def exemption(example):
    """The key under which it is listed here, if any."""
    if example.language == "sh":
        keys = [pattern for pattern in COMMANDS if fnmatchcase(example.text, pattern)]
        keys += [path for path in FILES_ELSEWHERE if example.text.startswith(f"python {path}")]
    else:
        keys = [
            (page, start) for page, start in BLOCKS if page == example.page and example.text.startswith(start)
        ]
        keys += BLOCKS_ELSEWHERE.keys() & {(example.page, example.language)}
    return keys[0] if keys else None
