"""The `psi` command, in real processes."""

import gzip
import json
import os
import pty
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import duckdb
import pytest

import duckdb_psi
from tests.harness.command import records
from tests.harness.workbooks import workbook

CUSTOMERS = "email,plan\nann@x.example,gold\nbob@x.example,free\ncy@x.example,free\n"
HEADER = "id,Email,note\n"
MATCHING = ['003, CY@x.example ,"a, ""b"""\n', "+1,ann@x.example,1.50\n", "007,ann@x.example,\n"]
LEADS = HEADER + MATCHING[0] + "4,dee@x.example,\n5,,\n6,nobody,\n" + "".join(MATCHING[1:])
JOINED = HEADER + "".join(MATCHING)
KEY = ["--key", "email"]
DEMO = ["demo", "customers.csv", "leads.csv", *KEY, "--kind", "email"]


@pytest.fixture
def psi(psi):
    psi.write("customers.csv", CUSTOMERS)
    psi.write("leads.csv", LEADS)
    return psi


def test_two_organisations(psi):
    bigco, query = ["--home", "bigco"], ["bigco.customers", "leads.csv", *KEY]
    publish = ["publish", "customers", "customers.csv", *KEY, "--kind=email", *bigco]
    identity = psi("identity", *bigco).strip()
    with psi.start("serve", "127.0.0.1:0", *bigco) as server:
        url = server.stdout.readline().strip()
        psi(*bigco, "add-partner", "acme", psi("identity").strip())
        psi("add-partner", "bigco", identity, "--url", url)
        assert records(psi(*publish))[0]["keys"] == "3"
        assert records(psi(*publish, "--replace", "--share", "PLAN"))[0]["version"] == "2"
        psi("grant", "customers", "acme", "--max-keys=9", "--period", "7 days", *bigco)

        assert "cannot write" in psi.fails("join", *query, "--output", "missing/out.csv")
        status, out, err = psi.run("count", *query)
        assert status == 0
        assert [line.split(",")[:4] for line in out.splitlines()] == [
            ["matches", "keys", "skipped", "version"],
            ["2", "3", "2", "2"],
        ]
        assert "leads.csv: skipped 2" in err
        assert psi("join", *query) == JOINED
        shared = {
            r["id"]: json.loads(r["shared"]) for r in records(psi("match", *query, "--id=id"))
        }
        assert shared == {"003": {"plan": "free"}, "+1": {"plan": "gold"}, "007": {"plan": "gold"}}

        (psi.folder / "out.csv").write_text("earlier")
        assert "[cause: policy]" in psi.fails("join", *query, "--output", "out.csv")
        assert (psi.folder / "out.csv").read_text() == "earlier"
        server.terminate()
        out, log = server.communicate()
        assert out == ""
        assert [line.endswith("3 keys charged: ok") for line in log.splitlines()] == [True] * 3 + [
            False
        ]
        assert server.returncode == 0


def test_publish_takes_a_fallback(psi):
    (psi.folder / "firms.csv").write_text("site,name\n,Birch\n")
    keys = ["--key=site | name", "--kind=domain | company_name"]
    published = psi("publish", "firms", "firms.csv", *keys, "--fallback=if_missing")
    # One key for a querier that has a site, and one for a querier that has none.
    assert [row["keys"] for row in records(published)] == ["2"]


def test_serve_ends_cleanly_on_ctrl_c(psi):
    with psi.start("serve", "127.0.0.1:0") as server:
        assert server.stdout.readline().startswith("grpc+tls://127.0.0.1:")
        server.send_signal(signal.SIGINT)
        assert server.communicate() == ("", "")
        assert server.returncode == 0


def test_demo_prints_the_rows_as_they_are_and_tells_what_it_skipped(psi):
    status, out, err = psi.run(*DEMO, "--home=homes/new")
    assert (status, out) == (0, JOINED)
    [line] = err.splitlines()
    assert "leads.csv: skipped 2" in line
    assert "1 empty" in line
    assert not (psi.folder / "homes" / "new").exists()


