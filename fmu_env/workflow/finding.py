"""What one test of `check` found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    verdict: Literal["ok", "warning", "fault"]
    topic: str
    text: str
