"""Holds the manual to the product: its SQL runs, its links resolve and its reference is complete.

A page with SQL has a scene here, which makes the tables that it speaks of and checks its results.
"""

import itertools
import re
from collections import Counter

import duckdb
import pytest

from tests.harness import ENGINES, ROOT, Pair, PostgresParty
from tests.harness.exchange import put
from tests.harness.manual import HEADING, PAGES, Reader, blocks, prose
from tests.harness.openmined_party import emails, package
from tests.harness.waiting import settle

# The plain join of the tables in demo/.
COMMON = "SELECT l.* FROM leads l JOIN customers c ON c.email = lower(l.work_email) ORDER BY ALL"
LINKING = [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("*/README.md"))]
LINK = re.compile(r"\]\(<?([^)\s>]+)|^\[[^]]+\]: +(\S+)|(?:src|href)=\"([^\"]+)", re.M)
SCENES = {}


def scene(page):
    return lambda play: SCENES.setdefault(ROOT / page, play)


def plain(sql, **tables):
    """The query in one database that has both sides' tables, each named with its owner."""
    with duckdb.connect() as both:
        for table, party in tables.items():
            result = party.submit(f"SELECT * FROM {table}").result()
            row = f"({', '.join('?' * len(result.columns))})"
            values = f"(VALUES {', '.join([row] * len(result.rows))})"
            both.execute(
                f"CREATE TABLE {table} AS FROM {values} AS t({', '.join(result.columns)})",
                [cell for row in result.rows for cell in row],
            )
        rows = both.execute(sql).fetchall()
    assert rows
    return rows


def load_demo(reader):
    """The tables of demo/. Gives the leads that are customers."""
    for party, table in (reader.bigco, "customers"), (reader.acme, "leads"):
        path = ROOT / "demo" / f"{table}.csv"
        columns = path.read_text().splitlines()[0].replace(",", " text, ")
        party.sql(f"CREATE TABLE {table} ({columns} text)")
        party.load_csv(table, path)
    return plain(COMMON, customers=reader.bigco, leads=reader.acme)


@scene("README.md")
def readme(reader):
    common = load_demo(reader)
    assert sorted(reader.run("A private join")[-1]) == common


@scene("docs/sql.md")
def reference(reader):
    load_demo(reader)
    Pair(reader.bigco, reader.acme)
    [published], [granted] = reader.run("Publishing")
    assert (published[:5], granted[:3]) == (("customers", 1, 8, 8, 0), ("customers", "acme", 1000))
    reader.run("match")
    reader.run("count")


@scene("docs/keys.md")
def keys(reader):
    Pair(reader.bigco, reader.acme)
    reader.bigco.sql("""
        CREATE TABLE people AS SELECT * FROM (VALUES
            ('ann@a.example', 'Lee', '10115'), ('bo@b.example', 'Kim', '75001'),
            (NULL, 'Roy', '02134')) AS t (email, last_name, zip)""")
    # Acme matches its contacts, and anyone may profile them.
    for party in reader.bigco, reader.acme:
        party.sql("""
            CREATE TABLE contacts AS SELECT * FROM (VALUES
                (1, 'Ann@a.example', 'Lee', '10115'), (2, 'bo@new.example', 'KIM', '75001'),
                (3, NULL, 'Roy', '10115'), (4, 'unknown', 'Roy', '02134')
            ) AS t (contact_id, mail, surname, postcode)""")
    expected = plain(
        """SELECT contact_id::text, if(lower(mail) = email, 'mail', 'surname, postcode')
        FROM contacts JOIN people
        ON lower(mail) = email OR (lower(surname) = lower(last_name) AND postcode = zip)
        ORDER BY ALL""",
        people=reader.bigco,
        contacts=reader.acme,
    )
    assert sorted(reader.run("Keys")[-1]) == expected
    reader.run("Skipped keys")
    reader.run("Skipped keys")