def test_demo_with_a_composite_alternative(psi):
    (psi.folder / "a.csv").write_text("Mail,Last Name,ZIP\nann@x.example,,\n,Lee,01234\n")
    (psi.folder / "b.csv").write_text(
        "mail,last_name,zip\n,Lee,1234\n,Lee,01234\nann@x.example,,\n"
    )
    keys = ["--key=mail | last_name, zip", "--kind=email | text, text"]
    assert (
        psi("demo", "a.csv", "b.csv", *keys) == "mail,last_name,zip\n,Lee,01234\nann@x.example,,\n"
    )


def test_demo_with_phone_numbers_and_a_region(psi):
    (psi.folder / "a.tsv").write_text("mail\ttel\nann@x.example\t\n\t+442079460958\n")
    (psi.folder / "b.csv").write_text("E;Tel\n;020 7946 0958\n;4.47E+11\nANN@x.example;\n")
    keys = ["--key=mail|tel", "--querier-key=e|tel", "--kind=email|phone", "--region=GB"]
    status, out, err = psi.run("demo", "a.tsv", "b.csv", *keys)
    assert (status, out) == (0, "E,Tel\n,020 7946 0958\nANN@x.example,\n")
    assert "such as '4.47E+11'" in err


def test_demo_keeps_the_order_of_a_large_file(psi):
    duckdb.sql("SELECT range AS n FROM range(100)").write_parquet(str(psi.folder / "a.parquet"))
    rows = [f"{n * 7919 % 300_000},{n % 200}\n" for n in range(300_000)]
    (psi.folder / "b.csv").write_text("position,n\n" + "".join(rows))
    out = psi("demo", "a.parquet", "b.csv", "--key=n", "--kind=exact")
    assert out.splitlines(True)[1:] == [row for n, row in enumerate(rows) if n % 200 < 100]


@pytest.mark.parametrize("name", ["out.csv.gz", "out.TSV", "out.jsonl", "out.parquet"])
def test_the_output_has_the_format_of_its_name(psi, name):
    path = psi.folder / name
    assert psi(*DEMO, "--output", name) == ""
    if name.endswith(".gz"):
        assert gzip.decompress(path.read_bytes()).decode() == JOINED
    elif name.endswith(".TSV"):
        assert path.read_text().startswith("id\tEmail\tnote\n003\t")
    else:
        assert duckdb.sql(f"SELECT id FROM '{path}'").fetchall() == [("003",), ("+1",), ("007",)]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([*DEMO, "--output", "./leads.csv"], "would overwrite the input leads.csv"),
        ([*DEMO, "--output", "out.html"], "name it .csv, .tsv, .jsonl, .parquet or .xlsx"),
        ([*DEMO, "--querier-key", "mail"], "leads.csv has no column mail; it has id, Email, note"),
        ([*DEMO, "--querier-key", "id"], "invalid"),
        ([*DEMO, "--kind", "colour"], "colour"),
        ([*DEMO, "--key", "email,"], "lacks a column's name"),
        (["count", "a.b", "no\nfile", *KEY], "cannot read no\\nfile: No such file"),
        (["count", "a.b", "leads.csv"], "required: --key"),
        (["grant", "a", "b", "--max-keys", "lots"], "lots"),
        (["identity", "--home", "leads.csv"], "leads.csv"),
    ],
)
def test_a_failure_is_one_line(psi, args, cause):
    assert cause in psi.fails(*args)
    assert (psi.folder / "leads.csv").read_text() == LEADS


def test_a_closed_pipe_is_quiet(psi):
    with psi.start(*DEMO) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
        assert process.wait() == -signal.SIGPIPE


def test_a_terminal_shows_progress_and_ctrl_c_is_quiet(psi):
    screen, terminal = pty.openpty()
    with socket.create_server(("127.0.0.1", 0)) as silent, open(screen, "rb", 0) as display:
        url = f"grpc+tls://127.0.0.1:{silent.getsockname()[1]}"
        psi("add-partner", "bigco", "sha256:" + "ab" * 32, "--url", url)
        with psi.start("join", "bigco.x", "leads.csv", *KEY, "-o", "out.csv", stderr=terminal) as p:
            os.close(terminal)
            shown = b""
            while b"join: " not in shown:
                shown += display.read(1000)
            p.send_signal(signal.SIGINT)
            assert p.wait(10) == -signal.SIGINT
        with suppress(OSError):
            shown += display.read(10_000)
    assert b"\n" not in shown
    assert shown.endswith(b"\r\x1b[K")
    assert not (psi.folder / "out.csv").exists()


