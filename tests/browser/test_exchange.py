"""The whole exchange on the page, against a plain join."""

import openpyxl
import pytest

from tests.harness import ENGINES, literal
from tests.harness.party import call_sql
from tests.harness.workbooks import workbook

on_both_engines = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)

COMPANIES = ["Alder Freight", "Birch & Sons", "Cedar Foods", "Érable Média", "Hazel Health"]
LEADS = [
    *((f"{n:05}", COMPANIES[n % 5], f"User{n}@Example.com") for n in range(880, 1300)),
    ("01300", "Rowan Energy", " user880@example.com "),
    ("01301", "Willow Labs", "call reception"),
    ("01302", "Yew Partners", None),
]


def rows_of(path):
    return list(openpyxl.load_workbook(path).active.values)


@on_both_engines
def test_a_workbook_gives_the_rows_of_a_plain_join(page, bigco, tmp_path):
    page.photograph("1-identity", "header")
    customers = "SELECT n, email, CASE WHEN n % 3 = 0 THEN 'Gold' END AS plan FROM customers"
    bigco.publish(customers, share="plan, n", verifiable=True)
    bigco.grant(max_keys=5000)
    page.take_offer(bigco.identity, bigco.export())
    assert "“customers” has 1,000 values" in page.text("#terms")
    assert "must prove" in page.text("#terms")
    page.photograph("2-publisher", "#identity-title")

    path = tmp_path / "Our leads.xlsx"
    sheet = [["Leads for the spring campaign"], [], ["Lead", "Company", "Work e-mail"], *LEADS]
    path.write_bytes(workbook(Notes=[["Note"], ["From the CRM"]], Leads=sheet))
    page.pick("#list-file", path)
    assert not page.shows("#request-step")
    page.choose("#sheet", "Leads")
    findings = page.table("#findings")[1:]
    assert [row[1] for row in findings] == ["421", "1", "1"]
    assert findings[0][2] == "Used: 420 different values"
    assert "call reception" in [row[3] for row in findings]
    page.photograph("3-list", "#list-step")

    request = page.save_request()
    assert b"example" not in request.read_bytes()
    page.photograph("4-request", "#request-step")
    page.pick("#response-file", bigco.respond(request))
    assert page.text("#headline") == "The publisher has 121 of your 423 rows."
    page.photograph("5-overlap", "#response-step")

    values = ", ".join(f"({', '.join(map(literal, lead))})" for lead in LEADS)
    plain = bigco.party.sql(
        f"SELECT l.*, plan, n FROM (VALUES {values}) l(lead, company, address) "
        f"JOIN ({customers}) c ON email = lower(trim(address)) ORDER BY lead"
    )
    header = ("Lead", "Company", "Work e-mail", "plan", "n")
    assert rows_of(page.save("#save-workbook")) == [header, *plain]
    assert bigco.party.value("SELECT keys_spent FROM psi.grants") == 420


@on_both_engines
def test_a_count_shows_no_rows(page, bigco, leads):
    bigco.publish(reveal="count")
    bigco.grant(trust="honest")
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#list-file", leads)
    page.pick("#response-file", bigco.respond(page.save_request()))
    assert page.text("#headline") == "The publisher has 10 of the 20 values that you asked about."
    assert not page.shows("#overlap-rows")


@on_both_engines
def test_a_mutual_grant_needs_agreement_and_gets_a_report(page, bigco, leads):
    bigco.publish(verifiable=True)
    bigco.grant(mutual=True)
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#list-file", leads)
    assert "up to 1,000 values" in page.text("#mutual-terms")
    page.click("#make-request button")
    assert not page.shows("#requested")

    page.click("#agree-to-request")
    page.pick("#response-file", bigco.respond(page.save_request()))
    page.click("#share input[value=lead]")
    page.click("#make-report button")
    assert not page.shows("#reported")
    page.click("#agree-to-report")
    bigco.take_report(page.save("#make-report button"))
    page.photograph("6-report", "#make-report")
    matched = call_sql("matched", "customers", "acme", "customers")
    found = bigco.party.sql(f"SELECT id, shared->>'lead' FROM ({matched}) m ORDER BY id")
    assert found == [(f"user{n}@example.com", str(n)) for n in range(990, 1000)]


