"""What the command writes: shared columns, workbooks, pages, and a partner's text in them."""

import csv
import io
import math
import zipfile
from datetime import datetime
from html.parser import HTMLParser

import openpyxl
import pytest

from duckdb_psi.cli.page import charts
from tests.harness import literal
from tests.harness.command import records

KEY = ["--key", "k"]
# A partner's values, and what a CSV file is to have for each.
HOSTILE = {
    "=1+1": "'=1+1",
    "+cmd|' /C calc'!A0": "'+cmd|' /C calc'!A0",
    "-2+3": "'-2+3",
    "@SUM(A1)": "'@SUM(A1)",
    " =1": "' =1",
    "\t=1": "'\t'=1",
    "a;=1": "a;'=1",
    "a\n=1": "a\n'=1",
    "{=1}": "{=1}",
    "-5": "-5",
    "-0.50": "-0.50",
    "https://example.com/": "https://example.com/",
    "<r></is><f>1+1</f><is></r>": "<r></is><f>1+1</f><is></r>",
}
MARKUP = '</text></svg><script>alert("$x^$")</script>'


def share(bigco, source, **options):
    bigco.call("publish", "d", source, key="k", kind="exact", **options)
    figures = options.get("reveal", "matches") != "matches"
    bigco.call("grant", "d", "acme", max_keys=10_000, **({"trust": "honest"} if figures else {}))


def spent(bigco):
    return bigco.sql("SELECT keys_spent, queries_spent FROM psi.grants")


def sheet_of(path):
    return openpyxl.load_workbook(path).active


def test_join_adds_the_shared_columns_for_one_charge(psi, bigco):
    rows = "(1, 'gold', 'x'), (1, 'free', NULL), (2, 'a, \"b\"', 'y'), (9, 'free', 'z')"
    source = f"FROM (VALUES {rows}) t(k, Plan, bigco_plan)"
    share(bigco, source, share="Plan, bigco_plan", on_duplicate="all")
    psi.write("ours.csv", "k,plan,\n2,mine,007\n3,,\n1,,\n2,again,\n")
    join = ["join", "bigco.d", "ours.csv", *KEY, "--with-shared"]
    header = "k,plan,,bigco_bigco_Plan,bigco_plan\n"
    assert psi(*join) == header + (
        '2,mine,007,"a, ""b""",y\n1,,,free,\n1,,,gold,x\n2,again,,"a, ""b""",y\n'
    )
    assert spent(bigco) == [(3, 1)]
    psi.write("ours.csv", "k,plan,\n3,,008\n")
    assert psi(*join) == header


def test_a_partners_text_is_never_a_formula(psi, bigco):
    rows = ", ".join(f"({k}, {literal(text)})" for k, text in enumerate(HOSTILE))
    share(bigco, f'FROM (VALUES {rows}) t(k, "=A1")', share="=A1")
    psi.write("ours.csv", "k,=own\n" + "".join(f"{k},=1+{k}\n" for k in range(len(HOSTILE))))
    join = ["join", "bigco.d", "ours.csv", *KEY, "--with-shared"]

    status, out, err = psi.run(*join)
    expected = [[str(k), f"=1+{k}", text] for k, text in enumerate(HOSTILE.values())]
    assert list(csv.reader(io.StringIO(out))) == [["k", "=own", "'=A1"], *expected]
    assert (status, "into 8 values" in err) == (0, True)
    assert records(psi("offers", "bigco"))[0]["share"] == "'=A1"

    psi(*join, "--output=out.xlsx")
    _, own, theirs = sheet_of(psi.folder / "out.xlsx").columns
    assert [cell.value for cell in theirs] == ["=A1", *HOSTILE]
    assert {(cell.data_type, cell.hyperlink) for cell in own + theirs} == {("s", None)}
    with zipfile.ZipFile(psi.folder / "out.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


def test_a_workbook_changes_no_value(psi):
    table = (
        "k,zip,amount,card,day,odd day\n"
        "1,01234,-1.50,1234567890123456,2026-03-04,2026-02-30\n"
        "2,54321,,1,2026-12-31,2026-02-28\n"
    )
    psi.write("a.csv", table)
    demo = ["demo", "a.csv", *KEY, "--kind=exact"]
    psi(*demo, "a.csv", "--output=out.xlsx")
    _, first, second = sheet_of(psi.folder / "out.xlsx").values
    assert first == (1, "01234", -1.5, "1234567890123456", datetime(2026, 3, 4), "2026-02-30")
    assert second == (2, "54321", None, "1", datetime(2026, 12, 31), "2026-02-28")
    assert psi(*demo, "out.xlsx") == table


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1,\n" * 1_048_576, "1,048,576 rows"), ("1," + "🙂" * 16_384 + "\n", "32,768 characters")],
    ids=["rows", "cell"],
)
def test_a_result_that_no_workbook_holds_is_kept_as_csv(psi, bigco, rows, cause):
    share(bigco, "SELECT 1 AS k")
    psi.write("ours.csv", "k,note\n" + rows)
    psi.write("out.csv", "earlier")
    line = psi.fails("join", "bigco.d", "ours.csv", *KEY, "--output=out.xlsx")
    assert cause in line
    assert line.endswith("the result is in out-2.csv instead")
    assert (psi.folder / "out-2.csv").read_bytes() == (psi.folder / "ours.csv").read_bytes()
    assert (psi.folder / "out.csv").read_text() == "earlier"
    assert not (psi.folder / "out.xlsx").exists()