@scene("docs/aggregates.md")
def aggregates(reader):
    Pair(reader.bigco, reader.acme)
    reader.bigco.sql("""
        CREATE TABLE impressions AS
            SELECT n % 301 || '@x.example' AS email, 'c' || n % 2 AS campaign,
            TIMESTAMP '2026-03-05' + n * INTERVAL '1 minute' AS seen_at, 0.25 AS cost
        FROM generate_series(1, 400) AS g(n)""")
    reader.acme.sql("""
        CREATE TABLE orders AS SELECT n || '@x.example' AS email, n * 1.25 AS revenue,
            TIMESTAMP '2026-03-07' AS bought_at, CASE WHEN n < 160 THEN 'n' ELSE 's' END AS region
        FROM generate_series(41, 320) AS g(n)""")

    def cells(columns, last=None):
        only = f"QUALIFY {last} = max({last}) OVER (PARTITION BY email)" if last else ""
        joined = f"(FROM impressions {only}) JOIN orders USING (email)"
        sql = f"SELECT campaign, {columns} FROM {joined} GROUP BY ALL ORDER BY ALL"
        return plain(sql, impressions=reader.bigco, orders=reader.acme)

    figures = "count(*), sum(revenue)"
    assert sorted(reader.run("Aggregates")[-1]) == cells(f"region, {figures}, sum(cost)")
    assert sorted(reader.run("Time")[-1]) == cells(f"{figures}, 0", last="seen_at")
    [(keys, _, deviation, revenue_deviation)] = reader.run("Noise")[-1]
    assert (keys, round(deviation, 1), round(revenue_deviation, -2)) == (280, 8.5, 4200)
    assert sorted(reader.run("The light protocol")[-1]) == cells(figures, last="campaign")


@scene("docs/audit.md")
def audit(reader):
    party = reader.bigco
    party.call("add_partner", "acme", "none")
    party.call("publish", "customers", "SELECT 1 AS k", key="k", kind="exact")
    party.call("grant", "customers", "acme", max_keys=1000)
    settle(party)
    reader.run("The audit")
    reader.run("Checking it")
    assert reader.run("Archiving") == [[(3,)]]


@scene("docs/choosing.md")
def choosing(reader):
    common = load_demo(reader)
    Pair(reader.bigco, reader.acme)
    [(matches, *_)] = reader.run("Choosing a protocol")[-1]
    assert matches == len(common)
    [advice] = reader.run("Asking for advice")
    assert advice == sorted(advice, key=lambda row: row[1])
    trust = {row[0]: row[4] for row in advice}
    assert (trust["oprf"], trust["spot_fast"]) == ("none", "honest")


@scene("docs/operations.md")
def operations(reader):
    load_demo(reader)
    bigco, acme = reader.bigco, reader.acme
    bigco.call("add_partner", "acme", acme.identity)
    acme.call("add_partner", "bigco", bigco.identity)
    bigco.call("publish", "customers", "customers", key="email", kind="email")
    bigco.call("grant", "customers", "acme", max_keys=100)
    bigco.sql("INSERT INTO customers VALUES ('press@fir.example', 'team'); CREATE SCHEMA crm")
    bigco.sql("CREATE TABLE crm.customers_v2 AS SELECT * FROM customers WHERE plan <> 'free'")
    # The version, and the keys added and removed.
    changes = [(row[1], *row[6:8]) for [row] in reader.run("Refreshing")]
    assert changes == [(2, 1, 0), (3, 0, 2)]
    bigco.sql("DELETE FROM customers WHERE plan = 'free'")
    joined = reader.run("Exchange by files")[-1]
    assert sorted(joined) == plain(COMMON, customers=bigco, leads=acme)


@scene("docs/partners.md")
def partners(reader):
    load_demo(reader)
    Pair(reader.bigco, reader.acme)
    *_, matched, reported = reader.run("Standing partnerships")
    assert len(matched) == len(reported) == 4


@scene("docs/interop.md")
def interop(reader):
    party, lab, theirs = reader.bigco, package("matches"), emails(range(15, 40))
    party.create_emails("people", range(20))
    common = {email for (email,) in party.sql("SELECT email FROM people")} & set(theirs)

    put(party, "request", [("any", lab("request", items=theirs))])
    *_, [(setup,)], [(response,)] = reader.run("OpenMined")
    assert {theirs[n] for n in lab("find", setup=setup, response=response)} == common

    put(party, "setup", [("any", lab("setup", shape="GCS", fpr=1e-9, query_keys=20, items=theirs))])
    steps = reader.steps("OpenMined")
    _, [(request,)] = next(steps), next(steps)
    put(party, "response", [("any", lab("respond", request=request))])
    [[(matches, *_)]] = steps
    assert matches == len(common) == 5


