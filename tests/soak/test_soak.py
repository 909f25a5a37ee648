"""32 queriers of both engines against a publisher that keeps refreshing.

`SOAK_SECONDS` is how long the measured load lasts for each engine; a warm-up comes before it.
"""

import os
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import quantiles

import pytest

from tests.harness import ENGINES, SqlError
from tests.soak import usage, workload
from tests.soak.workload import DATASETS, LEADS, OPERATIONS, WEIGHTS

SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
SESSIONS_PER_ENGINE = 16
REFRESH_PAUSE = 3
# A dataset keeps the deltas of 64 versions, so its files grow until it has had that many.
HISTORY = 64
# A server's spare threads end after ten idle seconds.
REST_SECONDS = 13
# DuckDB itself keeps about this much of each statement as large as ours; see docs/limits.md.
DUCKDB_MIB_PER_CALL = 3 / 1024
RETRY = "[cause: network, worth a retry]"

pytestmark = pytest.mark.timeout(2 * SECONDS + 600)


@dataclass
class Call:
    partner: str
    session: int
    operation: str
    leads: str
    seconds: float
    # Those that were current at some moment of the call.
    versions: range
    digest: int | None
    error: str | None

    @property
    def dataset(self):
        return OPERATIONS[self.operation].dataset

    @property
    def is_exact(self):
        plain = (workload.plain_digest(self.operation, self.leads, each) for each in self.versions)
        return self.digest in plain


class Soak:
    def __init__(self, bigco, queriers):
        self.publisher = workload.Publisher(bigco)
        self.queriers = queriers
        self.calls = []
        self.submitting = threading.Lock()
        url = bigco.call("serve", "127.0.0.1:0")["url"]
        for partner, querier in queriers.items():
            self.publisher.grant(partner, querier.identity)
            querier.call("add_partner", "bigco", bigco.identity, url=url)
            for table, rows in LEADS.items():
                querier.sql(f"CREATE TABLE {table} AS {rows}")
        parties = {f"{bigco.engine} publisher": bigco}
        parties |= {f"{querier.engine} querier": querier for querier in queriers.values()}
        self.gauges = {name: usage.Gauge(party) for name, party in parties.items()}

    def ask(self, partner, session, operation, leads):
        querier, dataset = self.queriers[partner], OPERATIONS[operation].dataset
        sql = workload.private_sql(querier, operation, leads)
        oldest, began = self.publisher.oldest[dataset], time.monotonic()
        with self.submitting:
            statement = querier.submit(sql, f"analyst{session}")
        try:
            digest, error = workload.digest(statement.result().rows), None
        except SqlError as failure:
            digest, error = None, str(failure)
        versions = range(oldest, self.publisher.newest[dataset] + 1)
        seconds = time.monotonic() - began
        call = Call(partner, session, operation, leads, seconds, versions, digest, error)
        self.calls.append(call)
        return call

    def load(self, seconds):
        """Gives each database's usage, read every second."""
        stop, samples = threading.Event(), {name: [] for name in self.gauges}

        def analyst(partner, session):
            rng = random.Random(f"{partner} {session} {self.publisher.version}")
            while not stop.is_set():
                [operation] = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
                if self.ask(partner, session, operation, rng.choice(list(LEADS))).error:
                    stop.wait(0.1)

        def refresher():
            while not stop.wait(REFRESH_PAUSE):
                self.publisher.refresh()

        with ThreadPoolExecutor(len(self.sessions()) + 1) as pool:
            workers = [pool.submit(analyst, *session) for session in self.sessions()]
            workers.append(pool.submit(refresher))
            try:
                end = time.monotonic() + seconds
                while time.monotonic() < end and not any(worker.done() for worker in workers):
                    time.sleep(1)
                    for name, read in self.read_gauges().items():
                        samples[name].append(read)
            finally:
                stop.set()
            for worker in workers:
                worker.result()
        return samples

    def warm_up(self):
        for _ in range(HISTORY):
            self.publisher.refresh()

        def try_everything(partner, session):
            for operation in OPERATIONS:
                self.ask(partner, session, operation, next(iter(LEADS)))

        with ThreadPoolExecutor(len(self.sessions())) as pool:
            list(pool.map(lambda session: try_everything(*session), self.sessions()))
        self.load(SECONDS / 5)

    def rest(self):
        """Gives the usage at rest, when each querier has had the last version to itself."""
        self.publisher.refresh()
        for partner in self.queriers:
            for operation in OPERATIONS:
                assert not self.ask(partner, 0, operation, next(iter(LEADS))).error
        time.sleep(REST_SECONDS)
        return self.read_gauges()

    def read_gauges(self):
        return {name: gauge.read() for name, gauge in self.gauges.items()}

    def sessions(self):
        return [(partner, n) for partner in self.queriers for n in range(SESSIONS_PER_ENGINE)]


