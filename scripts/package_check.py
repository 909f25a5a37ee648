"""Check a built extension with one private join over TLS. It needs no package but `duckdb`."""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb

EMAILS = "CREATE TABLE people AS SELECT n, n || '@example.com' AS email FROM range(?, ?) AS t(n)"
CUSTOMERS = range(1000)
LEADS = range(900, 1100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extension", type=Path)
    extension = parser.parse_args().extension.resolve()
    with (
        tempfile.TemporaryDirectory() as folder,
        open_database(Path(folder, "bigco.duckdb"), extension, CUSTOMERS) as publisher,
        open_database(Path(folder, "acme.duckdb"), extension, LEADS) as querier,
    ):
        matched = join(publisher, querier)
    expected = sorted(set(CUSTOMERS) & set(LEADS))
    if matched != expected:
        sys.exit(f"The join gave the rows {matched}, and not {expected}.")
    print(f"DuckDB {duckdb.__version__} joined the {len(matched)} rows in common.")


def open_database(path: Path, extension: Path, people: range) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(path, config={"allow_unsigned_extensions": True})
    database.load_extension(str(extension))
    database.execute(EMAILS, [people.start, people.stop])
    return database


def join(publisher: duckdb.DuckDBPyConnection, querier: duckdb.DuckDBPyConnection) -> list[int]:
    publisher.execute(f"FROM psi.add_partner('acme', '{identity(querier)}')")
    publisher.execute("FROM psi.publish('people', 'people', key := 'email', kind := 'email')")
    publisher.execute("FROM psi.grant('people', 'acme', max_keys := 1000)")
    [(url,)] = publisher.execute("SELECT url FROM psi.serve('127.0.0.1:0')").fetchall()
    querier.execute(f"FROM psi.add_partner('bigco', '{identity(publisher)}', url := '{url}')")
    rows = querier.execute("SELECT n FROM psi.join('bigco.people', 'people', key := 'email')")
    return sorted(n for (n,) in rows.fetchall())


def identity(database: duckdb.DuckDBPyConnection) -> str:
    return str(database.execute("SELECT identity FROM psi.identity()").fetchall()[0][0])


if __name__ == "__main__":
    main()
