from contextlib import ExitStack
from itertools import count

import pytest

from tests.harness import DuckDbParty
from tests.harness.browser import PAGE, Page
from tests.harness.file_publisher import FilePublisher


@pytest.fixture
def open_browser(tmp_path):
    """Each has a new profile. None may make a request, or be stopped by the page's policy."""
    numbers = count()

    def check_and_close(page):
        try:
            assert page.console_errors() == []
            urls = {url for url in page.requested_urls() if not url.startswith("blob:")}
            assert urls == {PAGE.as_uri()}
        finally:
            page.close()

    with ExitStack() as stack:

        def open_browser():
            page = Page(tmp_path / f"browser-{next(numbers)}")
            stack.callback(check_and_close, page)
            return page

        yield open_browser


@pytest.fixture
def page(open_browser):
    return open_browser()


@pytest.fixture
def engine():
    return DuckDbParty


@pytest.fixture
def bigco(start, engine, page):
    """It knows the page's identity, and has the table `customers` of the numbers below 1,000."""
    party = start("bigco", engine)
    party.create_emails("customers", range(1000))
    return FilePublisher(party, page.make_identity())


@pytest.fixture
def leads(tmp_path):
    """Ten of its twenty rows are customers."""
    path = tmp_path / "leads.csv"
    path.write_text(
        "lead,email\n" + "".join(f"{n},user{n}@example.com\n" for n in range(990, 1010))
    )
    return path


@pytest.fixture
def response(page, bigco, leads):
    """The page has asked about `leads`, and this file answers it."""
    bigco.publish()
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    page.pick("#list-file", leads)
    return bigco.respond(page.save_request())