def test_slips_are_refused_and_have_flags_that_mean_them(psi):
    publish = ["publish", "d", "customers.csv", *KEY, "--kind=email", "--replace"]
    psi("add-partner", "p", "sha256:" + "ab" * 32)
    assert "pass --replace [cause" in psi.fails("add-partner", "p", "sha256:" + "cd" * 32)
    psi("add-partner", "p", "sha256:" + "cd" * 32, "--replace")
    assert records(psi(*publish, "--reveal=count"))[0]["reveal"] == "count"
    refusal = psi.fails("grant", "d", "p", "--max-keys=9")
    assert "psi grant 'd' 'p' --max-keys 9 --trust 'honest'" in refusal
    assert "ambiguous" in psi.fails("grant", "d", "p", "--max-keys=9", "--period=1M")
    psi("grant", "d", "p", "--max-keys=9", "--trust=honest", "--expires=2999-01-01 00:00:00+00")
    assert "revoke the grants of 'p'" in psi.fails(*publish)

    (psi.folder / "customers.csv").write_text("email,plan\n")
    assert "pass --max-removed 1" in psi.fails(*publish, "--reveal=count")
    psi("revoke", "d", "p")
    psi(*publish, "--reveal=aggregate", "--max-removed=1")
    assert (
        records(psi("grant", "d", "p", "--max-keys=9", "--epsilon=1"))[0]["max_epsilon"] == "12.0"
    )


def test_a_published_file_can_be_refreshed_and_rotated(psi, monkeypatch, tmp_path_factory):
    path = psi.folder / "it's [1].xlsx"
    path.write_bytes(workbook(a=[["E-Mail"], ["ann@x.example"]], b=[["E-Mail"]]))
    psi("publish", "d", path.name, *KEY, "--kind=email", "--sheet=a")
    path.write_bytes(workbook(a=[["E-Mail"], ["ann@x.example"], ["bo@x.example"]], b=[["E-Mail"]]))
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    with duckdb_psi.connect(home=psi.env["PSI_HOME"]) as connection:
        for function in "refresh", "rotate":
            assert connection.execute(f"SELECT keys FROM psi.{function}('d')").fetchall() == [(2,)]


def test_notes_odd_headers_pipes_and_packed_parquet(psi):
    duckdb.sql("""SELECT 'ann@x.example' AS "E Mail" """).write_parquet(str(psi.folder / "a"))
    (psi.folder / "a.gz").write_bytes(gzip.compress((psi.folder / "a").read_bytes()))
    table = ",email,x,X\n0,ann@x.example,1.50,b\n"
    with psi.start(
        "demo", "a.gz", "/dev/stdin", *KEY, "--kind=email", stdin=subprocess.PIPE
    ) as run:
        out, err = run.communicate(f"Leads\n{table}")
    assert out == table
    assert err == "psi: /dev/stdin: ignored 1 line above the header, which is on line 2\n"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_pattern_reads_all_its_files(psi, ending):
    for name, row in (
        ("a", "1 AS id, 'ann@x.example' AS email"),
        ("b", "'cy@x.example' AS email, 2 AS id"),
    ):
        duckdb.sql(f"COPY (SELECT {row}) TO '{psi.folder}/part-{name}.{ending}'")
    demo = ["demo", "customers.csv", f"part-*.{ending}", *KEY, "--kind=email"]
    assert psi(*demo) == "id,email\n1,ann@x.example\n2,cy@x.example\n"
    assert "would overwrite" in psi.fails(*demo, f"--output=part-b.{ending}")


