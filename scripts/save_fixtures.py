"""Save what the built extensions store, as tests/fixtures/<release>/. Run it once for a release.

`PYTHONPATH=. .venv/bin/python scripts/save_fixtures.py <release> [<protocol> ...]`
It needs `make build-all page-in-chromium`.
The keys in the result are made for it alone, and protect nothing.
"""

import shutil
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.harness import ENGINES, ROOT, DuckDbParty, Pair, Party, PostgresParty
from tests.harness.browser import Page
from tests.harness.exchange import carry
from tests.harness.file_publisher import FilePublisher
from tests.harness.party import call_sql

OPTIONS: dict[str, dict[str, object]] = {
    "shared": {"share": "n"},
    "cuckoo": {"filter": "cuckoo", "verifiable": True},
    "nightly": {"verifiable": True},
    "counted": {"reveal": "count", "filter": "bloom"},
    "summed": {"reveal": "aggregate", "protocol": "oprf"},
    "circuit": {"reveal": "aggregate", "sum": "n", "max_value": "200", "show_totals": True},
}


def main() -> None:
    folder = ROOT / "tests" / "fixtures" / sys.argv[1]
    folder.mkdir(parents=True)
    datasets = dict(OPTIONS)
    for protocol in sys.argv[2:]:
        datasets[protocol] = {"protocol": protocol}
    if "openmined" in datasets:
        datasets["openmined"]["max_query_keys"] = 1000
    for name, engine in ENGINES.items():
        with tempfile.TemporaryDirectory() as scratch:
            parties = [engine(Path(scratch) / role) for role in ("bigco", "acme")]
            for party in parties:
                party.open()
            use(Pair(*parties), datasets)
            with tarfile.open(folder / f"{name}.tar.xz", "w:xz") as archive:
                for party in parties:
                    save(party, archive)
    with tempfile.TemporaryDirectory() as scratch:
        save_page(Path(scratch), folder / "browser")


def save_page(scratch: Path, folder: Path) -> None:
    """Leaves a backup with a pending request, its response, and its identity."""
    folder.mkdir()
    leads = scratch / "leads.csv"
    leads.write_text("email\n" + "".join(f"user{n}@example.com\n" for n in range(990, 1010)))
    with closing(Page(scratch)) as page, closing(DuckDbParty(scratch / "bigco")) as party:
        party.open()
        party.create_emails("customers", range(900, 1000))
        identity = page.make_identity()
        bigco = FilePublisher(party, identity)
        bigco.publish(share="n")
        bigco.grant()
        page.take_offer(bigco.identity, bigco.export())
        page.pick("#list-file", leads)
        shutil.copyfile(bigco.respond(page.save_request()), folder / "response.csv")
        shutil.copyfile(page.save("#save-backup"), folder / "backup.psi-backup")
        (folder / "identity.txt").write_text(identity)


def use(pair: Pair, datasets: dict[str, dict[str, object]]) -> None:
    """Leaves each dataset at version 2, and one of everything else that either side keeps."""
    publisher, querier = pair.publisher, pair.querier
    publisher.create_emails("customers", range(100))
    querier.create_emails("leads", range(40, 140))
    for name, options in datasets.items():
        pair.publish("SELECT * FROM customers WHERE n > 0", name, 10_000, **options)
        publisher.call("refresh", name, "customers")
        if name == "circuit":
            querier.call("aggregate", "bigco.circuit", "leads", key="email", run_id="saved")
        elif name != "summed":
            pair.count("leads", name, "email", run_id="saved", protocol=options.get("protocol"))
    publisher.call("grant", "nightly", "acme", mutual=True)
    nightly = {"remember": True, "mutual": True, "max_publisher_keys": 100, "share": "n"}
    querier.sql(call_sql("match", "bigco.nightly", "leads", key="email", **nightly))
    carry(publisher, call_sql("export", "shared", partner="acme"), querier, "filter_blobs")
    querier.call("import", "bigco", "filter_blobs")
    carry(querier, call_sql("request", "bigco.shared", "leads", key="email"), publisher, "request")
    carry(publisher, call_sql("respond", "acme", "request"), querier, "response")
    publisher.call("pair_key", "saved")
    publisher.sql("CREATE TABLE paired AS SELECT psi.pair_encrypt('id', 'saved') AS id")
    publisher.call("stop")


def save(party: Party, archive: tarfile.TarFile) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    files = {"home": party.home}
    if isinstance(party, PostgresParty):
        party.client("pg_dump", "--file", party.folder / "dump.sql")
        files |= {"dump.sql": party.folder / "dump.sql", "keys": party.home.parent / "keys"}
    else:
        party.sql("CHECKPOINT")
        files["data.duckdb"] = party.folder / "data.duckdb"
    for name, path in files.items():
        archive.add(path, f"{party.folder.name}/{name}", filter=anonymous)
    party.close()


if __name__ == "__main__":
    main()