def test_too_many_ids_for_a_workbook_are_refused_before_the_charge(psi, bigco):
    share(bigco, "SELECT 1 AS k")
    psi.write("ours.csv", "k,id\n" + "".join(f"1,{n}\n" for n in range(1_048_576)))
    match = ["match", "bigco.d", "ours.csv", *KEY, "--id=id", "--all-rows", "--output=out.xlsx"]
    assert "1,048,576 rows" in psi.fails(*match)
    assert spent(bigco) == [(0, 0)]


class Page(HTMLParser):
    """The text of a page, its tables' rows and its pictures. It must run and load nothing."""

    def __init__(self, path):
        super().__init__()
        self.text, self.drawn, self.rows, self.tag = "", [], [], None
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "link", "img", "image", "iframe", "a")
        for name, value in attributes:
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith("#")
        self.tag = tag
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        self.tag = None

    def handle_data(self, text):
        self.text += text + " "
        if self.tag in ("td", "th"):
            self.rows[-1].append(text)
        if self.tag == "text":
            self.drawn.append(text)


def test_the_page_of_a_count(psi, bigco):
    share(bigco, "SELECT range AS k FROM range(2000)")
    psi.write("ours.csv", "k\n" + "".join(f"{k}\n" for k in range(1700, 2900)))
    psi("count", "bigco.d", str(psi.folder / "ours.csv"), *KEY, "--output=report.html")
    page = Page(psi.folder / "report.html")
    assert "bigco.d has 300 of our 1,200 keys, which is 25%." in page.text
    assert {"1,200", "2,000", "300"} <= set(page.drawn)
    assert "8,800 of 10,000 in 30 days" in page.text
    assert str(psi.folder) not in page.text
    assert spent(bigco) == [(1200, 1)]


def test_the_cells_of_an_aggregate_as_columns_and_as_a_page(psi, bigco):
    campaign = f"CASE WHEN range < 200 THEN '=a' ELSE {literal(MARKUP)} END"
    source = f"SELECT range AS k, {campaign} AS campaign, 2 AS cost FROM range(400)"
    share(bigco, source, reveal="aggregate", group_by="campaign", sum="cost", max_value="5")
    rows = [f"{k},{'-north' if k < 280 else 'south'},-0.25\n" for k in range(100, 500)]
    psi.write("ours.csv", "k,Region,Net Sales\n" + "".join(rows))
    query = ["aggregate", "bigco.d", "ours.csv", *KEY, "--group-by=region", "--sum=net_sales"]
    query.append("--max-value=1.00")

    shown = ["publisher_group", "querier_group", "matches", "sum_Net Sales", "publisher_sum_1"]
    assert sorted([cell[name] for name in shown] for cell in records(psi(*query))) == [
        ["'=a", "-north", "100", "-25", "200"],
        ["'=a", "south", "", "", ""],
        [MARKUP, "-north", "80", "-20", "160"],
        [MARKUP, "south", "120", "-30", "240"],
    ]

    psi(*query, "--output=report.html")
    page = Page(psi.folder / "report.html")
    header = ["bigco's campaign", "Our Region", "Matches", "Our Net Sales", "bigco's cost"]
    assert page.rows[0] == header
    assert ["=a", "south", "withheld", "withheld", "withheld"] in page.rows
    assert [MARKUP, "south", "120", "-30", "240"] in page.rows
    assert page.drawn.count("withheld") == 3
    assert charts.short(MARKUP) in page.drawn
    assert "fewer than 50 matches" in page.text

    bigco.call("grant", "d", "acme", epsilon=2, min_count=0)
    psi("aggregate", "bigco.d", "ours.csv", *KEY, "--output=noisy.html")
    page = Page(psi.folder / "noisy.html")
    assert len([text for text in page.drawn if "±" in text]) == 4
    assert "(epsilon 2)" in page.text


def test_the_page_of_a_profile_has_no_example(psi):
    psi.write("ours.csv", "k,<b>\nann@x.example,1\nann@x.example,1\n,1\nMrs Private,1\n")
    psi("profile", "ours.csv", *KEY, "--kind=email", "--output=report.html")
    page = Page(psi.folder / "report.html")
    assert page.rows[1:] == [
        ["k", "valid", "2", "50%", "1"],
        ["k", "empty", "1", "25%"],
        ["k", "invalid (no @ sign)", "1", "25%"],
    ]
    assert "Private" not in (psi.folder / "report.html").read_text()


def test_circles_overlap_by_the_matching_part():
    # Two circles of radius 1 through each other's centre have this much in common.
    part = (2 * math.pi / 3 - math.sqrt(3) / 2) / math.pi
    assert charts.distance_for(1, 1, part) == pytest.approx(1)
    assert charts.distance_for(0.5, 1, 1) == pytest.approx(0.5, abs=1e-3)
    assert charts.distance_for(0.5, 1, 0) > 1.5