def test_refresh_reads_the_stored_file_or_a_new_one(psi):
    psi("publish", "d", "customers.csv", *KEY, "--kind=email", "--share=plan")
    psi.write("customers.csv", CUSTOMERS + "dee@x.example,gold\n")
    assert records(psi("refresh", "d"))[0]["added"] == "1"
    psi.write("next.csv", "A title\n" + CUSTOMERS.replace("gold", "007").replace("email", "E-Mail"))
    [row] = records(psi("refresh", "d", "--max-removed=0.3", "next.csv"))
    assert (row["removed"], row["changed"]) == ("1", "1")
    assert records(psi("rotate", "d"))[0]["keys"] == "3"
    assert "leads.csv has no column plan" in psi.fails("refresh", "d", "leads.csv")


def test_refresh_finds_a_column_of_time_in_another_spelling(psi):
    rows = "ann@x.example,2026-03-02 10:00\n"
    psi.write("seen.csv", "email,seen_at\n" + rows)
    time = "--event-time=seen_at", "--period-start=2026-03-01", "--period-end=2026-04-01"
    psi("publish", "d", "seen.csv", *KEY, "--kind=email", "--reveal=aggregate", *time)
    psi.write("next.csv", "E-Mail,Seen At\n" + rows + "bo@x.example,2026-03-03 10:00\n")
    [row] = records(psi("refresh", "d", "next.csv"))
    assert (row["added"], row["changed"]) == ("1", "0")


def test_only_identity_makes_a_home(psi):
    for home in "typo", ".":
        assert "psi identity --home" in psi.fails("add-partner", "p", "none", "--home", home)
    psi.env["PSI_HOME"] = "typo"
    assert "no identity in" in psi.fails("serve", "127.0.0.1:0")
    assert records(psi("profile", "leads.csv", *KEY, "--kind=email"))[0]["rows"] == "4"
    assert not (psi.folder / "typo").exists()
    status, identity, err = psi.run("identity")
    assert (status, err) == (0, f"psi: made a new identity in {psi.folder / 'typo'}\n")
    assert psi.run("identity") == (0, identity, "")


def test_only_what_is_worth_a_retry_exits_with_75(psi):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        psi.sql("add_partner", "bigco", identity="sha256:" + "ab" * 32, url=url)
        psi.fails("count", "bigco.d", "leads.csv", *KEY, "--timeout=0.2", status=75)
    assert "psi serve runs there" in psi.fails("offers", "bigco", status=75)
    assert "call psi add-partner" in psi.fails("offers", "nobody", status=1)
    assert "--timeout must be" in psi.fails("offers", "bigco", "--timeout=0", status=1)
    assert "the nearest is add-partner" in psi.fails("add_partner", status=2)


def test_status_and_stop_reach_the_server_of_another_process(psi):
    with psi.start("serve", "127.0.0.1:0") as killed:
        killed.stdout.readline()
    # A process that is killed cannot remove its temporary folder.
    shutil.rmtree(*psi.scratch.iterdir())
    with psi.start("serve", "127.0.0.1:0") as server:
        url = server.stdout.readline().strip()
        assert records(psi("status"))[0]["url"] == url
        assert records(psi("stop")) == [{"url": url}]
        assert server.wait(10) == 0
    assert records(psi("status"))[0]["url"] == ""


def test_keys_are_not_replaced_by_a_slip(psi):
    [(identity,)] = psi.sql("identity")
    assert "--confirm" in psi.fails("rotate-identity", status=2)
    key = (psi.home / "master.key").rename(psi.folder / "master.key")
    assert "pass --confirm" in psi.fails("reset-master-key")
    assert psi("identity", "--master-key-file", str(key)).strip() == identity
    psi.env["PSI_MASTER_KEY_FILE"] = str(key)
    assert records(psi("rotate-identity", "--confirm"))[0]["identity"] != identity


def test_a_broken_audit_fails(psi):
    psi.sql("add_partner", "first", identity="none")
    assert records(psi("verify-audit"))[0]["intact"] == "true"
    audit = psi.home / "audit.jsonl"
    audit.write_text(audit.read_text().replace("first", "other"))
    status, out, err = psi.run("verify-audit")
    assert (status, records(out)[0]["intact"]) == (1, "false")
    assert "broken at row" in err
