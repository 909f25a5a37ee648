"""The code blocks of docs/pipelines.md, which the tests run as they are written."""

from tests.harness import ROOT
from tests.harness.manual import FENCE, HEADING, prose

PAGE = ROOT / "docs" / "pipelines.md"


def blocks(heading):
    """The text of each block under that heading."""
    text = PAGE.read_text()
    found = [
        fence[3]
        for fence in FENCE.finditer(text)
        if HEADING.findall(prose(text)[: fence.start()])[-1][1] == heading
    ]
    assert found, f"no block is under {heading!r}"
    return found