@pytest.mark.parametrize("engine", ENGINES)
def test_soak(start, engine, capsys):
    queriers = {f"acme-{name}": start(f"acme-{name}", party) for name, party in ENGINES.items()}
    soak = Soak(start("bigco", ENGINES[engine]), queriers)
    soak.warm_up()
    before, warm_calls, warm_version = soak.rest(), len(soak.calls), soak.publisher.version
    samples = soak.load(SECONDS)
    measured, refreshes = soak.calls[warm_calls:], soak.publisher.version - warm_version
    after = soak.rest()

    with capsys.disabled():
        print(f"\n\n{engine} publisher, {SECONDS:.0f} s, {refreshes} refreshes of each dataset")
        problems = [
            *check_answers(soak, measured),
            *check_spending(soak),
            *check_growth(before, samples, after, measured),
        ]
    assert not problems, "\n".join(problems)
    assert refreshes


def check_answers(soak, measured):
    answered = [call for call in measured if not call.error]
    percentiles = quantiles([call.seconds for call in answered], n=100)
    print(f"{len(answered)} answers: {dict(Counter(call.operation for call in answered))}")
    print(f"seconds a call: median {percentiles[49]:.2f}, 99th percentile {percentiles[98]:.2f}")
    print(f"{sum(len(call.versions) > 1 for call in answered)} of them overlapped a refresh")
    if idle := set(soak.sessions()) - {(call.partner, call.session) for call in answered}:
        yield f"sessions that got no answer: {sorted(idle)}"

    wrong = [call for call in soak.calls if not call.error and not call.is_exact]
    errors = Counter(re.sub(r"\d+", "N", call.error) for call in soak.calls if call.error)
    print(f"of {len(soak.calls)} calls with the warm-up's, {len(wrong)} wrong", end=" ")
    print(f"and {errors.total()} errors")
    yield from (f"a wrong answer: {call}" for call in wrong[:10])
    for error, times in errors.most_common():
        print(f"{times:>6} x {error}")
        if RETRY not in error:
            yield f"an error that is not worth a retry: {error}"


def check_spending(soak):
    """Holds psi.grants to the publisher's audit, that to the querier's, and that to the calls."""
    bigco, total = soak.publisher.party, 0
    for partner, querier in soak.queriers.items():
        for dataset in DATASETS:
            ours = f"partner = '{partner}' AND dataset = '{dataset}'"
            [spent] = bigco.sql(f"SELECT queries_spent, keys_spent FROM psi.grants WHERE {ours}")
            charges = bigco.sql(f"SELECT query_id, keys FROM psi.audit WHERE {ours} AND keys > 0")
            asked = querier.sql(
                f"SELECT query_id, keys, outcome FROM psi.audit WHERE dataset = '{dataset}'"
            )
            calls = [c for c in soak.calls if (c.partner, c.dataset) == (partner, dataset)]
            answered = {(query, keys) for query, keys, outcome in asked if outcome == "ok"}
            failed = {query for query, _, outcome in asked if outcome == "failed"}
            agreements = {
                "psi.grants and the audit": (
                    spent == (len(charges), sum(keys for _, keys in charges))
                ),
                # A call that fails may have been charged first.
                "the two audits": (
                    sorted(answered) == sorted(row for row in charges if row[0] not in failed)
                ),
                "the audit and the answers": (
                    sorted(keys for _, keys in answered)
                    == sorted(workload.keys_of(call.leads) for call in calls if not call.error)
                ),
                "the audit and the calls": len(asked) == len(answered) + len(failed) == len(calls),
            }
            for what in (what for what, holds in agreements.items() if not holds):
                yield f"{what} disagree where {ours}"
            total += spent[1]
    print(f"{total} keys were charged")
    for party in bigco, *soak.queriers.values():
        if left := party.sql("SELECT operation FROM psi.audit WHERE outcome = 'started'"):
            yield f"unfinished in the audit of {party.folder.name}: {left}"
        if left := party.sql("SELECT operation FROM psi.progress"):
            yield f"unfinished in the progress of {party.folder.name}: {left}"


def check_growth(before, samples, after, measured):
    """A pause lets a database tidy up, so the load's first and last thirds are compared too."""
    print(f"{'':20}{'':12}{'at rest':>16}{'under load':>18}{'peak':>8}")
    calls_on_duckdb = sum(call.partner == "acme-duckdb" for call in measured)
    for name, series in samples.items():
        hosts_own = DUCKDB_MIB_PER_CALL * calls_on_duckdb if name == "duckdb querier" else 0
        third = len(series) // 3
        early, late = usage.typical(series[:third]), usage.typical(series[-third:])
        for figure in early:
            print(
                f"{name:20}{figure:12}{before[name][figure]:8.0f} ->{after[name][figure]:5.0f}"
                f"{early[figure]:10.0f} ->{late[figure]:5.0f}"
                f"{max(sample[figure] for sample in series):8.0f}"
            )
        for growth in usage.grown(before[name], after[name], usage.AT_REST, hosts_own):
            yield f"the {name} grew at rest: {growth}"
        for growth in usage.grown(early, late, usage.UNDER_LOAD, hosts_own):
            yield f"the {name} grew under load: {growth}"
