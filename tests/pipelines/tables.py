"""The tables of demo/, their plain join, and what the publisher has charged for them."""

import csv

from tests.harness import ROOT

LEADS = ROOT / "demo" / "leads.csv"
CUSTOMERS = ROOT / "demo" / "customers.csv"
# What one query of the leads costs: one of the eight has no address.
KEYS = 7


def load(party, table, path):
    columns = path.read_text().splitlines()[0].replace(",", " text, ")
    party.sql(f"CREATE TABLE {table} ({columns} text)")
    party.load_csv(table, path)


def plain_join(publisher, columns="l.*", leads=LEADS):
    """The join in the publisher's DuckDB, as if it had both tables."""
    rows = publisher.sql(f"""
        SELECT {columns} FROM read_csv('{leads}', all_varchar = true) l
        JOIN customers c ON c.email = lower(l.work_email) ORDER BY ALL""")
    assert rows
    return rows


def csv_rows(path):
    _, *rows = csv.reader(path.read_text().splitlines())
    return sorted(map(tuple, rows))


def spent(publisher, dataset="customers"):
    """The keys and the queries in the publisher's ledger."""
    [row] = publisher.sql(
        f"SELECT keys_spent, queries_spent FROM psi.grants WHERE dataset = '{dataset}'"
    )
    return row
