"""Nothing that the manual prints is made up, and nothing escapes the tests of this folder."""

import re
from pathlib import PurePosixPath

import pytest

from support import commands, exemptions
from support.manual import CHECKOUT, COMMANDS, EXAMPLES, PAGES, STUDIES, files

LINK = re.compile(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)")


def test_every_command_names_only_what_exists():
    unknown = {str(command): commands.unknown_parts(command.words) for command in COMMANDS}
    assert {command: parts for command, parts in unknown.items() if parts} == {}


@pytest.mark.parametrize(
    ("command", "unknown"),
    [
        ("fmu-env tarin TASK", "tarin"),
        ("fmu-env train TASK --hours 2", "--hours"),
        ("python examples/third_party_plant.py --step 5", "--step"),
        ("pytest tests/nowhere", "tests/nowhere"),
        ("make tests", "tests"),
        ("pip install .[sb3,gpu]", "gpu"),
    ],
)
def test_a_made_up_command_is_noticed(command, unknown):
    assert commands.unknown_parts(command.split()) == {unknown}


def test_every_exemption_is_needed():
    tables = (exemptions.COMMANDS, exemptions.BLOCKS, exemptions.BLOCKS_ELSEWHERE)
    assert {key for table in tables for key in table} <= {*map(exemptions.exemption, EXAMPLES)}


def test_the_tests_that_are_said_to_run_an_example_name_it():
    pages = {page: test for (page, _), test in exemptions.BLOCKS_ELSEWHERE.items()}
    for path, test in (pages | exemptions.FILES_ELSEWHERE).items():
        assert PurePosixPath(path).name in (CHECKOUT / "tests" / test).read_text("utf-8"), path


def test_every_example_file_is_run():
    """A file that a page runs stands for the others in its folder, if the example has one to itself."""
    every = files("examples/**/*.*")
    named = {word for each in COMMANDS if not each.in_prose for word in each.words if word in every}
    folders = {f"{PurePosixPath(path).parent}/" for path in named} - {"examples/", "examples/studies/"}
    covered = (*named, *folders, *STUDIES, *exemptions.FILES_ELSEWHERE)
    assert [path for path in every if not path.startswith(covered)] == []


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", path.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_a_readme_to_every_page():
    broken, linked = [], set()
    for page in (CHECKOUT / name for name in PAGES):
        for file, anchor in LINK.findall(page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
            elif page.name == "README.md":
                linked.add(target.resolve())
    assert broken == []
    assert [page for page in files("docs/**/*.md") if (CHECKOUT / page).resolve() not in linked] == []
