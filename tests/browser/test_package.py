"""The JavaScript package, installed in a Node project, runs the manual's example."""

import json
import re
import shutil
import subprocess

import pytest

from tests.harness import ROOT
from tests.harness.browser import PASSPHRASE
from tests.harness.file_publisher import FilePublisher

MANUAL = (ROOT / "docs" / "javascript.md").read_text()


@pytest.fixture
def project(tmp_path):
    [archive] = (ROOT / "dist").glob("psi-querier-*.tgz")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    subprocess.run(["npm", "install", "--offline", "--no-audit", archive], cwd=tmp_path, check=True)
    return tmp_path


def test_the_example_of_the_manual(project, start, leads, monkeypatch):
    opening, *steps = re.findall(r"```js\n(.*?)```", MANUAL, re.DOTALL)

    def run(step):
        command = ["node", "--input-type=module", "--eval", opening + step]
        return subprocess.run(command, cwd=project, check=True, stdout=subprocess.PIPE).stdout

    monkeypatch.setenv("PASSPHRASE", PASSPHRASE)
    party = start("bigco")
    party.create_emails("customers", range(1000))
    bigco = FilePublisher(party, run(steps[0]).decode().strip())
    bigco.publish(share="n")
    bigco.grant()
    monkeypatch.setenv("PUBLISHER", bigco.identity)
    shutil.copy(bigco.export(), project / "filter.csv")
    run(steps[1])
    shutil.copy(bigco.respond(project / "request.csv"), project / "response.csv")
    expected = [[str(n), f"user{n}@example.com", str(n)] for n in range(990, 1000)]
    assert json.loads(run(steps[2])) == expected


def test_its_types_catch_a_mistake(project):
    def errors(passphrase):
        code = f'import {{ Safe }} from "psi-querier";\nSafe.create({passphrase});\n'
        (project / "use.ts").write_text(code)
        command = ["tsc", "--noEmit", "--strict", "--module", "node16", "use.ts"]
        return subprocess.run(command, cwd=project, stdout=subprocess.PIPE, text=True).stdout

    assert errors('"words"') == ""
    assert "not assignable" in errors("7")
