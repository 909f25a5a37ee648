"""The exchange by files, between the command and each engine's own recipe."""

import json

import pytest

from tests.files.test_across_engines import load, write
from tests.harness import ENGINES
from tests.harness.command import records
from tests.harness.party import call_sql

KEY = ["--key", "email"]


def emails(numbers):
    return "n,email\n" + "".join(f"{n},user{n}@example.com\n" for n in numbers)


@pytest.fixture(params=ENGINES)
def other(request, psi, start):
    """A database that is the command's partner `other`, and knows it as `command`."""
    other = start("other", ENGINES[request.param])
    other.call("add_partner", "command", psi.sql("identity")[0][0])
    psi.sql("add_partner", "other", identity=other.identity)
    return other


def test_the_command_asks_a_database(psi, other):
    other.create_emails("customers", range(3000))
    source = (
        "SELECT email, n, CAST(n + 12345678901234567890 AS DECIMAL(30, 2)) AS big FROM customers"
    )
    other.call("publish", "d", source, key="email", kind="email", share="n, big", verifiable=True)
    other.call("grant", "d", "command", max_keys=4, mutual=True)
    psi.write("leads.csv", emails([3001, 7, 2999, 5000]))
    query = ["other.d", "leads.csv", *KEY]

    write(other, call_sql("export", "d", partner="command"), psi.folder / "filter [1].csv")
    assert records(psi("import", "other", "filter [1].csv"))[0]["keys"] == "3000"
    psi("request", *query, "--mutual", "--max-publisher-keys=4000", "--output=request.csv")
    answering = call_sql("respond", "command", load(other, psi.folder / "request.csv"))
    write(other, answering, psi.folder / "response.csv")

    query.append("--response=response.csv")
    assert psi("join", *query, "--with-shared").splitlines() == [
        "n,email,other_n,big",
        "7,user7@example.com,7,12345678901234567897.00",
        "2999,user2999@example.com,2999,12345678901234570889.00",
    ]
    assert records(psi("count", *query))[0]["matches"] == "2"
    psi("report", *query, "--max-publisher-keys=4000", "--share=N", "--output=report.csv")
    other.call("take_report", "command", load(other, psi.folder / "report.csv"))
    matched = call_sql("matched", "d", "command", "customers", id="n")
    reported = other.sql(f"SELECT id, shared->>'n' FROM ({matched}) m ORDER BY 1")
    assert reported == [("2999", "2999"), ("7", "7")]


def test_a_database_asks_the_command(psi, other):
    psi.write("customers.csv", emails(range(3000)))
    psi("publish", "d", "customers.csv", *KEY, "--kind=email", "--share=n", "--verifiable")
    psi.sql("grant", "d", "other", max_keys=20, mutual=True)
    other.create_emails("leads", range(2998, 3018))
    query = {"key": "email", "max_publisher_keys": 4000}

    psi.write("filter.csv", psi("export", "d", "--partner=other"))
    other.call("import", "command", load(other, psi.folder / "filter.csv"))
    asking = call_sql("request", "command.d", "leads", mutual=True, **query)
    write(other, asking, psi.folder / "request.csv")
    psi("respond", "other", "request.csv", "--output=response.csv")
    response = load(other, psi.folder / "response.csv")
    match = call_sql("match", "command.d", "leads", key="email", response=response)
    assert other.sql(f"SELECT shared->>'n' FROM ({match}) m ORDER BY 1") == [("2998",), ("2999",)]

    reporting = call_sql("report", "command.d", "leads", response=response, share="n", **query)
    write(other, reporting, psi.folder / "report.csv")
    assert records(psi("take-report", "other", "report.csv"))[0]["matches"] == "2"
    matched = records(psi("matched", "d", "other", "customers.csv", "--id=n"))
    assert {row["id"]: json.loads(row["shared"]) for row in matched} == {
        "2998": {"n": 2998},
        "2999": {"n": 2999},
    }


def test_an_aggregate_by_files_of_every_format(psi):
    """The command is its own partner here."""
    psi.sql("add_partner", "me", identity=psi.sql("identity")[0][0])
    psi.write("a.csv", emails(range(100)))
    source = str(psi.folder / "a.csv")
    psi.sql("publish", "d", source, key="email", kind="email", reveal="aggregate", protocol="oprf")
    psi.sql("grant", "d", "me", max_keys=100, trust="honest")
    query = ["me.d", "a.csv", *KEY, "--sum=n", "--protocol=oprf"]
    psi("export", "d", "--output=filter.parquet")
    psi("import", "me", "filter.parquet")
    psi("request", *query, "--output=request.csv.gz")
    with (
        open(psi.folder / "request.csv.gz") as request,
        psi.start("respond", "me", "/dev/stdin", "--output=response", stdin=request) as respond,
    ):
        assert respond.wait() == 0
    [cell] = records(psi("aggregate", *query, "--response=response"))
    assert (cell["matches"], cell["sum_n"]) == ("100", str(sum(range(100))))

    psi.write("wide.csv", "a,b,c\n1,2,3\n")
    for wrong in "a.csv", "wide.csv":
        assert f"{wrong} is not a file of the exchange" in psi.fails("import", "me", wrong)
    assert "name it .csv or .parquet" in psi.fails("export", "d", "--output=filter.xlsx")
