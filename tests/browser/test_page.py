"""The page itself: its policy, the keyboard, a narrow screen, and progress."""

import re
import socket

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.harness.browser import PAGE, PASSPHRASE
from tests.harness.file_publisher import FilePublisher

# Calls back once the page, an image and a worker have each tried to reach the url.
TRY_TO_SEND = """
    const [url, done] = arguments;
    const image = Object.assign(new Image(), { src: url }).decode();
    const code = `fetch("${url}").catch(() => postMessage("refused"))`;
    const worker = new Worker(URL.createObjectURL(new Blob([code])));
    const inWorker = new Promise((settle) => worker.onmessage = settle);
    Promise.allSettled([fetch(url), image, inWorker]).then(() => done());
"""

RECORD_PROGRESS = """
    window.shown = [];
    const bar = document.getElementById("bar");
    new MutationObserver(() => shown.push(bar.position)).observe(bar, { attributes: true });
"""


def test_the_policy_allows_only_the_code_of_the_page(page):
    assert PAGE.stat().st_size < 10_000_000
    policy = page.find("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert re.sub("'sha256-[^']+'", "HASH", policy) == (
        "default-src 'none'; script-src HASH 'wasm-unsafe-eval'; style-src HASH; "
        "worker-src blob:; form-action 'none'; base-uri 'none'"
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        page.driver.execute_async_script(TRY_TO_SEND, url)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert any("Content Security Policy" in error for error in page.console_errors())
    page.requested_urls()
    page.visit()


def tab_to(page, selector):
    """Gives the element, once the Tab key has reached it."""
    for _ in range(30):
        focused = page.driver.switch_to.active_element
        if focused == page.find(selector):
            return focused
        ActionChains(page.driver).send_keys(Keys.TAB).perform()
    raise AssertionError(f"the keyboard does not reach {selector}")


def test_by_keyboard_on_a_narrow_screen(page, start, leads):
    screen = {"width": 320, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def enter(selector, *keys):
        tab_to(page, selector).send_keys(*keys)
        page.wait()

    enter("#new-passphrase", PASSPHRASE, Keys.TAB, PASSPHRASE, Keys.ENTER)
    party = start("bigco")
    party.create_emails("customers", range(1000))
    bigco = FilePublisher(party, page.text("#identity"))
    bigco.publish(share="email, n")
    bigco.grant()
    enter("#publisher-identity", bigco.identity)
    enter("#offer-file", str(bigco.export()))
    enter("#take-offer button", Keys.ENTER)
    enter("#list-file", str(leads))
    request = page.download(lambda: enter("#make-request button", Keys.SPACE))
    enter("#response-file", str(bigco.respond(request)))
    assert page.download(lambda: enter("#save-workbook", Keys.ENTER)).suffix == ".xlsx"

    page.photograph("7-narrow", "#response-step")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 320


def test_the_bar_moves_while_a_request_is_made(page, bigco, leads):
    bigco.publish()
    bigco.grant()
    page.take_offer(bigco.identity, bigco.export())
    leads.write_text("email\n" + "".join(f"user{n}@example.com\n" for n in range(50_000)))
    page.pick("#list-file", leads)
    page.driver.execute_script(RECORD_PROGRESS)
    page.save_request()
    # The main thread could record none of these if it did the work.
    assert len({shown for shown in page.driver.execute_script("return shown") if 0 < shown < 1}) > 1
