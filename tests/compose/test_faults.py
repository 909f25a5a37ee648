"""A fault between containers ends in the right answer or an error worth retrying.

The publisher's link is slowed, so that there are some ten seconds left in which to cause it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests.compose.containers import DUCKDB, POSTGRES, Container, fresh_project, wait_until

# Without the fixtures, since the first build compiles everything.
pytestmark = pytest.mark.timeout(600, func_only=True)

# Just enough for a filter of two parts, and an answer of three messages.
CUSTOMERS = range(211_000)
LEADS = range(205_000, 217_000)
ANSWER_BYTES = 32 * len(LEADS)
# What psi.progress says in each phase, and the share of its bytes that comes before the fault.
PHASES = {
    "download": ("stage = 'downloading' AND done = 1", 0.5),
    "query": ("stage = 'asking'", 0.1),
}
SLOW_SECONDS = 10
RETRY = "[cause: network, worth a retry]"
KILLED = 137


@dataclass(frozen=True)
class Fault:
    victim: str
    strike: Callable[[Container], None]
    mend: Callable[[Container], None]
    # How long the querier waits for a silent partner, and the fault lasts; `None` outlasts that.
    timeout: int = 15
    seconds: int | None = 0


FAULTS = {
    "cut": Fault("bigco", Container.unplug, Container.plug_in, seconds=None),
    "short-cut": Fault("bigco", Container.unplug, Container.plug_in, timeout=60, seconds=3),
    "publisher-killed": Fault("bigco", Container.kill, Container.start),
    "publisher-restarted": Fault("bigco", Container.stop, Container.start),
    "querier-killed": Fault("acme", Container.kill, Container.start),
}


def emails(numbers):
    return (
        "SELECT n, 'user' || n || '@example.com' AS email "
        f"FROM generate_series({numbers.start}, {numbers.stop - 1}) g(n)"
    )


class Organisations:
    def __init__(self, project):
        project.compose("up", "--detach", "--no-build", "bigco", "acme")
        self.bigco, self.acme = bigco, acme = project.container("bigco"), project.container("acme")
        identity = "SELECT * FROM psi.identity()"
        wait_until("both are up", lambda: bigco.succeeds(identity) and acme.succeeds(identity))
        bigco.sql(f"SELECT * FROM psi.add_partner('acme', '{acme.sql(identity)}')")
        url = "url := 'grpc+tls://bigco:7433'"
        acme.sql(f"SELECT * FROM psi.add_partner('bigco', '{bigco.sql(identity)}', {url})")

        bigco.sql(f"CREATE TABLE people AS {emails(CUSTOMERS)}")
        publish = "psi.publish('people', 'people', key := 'email', kind := 'email')"
        self.filter_bytes = int(bigco.sql(f"SELECT filter_bytes FROM {publish}"))
        bigco.sql("SELECT * FROM psi.grant('people', 'acme', max_keys := 100000000)")
        acme.sql(f"CREATE TABLE prospects AS {emails(LEADS)}")
        plain = f"SELECT p.* FROM prospects p JOIN ({emails(CUSTOMERS)}) c USING (email)"
        self.expected = rows(acme.sql(plain))
        assert len(self.expected) == 6000
        self.wait_for_service()

    def join_sql(self, timeout=60):
        """With no ORDER BY, which would hold back the rows of a partial result."""
        engine = self.acme.engine
        join = f"psi.join('bigco.people', {engine.leads.format('prospects')}, key := 'email')"
        return f"{engine.set_timeout} = {timeout}; SELECT * FROM {join}"

    def wait_for_service(self):
        wait_until("BigCo serves", lambda: self.acme.succeeds("SELECT * FROM psi.offers('bigco')"))

    def spent(self):
        spent = self.bigco.sql("SELECT keys_spent FROM psi.grants")
        assert spent == self.bigco.sql("SELECT coalesce(sum(keys), 0) FROM psi.audit")
        return int(spent)


def rows(printed):
    return sorted(printed.splitlines())


@pytest.fixture(scope="module", params=["postgres", "duckdb"])
def both(request, duckdb_image):
    if request.param == "postgres":
        request.getfixturevalue("postgres_images")
    with fresh_project(POSTGRES if request.param == "postgres" else DUCKDB) as project:
        yield Organisations(project)


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault(both, name, phase, capsys):
    bigco, acme, fault = both.bigco, both.acme, FAULTS[name]
    victim = getattr(both, fault.victim)
    if phase == "download":
        acme.sql("SELECT * FROM psi.purge('bigco.people')")
    else:
        acme.sql(
            "SELECT * FROM psi.count('bigco.people', 'SELECT ''a@b.example'' AS e', key := 'e')"
        )
    # The victim's own counters go with its link.
    counter = bigco.bytes_sent if victim is acme else acme.bytes_received
    spent, before = both.spent(), counter()
    progress, share = PHASES[phase]
    due = both.filter_bytes if phase == "download" else ANSWER_BYTES

    def is_in_the_phase():
        assert statement.poll() is None, statement.communicate()[1]
        under_way = counter() - before > share * due
        return under_way and acme.sql(f"SELECT stage FROM psi.progress WHERE {progress}")

    bigco.limit_sending(int(share * due), int((1 - share) * due / SLOW_SECONDS))
    statement = acme.submit(both.join_sql(fault.timeout))
    wait_until(f"the {phase} is under way", is_in_the_phase)
    fault.strike(victim)
    try:
        arrived = counter() - before
        if fault.seconds is None:
            statement.communicate(timeout=60)
        else:
            time.sleep(fault.seconds)
    finally:
        fault.mend(victim)
        bigco.lift_limit()
    printed, error = statement.communicate(timeout=120)
    both.wait_for_service()

    # The phase had begun by psi.progress, and by the bytes it had not ended.
    assert arrived < due
    answered = statement.returncode == 0
    with capsys.disabled():
        outcome = "answered" if answered else error.strip() or f"status {statement.returncode}"
        print(f"\n{name} at {arrived / due:.0%} of the {phase}: {outcome}", end=" ")
    if answered:
        assert rows(printed) == both.expected
    else:
        assert printed == ""
        assert statement.returncode == KILLED if victim is acme else RETRY in error

    # A query stays charged once it is accepted, and a download costs nothing.
    charged = len(LEADS) if answered or phase == "query" else 0
    assert both.spent() == spent + charged
    assert rows(acme.sql(both.join_sql())) == both.expected
    assert both.spent() == spent + charged + len(LEADS)
    # The parts that had come are not fetched again.
    received = acme.sql("SELECT bytes_received FROM psi.audit ORDER BY time DESC LIMIT 1")
    assert int(received) < ANSWER_BYTES + 0.8 * both.filter_bytes
    assert acme.sql("SELECT stage FROM psi.progress") == ""
