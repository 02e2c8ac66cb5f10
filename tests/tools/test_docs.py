"""The manual's examples run, and its links and tables are true."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgebed_core.wire.codec import KINDS
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
@pytest.mark.slow
def test_the_examples_run(page):
    """A block that starts with a file's name in a comment is that file."""
    Path("examples").symlink_to(EXAMPLES)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, text in blocks(page):
        if named := re.match(r"# (\w+\.\w+)\n", text):
            Path(named[1]).write_text(text)
            continue
        program = {"sh": ["bash", "-e"], "python": [sys.executable]}[language]
        done = subprocess.run([*program, "-c", text], env=env, capture_output=True, text=True)
        assert done.returncode == 0, text + done.stderr


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), f"{page.name}: {anchor}"


def test_the_protocol_page_lists_every_message_with_its_fields_in_order():
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|", (ROOT / "docs" / "protocol.md").read_text(), re.MULTILINE)
    assert {kind: tuple(re.findall(r"\w+", fields)) for kind, fields in rows} == {
        k: v._fields for k, v in KINDS.items()
    }
