"""docker-compose.yml does what docs/docker.md says."""

import re

import pytest

from tests.compose.containers import POSTGRES, fresh_project, wait_until
from tests.harness import ROOT

# Without the fixtures, since the first build compiles everything.
pytestmark = pytest.mark.timeout(600, func_only=True)

HEALTH = ("inspect", "-f", "{{.State.Health.Status}}")
JOIN = "SELECT * FROM psi.join('bigco.customers', NULL::leads, key := 'work_email') ORDER BY 1"
MATCHES = """001|Alder Freight|billing@alder.example
003|Cedar Foods|OPS@Cedar.example
005|Hazel Health|data@hazel.example
007|Rowan Energy|admin@rowan.example"""


@pytest.fixture
def project(postgres_images):
    with fresh_project(POSTGRES) as project:
        yield project


def up(project):
    project.compose("up", "--detach")
    demo = project.container("demo")
    assert demo.docker("wait") == "0"
    printed = demo.docker("logs", "--since", demo.docker("inspect", "-f", "{{.State.StartedAt}}"))
    [promised] = re.findall(r"(?s)```text\n(.*?)```", (ROOT / "docs" / "docker.md").read_text())
    assert promised in re.sub(r" +\n", "\n", printed)
    return project.container("bigco"), project.container("acme")


def identities(*containers):
    return [container.sql("SELECT * FROM psi.identity()") for container in containers]


def test_the_join_through_restarts_and_further_ups(project):
    bigco, acme = up(project)
    first = identities(bigco, acme)
    assert len(set(first)) == 2
    for container in bigco, acme:
        assert container.docker("port") == ""
        assert container.sql("SHOW listen_addresses") == ""

    for end in bigco.stop, bigco.kill:
        end()
        bigco.start()
        wait_until("BigCo is healthy", lambda: bigco.docker(*HEALTH) == "healthy")
        assert acme.sql(JOIN) == MATCHES

    project.compose("stop")
    up(project)
    project.compose("down")
    ours, theirs = up(project)
    assert identities(ours, theirs) == first
    assert ours.sql("SELECT queries_spent, keys_spent FROM psi.grants") == "5|35"
