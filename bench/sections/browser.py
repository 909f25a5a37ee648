"""The querier's part of an exchange by files, on the page in Chromium."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import openpyxl

from bench.measure import Row, Sample, number, reported, timed
from bench.trial import Sets
from bench.workload import Workload, read_csv
from tests.harness import DuckDbParty, literal
from tests.harness.browser import Page
from tests.harness.exchange import write
from tests.harness.file_publisher import FilePublisher
from tests.harness.party import call_sql

FACTOR = 4
LARGE_KEYS, LARGE_ROWS = 10_000_000, 200_000
PATIENCE_SECONDS = 600


def measure(workload: Workload) -> list[Row]:
    sets = Sets(workload.publisher_keys, workload.querier_keys, workload.folder)
    native = workload.best("portable, by files", in_duckdb(workload, sets))
    ours = workload.best("page", in_chromium(workload, sets, workload.runs))
    target = f"{FACTOR}x the portable backend ({number(native.cpu_seconds)})"
    work = f"Request and result on the page, {sets.querier_keys:,} keys"
    return [Row(work, "CPU s", ours.cpu_seconds, target, FACTOR * native.cpu_seconds)]


def large(workload: Workload) -> list[Row]:
    sets = Sets(workload.scaled(LARGE_KEYS), workload.scaled(LARGE_ROWS), workload.folder)
    sample = workload.best("page, large", in_chromium(workload, sets, 1))
    work = f"The page, {sets.querier_keys:,} rows against {sets.publisher_keys:,} keys"
    return [
        Row(work, "MiB", sample.peak_bytes / 2**20, "1 GiB", 1024),
        reported("The same, request and result", "CPU s", sample.cpu_seconds),
    ]


def in_chromium(workload: Workload, sets: Sets, runs: int) -> list[Sample]:
    folder = workload.folder / f"page-{sets.publisher_keys}"
    with (
        closing(Page(folder, PATIENCE_SECONDS)) as page,
        publishing(folder, sets, page.make_identity()) as bigco,
    ):
        page.take_offer(bigco.identity, bigco.export())
        page.pick("#list-file", sets.file("leads"))
        return [ask_on_page(page, bigco, sets) for _ in range(runs)]


def ask_on_page(page: Page, bigco: FilePublisher, sets: Sets) -> Sample:
    before = page.cpu_seconds()
    page.pick("#response-file", bigco.respond(page.save_request()))
    sample = Sample(cpu_seconds=page.cpu_seconds() - before)
    _header, *rows = openpyxl.load_workbook(page.save("#save-workbook")).active.values
    sets.check("the page", [email for (email,) in rows])
    sample.peak_bytes = page.peak_bytes()
    return sample


def in_duckdb(workload: Workload, sets: Sets) -> list[Sample]:
    folder = workload.folder / "portable"
    with closing(DuckDbParty(folder / "acme", env={"PSI_KERNEL": "portable"})) as acme:
        acme.open()
        with publishing(folder, sets, acme.identity) as bigco:
            acme.call("add_partner", "bigco", bigco.identity)
            acme.call("import", "bigco", bigco.export())
            return [ask_in_duckdb(acme, bigco, sets) for _ in range(workload.runs)]


def ask_in_duckdb(acme: DuckDbParty, bigco: FilePublisher, sets: Sets) -> Sample:
    arguments = "bigco.customers", read_csv(sets.file("leads"))
    request, output = acme.folder / "request.csv", acme.folder / "matches.csv"
    with timed(acme) as sample:
        write(acme, call_sql("request", *arguments, key="email"), request)
        join = call_sql("join", *arguments, key="email", response=bigco.respond(request))
        acme.sql(f"COPY ({join}) TO {literal(output)} (HEADER false)")
    sets.check("the portable backend", output.read_text().splitlines())
    return sample


@contextmanager
def publishing(folder: Path, sets: Sets, querier: str) -> Iterator[FilePublisher]:
    with closing(DuckDbParty(folder / "bigco")) as party:
        party.open()
        bigco = FilePublisher(party, querier)
        bigco.publish(read_csv(sets.file("customers")))
        bigco.grant(max_keys=1 << 40)
        yield bigco