@scene("docs/postgresql.md")
def postgresql(reader):
    party, version = reader.bigco, "SELECT extversion FROM pg_extension WHERE extname = 'pg_psi'"
    reader.run("Installing")
    newest = party.value(version)
    party.sql("DROP EXTENSION pg_psi; CREATE EXTENSION pg_psi VERSION '0.1.0'")
    reader.run("Upgrading")
    assert party.value(version) == newest != "0.1.0"

    # tests/hosts/test_postgres_rights.py puts these roles to work.
    reader.run("Roles")
    may = """SELECT rolname FROM pg_roles, pg_proc
        WHERE rolname LIKE 'psi%' AND pronamespace = 'psi'::regnamespace AND proname = '{}'
        AND has_function_privilege(pg_roles.oid, pg_proc.oid, 'EXECUTE') ORDER BY 1"""
    for function, roles in ("join", 3), ("publish", 2), ("serve", 1):
        expected = ["psi_admin", "psi_publisher", "psi_analyst"][:roles]
        assert party.sql(may.format(function)) == [(role,) for role in sorted(expected)]

    party.call("identity")
    [files] = reader.run("The master key")
    assert {party.data / file for (file,) in files} == set(party.master_key_files())

    # tests/hosts/test_postgres_administration.py subscribes to it.
    party.sql("CREATE TABLE orders ()")
    reader.run("Logical replication")
    assert party.sql("SELECT tablename FROM pg_publication_tables") == [("orders",)]


def follow(page, bigco, acme, folder):
    reader = Reader(page, bigco, acme, folder)
    SCENES[page](reader)
    assert not reader.unread, f"the scene of {page.name} leaves out some SQL"


DUCKDB, POSTGRESQL = ROOT / "docs" / "duckdb.md", ROOT / "docs" / "postgresql.md"
FOR_BOTH = [page for page in PAGES[1:] if blocks(page) and page not in (DUCKDB, POSTGRESQL)]


@pytest.mark.parametrize(("bigco", "acme"), list(itertools.permutations(ENGINES)))
def test_the_readme(bigco, acme, start, tmp_path):
    follow(PAGES[0], start("bigco", ENGINES[bigco]), start("acme", ENGINES[acme]), tmp_path)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("page", FOR_BOTH, ids=lambda page: page.stem)
def test_a_page(page, engine, start, tmp_path):
    assert page in SCENES, f"{page.name} has SQL, so it needs a scene"
    speakers = {who for block in blocks(page) for s in block.statements for who in s.speakers}
    bigco = start("bigco", ENGINES[engine])
    follow(page, bigco, start("acme", ENGINES[engine]) if "acme" in speakers else bigco, tmp_path)


def test_the_postgresql_page(start, tmp_path):
    assert all(s.engine != "duckdb" for block in blocks(POSTGRESQL) for s in block.statements)
    party = start("bigco", PostgresParty, extension=False, config={"wal_level": "logical"})
    follow(POSTGRESQL, party, party, tmp_path)


def test_the_duckdb_page(tmp_path, monkeypatch):
    """In a DuckDB that has loaded nothing, started in a folder like the checkout."""
    (tmp_path / "build").symlink_to(ROOT / "build")
    monkeypatch.chdir(tmp_path)
    [load, identity], [home] = ([s.sql for s in block.statements] for block in blocks(DUCKDB))
    for database, script in ("my.duckdb", [load, identity]), (":memory:", [load, home, identity]):
        with duckdb.connect(database, config={"allow_unsigned_extensions": True}) as connection:
            [(shown,)] = [connection.execute(sql) for sql in script][-1].fetchall()
        assert shown.startswith("sha256:")
    assert {key.parent.name for key in tmp_path.glob("*/master.key")} == {"my.duckdb.psi", "my.psi"}


def anchors(page):
    """As GitHub makes them of headings."""
    headings = (title for _, title in HEADING.findall(prose(page.read_text())))
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings)
    return {slug + (f"-{n}" if n else "") for slug, times in slugs.items() for n in range(times)}


