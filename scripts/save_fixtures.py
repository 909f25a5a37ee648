"""Save what the built extensions store, as tests/fixtures/<release>/. Run it once for a release.

`PYTHONPATH=. .venv/bin/python scripts/save_fixtures.py <release> [<protocol> ...]`
The keys in the result are made for it alone, and protect nothing.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from tests.harness import ENGINES, ROOT, Pair, Party, PostgresParty
from tests.harness.party import call_sql

OPTIONS: dict[str, dict[str, object]] = {
    "shared": {"share": "n"},
    "cuckoo": {"filter": "cuckoo", "verifiable": True},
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


def use(pair: Pair, datasets: dict[str, dict[str, object]]) -> None:
    """Leaves each dataset at version 2, an import, a request and its response, a PAIR key."""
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
    carry(publisher, call_sql("export", "shared", partner="acme"), querier, "filter_blobs")
    querier.call("import", "bigco", "filter_blobs")
    carry(querier, call_sql("request", "bigco.shared", "leads", key="email"), publisher, "request")
    carry(publisher, call_sql("respond", "acme", "request"), querier, "response")
    publisher.call("pair_key", "saved")
    publisher.sql("CREATE TABLE paired AS SELECT psi.pair_encrypt('id', 'saved') AS id")
    publisher.call("stop")


def carry(sender: Party, sql: str, receiver: Party, table: str) -> None:
    decode = "unhex('{}')" if receiver.engine == "duckdb" else "decode('{}', 'hex')"
    rows = [f"('{part}', {decode.format(blob.hex())})" for part, blob in sender.sql(sql)]
    receiver.sql(f"CREATE TABLE {table} (part text, blob bytea)")
    receiver.sql(f"INSERT INTO {table} VALUES {', '.join(rows)}")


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
