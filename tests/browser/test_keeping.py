"""The identity and a pending request outlast the tab, sealed."""

import pytest

from tests.harness import ROOT
from tests.harness.browser import PASSPHRASE

OVERLAP = "The publisher has 10 of your 20 rows."
FIXTURES = sorted(ROOT.glob("tests/fixtures/*/browser"))


def test_a_request_survives_closing_the_tab(page, response, leads):
    identity = page.text("#identity")
    first_tab = page.driver.current_window_handle
    page.driver.switch_to.new_window()
    second_tab = page.driver.current_window_handle
    page.driver.switch_to.window(first_tab)
    page.driver.close()
    page.driver.switch_to.window(second_tab)
    page.visit()

    page.unlock("not the passphrase")
    assert "This passphrase does not open it" in page.alerts()
    page.unlock()
    assert page.text("#identity") == identity
    assert "choose “leads.csv” again" in page.text("#list-again")
    page.pick("#list-file", leads)
    page.pick("#response-file", response)
    assert page.text("#headline") == OVERLAP


def test_a_backup_opens_in_another_browser(page, bigco, response, leads, open_browser):
    backup = page.save("#save-backup-again")
    for clear in b"master", b"leads", bigco.identity.encode():
        assert clear not in backup.read_bytes()

    other = open_browser()
    other.load_backup(leads)
    assert "This is not a backup" in other.alerts()
    other.load_backup(backup, "not the passphrase")
    assert "This passphrase does not open it" in other.alerts()
    other.load_backup(backup)
    assert other.text("#identity") == page.text("#identity")
    other.pick("#list-file", leads)
    other.pick("#response-file", response)
    assert other.text("#headline") == OVERLAP


def test_a_response_to_a_request_that_the_backup_lacks(page, bigco, response, leads, open_browser):
    backup = page.save("#save-backup")
    later = bigco.respond(page.save_request())
    other = open_browser()
    other.load_backup(backup)
    other.pick("#list-file", leads)
    other.pick("#response-file", later)
    assert "Load the backup that you made that request with" in other.alerts()


def test_one_tab_does_not_overwrite_the_request_of_another(page, bigco, response, leads):
    first_tab = page.driver.current_window_handle
    page.driver.switch_to.new_window()
    page.visit()
    page.unlock()
    page.pick("#list-file", leads)
    second_response = bigco.respond(page.save_request())

    page.driver.switch_to.window(first_tab)
    page.click("#make-request button")
    assert "used in another tab" in page.alerts()
    page.visit()
    page.unlock()
    page.pick("#list-file", leads)
    for file in response, second_response:
        page.pick("#response-file", file)
        assert (page.alerts(), page.text("#headline")) == ("", OVERLAP)


def test_a_passphrase_must_be_long_and_typed_twice(page):
    for first, second, advice in ("short", "short", "12 characters"), (PASSPHRASE, "b", "differ"):
        page.type("#new-passphrase", first)
        page.type("#repeated-passphrase", second)
        page.click("#create button")
        assert advice in page.alerts()
    assert page.make_identity().startswith("sha256:")


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.parent.name)
def test_the_backup_of_a_release_opens(page, fixture, leads):
    page.load_backup(fixture / "backup.psi-backup")
    assert page.text("#identity") == (fixture / "identity.txt").read_text()
    page.pick("#list-file", leads)
    page.pick("#response-file", fixture / "response.csv")
    assert page.text("#headline") == OVERLAP