def links(page):
    """The file and the anchor of each relative link."""
    text = re.sub(r"`[^`]*`", "", prose(page.read_text()))
    for link in map("".join, LINK.findall(text)):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", LINKING, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not (target.exists() and target.is_relative_to(ROOT))
        or (anchor and anchor not in anchors(target))
    ]
    assert not broken


@pytest.mark.parametrize(
    ("index", "files"),
    [("README.md", "docs/*.md"), ("sql-examples/README.md", "sql-examples/*.sql")],
)
def test_an_index_lists_every_file(index, files):
    assert not set(ROOT.glob(files)) - {target for target, _ in links(ROOT / index)}


def entries():
    """The reference's text for each name in a heading, after the opening of its chapter."""
    found, opening = {}, ""
    _, *parts = HEADING.split(prose((ROOT / "docs" / "sql.md").read_text()))
    for level, title, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if level == "##":
            opening = found[title] = text
        if title == "For a circuit":
            found["publish"] += text
        found.update(dict.fromkeys(re.findall(r"`(\w+)`", title), opening + text))
    return found


def code_words(text):
    return set(re.findall(r"[\w.]+", " ".join(re.findall(r"`([^`]*)`", text))))


def test_the_reference_has_every_function_view_and_setting(start):
    postgres, duckdb, written = start("postgres", PostgresParty), start("duckdb"), entries()
    # Each with its parameters, and with those and its columns.
    functions = postgres.sql("""
        SELECT proname, coalesce(proargnames[:pronargs], '{}'), proargnames FROM pg_proc
        WHERE pronamespace = 'psi'::regnamespace""")
    views = postgres.sql("""
        SELECT table_name, NULL, array_agg(column_name::text) FROM information_schema.columns
        WHERE table_schema = 'psi' GROUP BY 1""")
    in_duckdb = duckdb.sql("""
        SELECT function_name, parameters FROM duckdb_functions() WHERE database_name = 'psi'
        UNION ALL SELECT view_name, NULL FROM duckdb_views() WHERE database_name = 'psi'""")
    assert dict(in_duckdb) == {name: parameters for name, parameters, _ in functions + views}
    assert {name for name in written if name.islower()} == set(dict(in_duckdb))

    for name, parameters, words in functions + views:
        assert not set(words) - code_words(written[name]), f"the entry of {name} lacks some names"
        if parameters is not None:
            [signature] = re.findall(rf"`{name}\(([^`]*)\)`", written[name])
            shown = [part.split()[0] for part in signature.split(",") if part]
            if shown[-1:] == ["..."]:
                shown, parameters = shown[:-1], parameters[: len(shown) - 1]
            assert shown == parameters, f"the signature of {name} is wrong"

    # PostgreSQL knows the settings once a call has loaded the library.
    postgres.call("identity")
    settings = postgres.sql("SELECT name FROM pg_settings WHERE name LIKE 'pg_psi.%'")
    settings += duckdb.sql("SELECT name FROM duckdb_settings() WHERE starts_with(name, 'psi_')")
    named = {word for word in code_words(written["Settings"]) if re.match(r"psi_|pg_psi\.", word)}
    assert named == {name for (name,) in settings}


def test_the_python_examples_run_what_they_show(tmp_path, monkeypatch):
    """`con.sql` would run nothing, and raise nothing."""
    assert not [page for page in PAGES if re.search(r"\.(sql|query)\(", page.read_text())]
    text = (ROOT / "docs" / "python.md").read_text()
    connect, revoke = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "duckdb_psi" / "python")
    names = {}
    exec(connect, names)
    with names["con"] as con:
        con.execute("FROM psi.add_partner('acme', 'none')")
        con.execute("FROM psi.publish('customers', 'SELECT 1 AS k', key := 'k', kind := 'exact')")
        con.execute("FROM psi.grant('customers', 'acme', max_keys := 1)")
        assert con.execute("SELECT count(*) FROM psi.grants").fetchall() == [(1,)]
        exec(revoke, names)
        assert con.execute("SELECT count(*) FROM psi.grants").fetchall() == [(0,)]
