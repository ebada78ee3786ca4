"""Checking a printed command against what exists, and running it in this process."""

import logging
import re
import runpy
import sys
import tomllib
from pathlib import Path

import pytest
import typer

from fmu_env.cli.main import app

from .manual import CHECKOUT

FMU_ENV = typer.main.get_command(app)
CHECKOUT_FOLDERS = ("examples/", "benchmarks/", "tests/")


def run(words, may_end_with=(0,)):
    """`fmu-env ...` or `python SCRIPT ...`, in the current folder. The checkout's files are read in place."""
    program, *arguments = (
        str(CHECKOUT / word) if word.startswith(CHECKOUT_FOLDERS) else word for word in words
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger("fmu_env"), "handlers", [])
        try:
            if program == "fmu-env":
                patch.setattr(sys, "argv", words[:1] + arguments)
                runpy.run_module("fmu_env", run_name="__main__")
            elif program == "python":
                patch.setattr(sys, "argv", arguments)
                patch.syspath_prepend(Path(arguments[0]).parent)
                runpy.run_path(arguments[0], run_name="__main__")
            else:
                pytest.fail(f"No test runs {program}. Run it here, or list it with a reason.")
        except SystemExit as end:
            status = 1 if isinstance(end.code, str) else end.code or 0
            if status not in may_end_with:
                raise RuntimeError(f"It ended with: {end.code}") from end


def is_whole(words):
    """Whether it can be run as it stands, and is no mere mention such as `fmu-env export RUN`."""
    if any(re.match(r"[A-Z]+(\.\w+)?$|.*/[A-Z]{2,}\b", word) for word in words):
        return False
    if words[0] != "fmu-env" or words[1] == "--help":
        return True
    try:
        FMU_ENV.commands[words[1]].make_context(words[1], words[2:])
    except Exception as error:
        if getattr(error, "exit_code", None) != 2:  # The status of a mistake in usage.
            raise
        return False
    return True


def unknown_parts(words):
    """The commands, options, targets, extras and files that it names and that do not exist."""
    program, first, rest = words[0], "".join(words[1:2]), words[2:]
    options = {word.partition("=")[0] for word in rest if word.startswith("--")}
    paths = [word for word in words if word.startswith(CHECKOUT_FOLDERS)]
    if missing := {path for path in paths if not any(CHECKOUT.glob(re.sub(r"\b[A-Z]{2,}\b", "*", path)))}:
        return missing
    match program:
        case "fmu-env":
            return _unknown_options(FMU_ENV, first, options)
        case "ray":
            from ray.scripts.scripts import cli

            return _unknown_options(cli, first, options)
        case "python" if first in paths:
            source = (CHECKOUT / first).read_text(encoding="utf-8")
            return {option for option in options if f'"{option}"' not in source}
        case "make":
            return {first} - set(re.findall(r"(?m)^([\w-]+):", (CHECKOUT / "Makefile").read_text("utf-8")))
        case "pip":
            project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
            extras = {name for names in re.findall(r"\[(.*?)\]", " ".join(rest)) for name in names.split(",")}
            files = {word for word in rest if word.endswith(".txt") and not (CHECKOUT / word).is_file()}
            return files | (extras - project["optional-dependencies"].keys())
        case "pytest":
            return set()
    return {program} - {f"python{(CHECKOUT / '.python-version').read_text('utf-8').strip()}"}


def _unknown_options(group, name, options):
    if name == "--help":
        return set()
    if name not in group.commands:
        return {name}
    known = {option for each in group.commands[name].params for option in each.opts + each.secondary_opts}
    return options - known - {"--help"}
