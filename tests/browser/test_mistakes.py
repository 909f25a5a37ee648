"""A wrong file gets a sentence that says what to do, and the right one then still works."""

from tests.harness.workbooks import workbook

OVERLAP = "The publisher has 10 of your 20 rows."


def changed(file, name, content):
    path = file.with_name(name)
    path.write_bytes(content)
    return path


def with_a_digit_changed(file):
    content = file.read_bytes()
    place = len(content) - 10
    other = b"1" if content[place : place + 1] == b"0" else b"0"
    return changed(file, "altered.csv", content[:place] + other + content[place + 1 :])


def test_a_wrong_first_file(page, bigco, leads):
    bigco.publish()
    bigco.grant()
    old = bigco.export()
    bigco.party.sql("DELETE FROM customers WHERE n = 0")
    bigco.party.call("refresh", "customers")
    file = bigco.export()
    page.take_offer(bigco.identity, file)
    cases = [
        ("sha256:1234", file, "This is not an identity"),
        (page.text("#identity"), file, "This is your own identity"),
        ("sha256:" + "ab" * 32, file, "not from the publisher whose identity you entered"),
        (bigco.identity, leads, "not a file of the exchange"),
        (bigco.identity, changed(file, "empty.csv", b""), "not a file of the exchange"),
        (bigco.identity, changed(file, "a.xlsx", workbook(A=[[1]])), "not a file of the exchange"),
        (bigco.identity, with_a_digit_changed(file), "changed or cut short"),
        (bigco.identity, changed(file, "cut.csv", file.read_bytes()[:-99]), "changed or cut short"),
        (bigco.identity, old, "older than one that you have opened"),
    ]
    for identity, wrong, advice in cases:
        page.take_offer(identity, wrong)
        assert advice in page.alerts()
        assert "999 values" in page.text("#terms")

    page.take_offer(f" {bigco.identity.upper()} ", file)
    page.pick("#list-file", leads)
    page.pick("#response-file", bigco.respond(page.save_request()))
    assert page.text("#headline") == OVERLAP


def test_a_dataset_that_needs_a_database(page, bigco):
    bigco.publish(protocol="oprf_gls254")
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    assert "publish with protocol 'oprf'" in page.alerts()
    assert not page.shows("#list-step")


def test_a_wrong_response(page, bigco, response, leads):
    [request] = page.downloads.iterdir()
    cases = [
        (request, "This is a request, which is for the publisher"),
        (bigco.export(), "This is the publisher's first file"),
        (leads, "not a file of the exchange"),
        (with_a_digit_changed(response), "changed or cut short"),
    ]
    for wrong, advice in cases:
        page.pick("#response-file", wrong)
        assert advice in page.alerts()
        assert not page.shows("#overlap")
    page.pick("#response-file", response)
    assert (page.alerts(), page.text("#headline")) == ("", OVERLAP)


def test_a_response_from_before_a_rotation(page, bigco, response):
    bigco.party.call("rotate", "customers")
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#response-file", response)
    assert "Make a new request" in page.text("#response-alert > p")
    page.pick("#response-file", bigco.respond(page.save_request()))
    assert page.text("#headline") == OVERLAP


def test_a_wrong_list(page, response, leads):
    page.pick("#list-file", changed(leads, "other.csv", b"email\nnobody@example.com\n"))
    page.pick("#response-file", response)
    assert "Choose the list and the columns that you made the request with" in page.alerts()

    cases = [
        (b"email\n" + b"a@b.example\n" * 500_001, "over 500,000 rows"),
        (b"x" * ((64 << 20) + 1), "over 64 MiB"),
        (b"email\nnone\nof these\n", "Choose other columns"),
        (b"n,email\n1,a@b.example\n2,3,c@d.example\n", "line 3"),
        (b"ann@mail.example\nbob@mail.example\n", "Put a row of names at the top"),
    ]
    for content, advice in cases:
        page.pick("#list-file", changed(leads, "wrong.csv", content))
        assert advice in page.text("#list-alert")
    page.pick("#list-file", leads)
    page.pick("#response-file", response)
    assert (page.alerts(), page.text("#headline")) == ("", OVERLAP)