def test_either_of_two_keys_matches(page, bigco, tmp_path):
    source = "SELECT email, '+44 20 7946 0' || lpad(n::text, 3, '0') AS phone FROM customers"
    bigco.publish(source, key="email | phone", kind="email | phone")
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    path = tmp_path / "leads.csv"
    path.write_text("Tel;E-Mail\n020 7946 0001;\n;user2@example.com\n020 7123 4567;a@b.example\n")
    page.pick("#list-file", path)
    assert "without a country" in page.text("#findings")
    page.type("#region", "gb\t")
    page.wait()
    page.pick("#response-file", bigco.respond(page.save_request()))
    assert page.table("#matches")[1:] == [["020 7946 0001", ""], ["", "user2@example.com"]]


def test_a_list_that_has_grown_gives_the_rows_that_were_asked(page, response, leads):
    leads.write_text(leads.read_text() + "1,user1@example.com\n")
    page.pick("#list-file", leads)
    page.pick("#response-file", response)
    assert page.text("#headline") == "The publisher has 10 of your 21 rows."
    assert "1 row came after your request" in page.text("#rest")


def test_text_stays_text(page, bigco, tmp_path):
    markup, formula = "<img src=x onerror=alert(1)>", '=HYPERLINK("http://a.example")'
    source = f'SELECT email, {literal(markup)} AS "<b>", {literal(formula)} AS note FROM customers'
    bigco.publish(source, share='"<b>", note')
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    path = tmp_path / "<i>.csv"
    path.write_text(f"email,note\nuser1@example.com,=1+1\n{markup},{markup}\n")
    page.pick("#list-file", path)
    page.pick("#response-file", bigco.respond(page.save_request()))

    expected = [
        ["email", "note", "<b>", "publisher_note"],
        ["user1@example.com", "=1+1", markup, formula],
    ]
    assert page.table("#matches") == expected
    assert page.driver.execute_script("return document.querySelector('img, b, i')") is None
    sheet = openpyxl.load_workbook(page.save("#save-workbook")).active
    assert [[cell.value for cell in row] for row in sheet] == expected
    assert {cell.data_type for row in sheet for cell in row} == {"s"}


def test_the_preview_is_of_the_table_that_is_asked_about(page, bigco, leads):
    bigco.publish()
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    title, header = "Leads,,,as of 1 May", "email,Note,Note,Note 2"
    leads.write_text(f"{title}\n{header}\nuser1@example.com,a,b,c\n\nuser2@example.com,,,\n")
    page.pick("#list-file", leads)
    page.click("#list-reading summary")
    page.type("#known-name", "Email\t")
    page.wait()
    assert page.text("#list-name") == "leads.csv: 2 rows"
    assert page.text("#key select").split("\n") == ["None", "email", "Note 2"]
    page.pick("#response-file", bigco.respond(page.save_request()))
    assert page.text("#headline") == "The publisher has 2 of your 2 rows."


def test_a_report_keeps_to_the_size_that_was_agreed(page, bigco, leads):
    bigco.publish("FROM customers WHERE n > 949", verifiable=True)
    bigco.grant(mutual=True)
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#list-file", leads)
    page.click("#agree-to-request")
    response = bigco.respond(page.save_request())
    bigco.party.call("refresh", "customers", "customers")
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#response-file", response)
    page.click("#agree-to-report")
    page.click("#make-report button")
    assert "grown past the size that you agreed to" in page.alerts()


def test_a_value_too_long_for_a_cell_is_cut(page, bigco, leads):
    source = "SELECT email, repeat('x', 33000) AS note FROM customers WHERE n = 999"
    bigco.publish(source, share="note", max_share_bytes=40_000)
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#list-file", leads)
    page.pick("#response-file", bigco.respond(page.save_request()))
    assert "cuts 1 value short" in page.text("#rest")
    assert rows_of(page.save("#save-workbook"))[1][2] == "x" * 32_766 + "…"
