"""Reads the examples in the manual."""

import re
import shlex
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]


def extract_commands(page):
    """Yield the arguments of each `limner` command in the page's shell blocks."""
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
        for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
            if line.split()[:1] == ["limner"]:
                yield shlex.split(line, comments=True)[1:]
