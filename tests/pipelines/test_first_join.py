"""The page's first join, in a copy of the folders that it uses."""

import re
import shutil
import socket

from tests.harness import ROOT
from tests.pipelines import page
from tests.pipelines.project import LEFT_BY_DBT, NO_STATISTICS
from tests.pipelines.tables import plain_join


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_the_first_join(account, bigco):
    for folder in "dbt", "demo":
        shutil.copytree(ROOT / folder, account.home / folder, ignore=LEFT_BY_DBT)
    _, steps = page.blocks("A first join")
    # The server must end even if a step fails.
    script = "set -e; trap 'kill $(jobs -p) || true' EXIT\n" + steps.replace(
        "7433", str(free_port())
    )
    done = account.script(script, TMPDIR=account.home, **NO_STATISTICS)
    assert done.returncode == 0, done.stdout + done.stderr
    shown = re.findall(r"^\| +(\d+) +\| (.+?) +\|", done.stdout, re.M)
    assert sorted(shown) == plain_join(bigco, "lead_id, company")
