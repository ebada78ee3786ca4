"""The examples that the manual prints."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PROGRAMS = ("fmu-env", "python", "pytest", "pip", "make", "ray")

_CODE = re.compile(r"(?ms)^ *```(?P<language>[^\n]*)\n(?P<block>.*?)^ *```|`(?P<span>[^`]+)`")


@dataclass(frozen=True)
class Example:
    """A fenced block, or one command. A command's language is "sh", also in prose or a `text` block."""

    page: str
    line: int
    language: str
    text: str
    in_prose: bool = False

    @property
    def words(self) -> list[str]:
        return shlex.split(self.text)

    @property
    def file_name(self) -> str | None:
        """A block that begins with a comment such as `# idle.toml` is that file."""
        named = re.match(r"# ([\w/.-]+\.\w+)\n", self.text)
        return named[1] if named else None

    def __str__(self) -> str:
        return f"{self.page}:{self.line}: {self.text.splitlines()[0]}"


def examples(page: str) -> Iterator[Example]:
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    for code in _CODE.finditer(text):
        line = text.count("\n", 0, code.start()) + 1
        if code["span"]:
            yield from _mentions(page, line, [code["span"]])
        elif code["language"] == "text":
            yield from _mentions(page, line, code["block"].splitlines())
        elif code["language"] == "sh":
            for number, command in enumerate(code["block"].replace("\\\n", " ").splitlines(), line + 1):
                if words := shlex.split(command, comments=True):
                    yield Example(page, number, "sh", shlex.join(words))
        else:
            yield Example(page, line, code["language"], code["block"])


def _mentions(page: str, line: int, texts: list[str]) -> Iterator[Example]:
    for words in map(str.split, texts):
        if len(words) > 1 and words[0] in PROGRAMS:
            yield Example(page, line, "sh", " ".join(words), in_prose=True)


def files(pattern: str) -> list[str]:
    found = (path for path in CHECKOUT.glob(pattern) if "__pycache__" not in path.parts)
    return sorted(path.relative_to(CHECKOUT).as_posix() for path in found)


PAGES = ["README.md", *files("docs/**/*.md"), *files("benchmarks/*.md")]
STUDIES = files("examples/studies/*.toml")
EXAMPLES = [example for page in PAGES for example in examples(page)]
COMMANDS = [example for example in EXAMPLES if example.language == "sh"]
