"""dist/psi.html, opened from disk in Debian's Chromium, and used as a partner would use it."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.command import Command
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.select import Select

from tests.harness.duckdb_party import ROOT
from tests.harness.memory import peak_bytes
from tests.harness.waiting import until

PAGE = ROOT / "dist" / "psi.html"
SCREENSHOTS = ROOT / "build" / "screenshots"
PASSPHRASE = "alder cedar hazel rowan"
FLAGS = [
    "--headless",
    "--window-size=900,1000",
    # Chromium's sandbox refuses root, and a container has little shared memory.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    # Chromium itself must call nobody either.
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page:
    """A browser with a profile of its own under `folder`. Each method waits for the page's work."""

    def __init__(self, folder: Path, patience: float = 60) -> None:
        self.downloads = folder / "downloads"
        self.downloads.mkdir(parents=True, exist_ok=True)
        self.patience = patience
        options = ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}"]:
            options.add_argument(flag)
        preferences = {
            "download.default_directory": str(self.downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", preferences)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = Chrome(options, ChromeService("/usr/bin/chromedriver"))
        self.visit()

    def close(self) -> None:
        self.driver.quit()

    def visit(self) -> None:
        self.driver.get(PAGE.as_uri())
        self.wait()

    def wait(self) -> None:
        until(lambda: not self.shows("#working"), "the page has done its work", self.patience)

    def find(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def shows(self, selector: str) -> bool:
        return self.find(selector).is_displayed()

    def text(self, selector: str) -> str:
        return self.find(selector).text

    def table(self, selector: str) -> list[list[str]]:
        script = "return [...arguments[0].rows].map(row => [...row.cells].map(c => c.textContent))"
        return list(self.driver.execute_script(script, self.find(selector)))

    def type(self, selector: str, value: object) -> None:
        self.find(selector).clear()
        self.find(selector).send_keys(str(value))

    def click(self, selector: str) -> None:
        self.find(selector).click()
        self.wait()

    def choose(self, selector: str, option: str) -> None:
        Select(self.find(selector)).select_by_visible_text(option)
        self.wait()

    def pick(self, selector: str, file: Path) -> None:
        self.find(selector).send_keys(str(file))
        self.wait()

    def save(self, selector: str) -> Path:
        return self.download(lambda: self.click(selector))

    def download(self, action: Callable[[], object]) -> Path:
        """The file that `action` saves."""
        before = set(self.downloads.iterdir())
        action()
        self.wait()
        assert not self.alerts(), self.alerts()

        def whole_files() -> list[Path]:
            new = set(self.downloads.iterdir()) - before
            return [path for path in new if path.suffix in (".csv", ".xlsx", ".psi-backup")]

        return until(whole_files, "a file is saved")[0]

    def alerts(self) -> str:
        found = self.driver.find_elements(By.CSS_SELECTOR, "div[role=alert]")
        return "".join(str(alert.get_attribute("textContent")) for alert in found)

    def make_identity(self) -> str:
        self.type("#new-passphrase", PASSPHRASE)
        self.type("#repeated-passphrase", PASSPHRASE)
        self.click("#create button")
        assert not self.alerts(), self.alerts()
        return self.text("#identity")

    def unlock(self, passphrase: str = PASSPHRASE) -> None:
        self.type("#unlock-passphrase", passphrase)
        self.click("#unlock button")

    def load_backup(self, file: Path, passphrase: str = PASSPHRASE) -> None:
        if not self.shows("#backup-file"):
            self.click("#loading summary")
        self.pick("#backup-file", file)
        self.type("#load-passphrase", passphrase)
        self.click("#load button")

    def take_offer(self, publisher: str, file: Path) -> None:
        self.type("#publisher-identity", publisher)
        self.pick("#offer-file", file)
        self.click("#take-offer button")

    def save_request(self) -> Path:
        return self.save("#make-request button")

    def photograph(self, name: str, selector: str) -> None:
        SCREENSHOTS.mkdir(parents=True, exist_ok=True)
        self.driver.execute_script("arguments[0].scrollIntoView()", self.find(selector))
        self.driver.save_screenshot(SCREENSHOTS / f"{name}.png")

    def requested_urls(self) -> list[str]:
        """What the page has tried to load since the last call."""
        events = [json.loads(line["message"])["message"] for line in self.log("performance")]
        sent = [
            event["params"] for event in events if event["method"].endswith("requestWillBeSent")
        ]
        return [each["request"]["url"] for each in sent if each["documentURL"].startswith("file:")]

    def console_errors(self) -> list[str]:
        """Those since the last call. Whatever the page's policy blocks is among them."""
        return [line["message"] for line in self.log("browser") if line["level"] == "SEVERE"]

    def log(self, name: str) -> list[dict[str, str]]:
        return list(self.driver.execute(Command.GET_LOG, {"type": name})["value"])

    def cpu_seconds(self) -> float:
        """Of the processes that run pages and their workers."""
        ticks = 0
        for process in self._renderers():
            fields = (process / "stat").read_text().rpartition(")")[2].split()
            ticks += int(fields[11]) + int(fields[12])
        return ticks / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self) -> int:
        """The most resident memory that the page's process has had."""
        return max(peak_bytes(int(process.name)) for process in self._renderers())

    def _renderers(self) -> list[Path]:
        profile = f"--user-data-dir={self.downloads.parent / 'profile'}"
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command = (process / "cmdline").read_text()
                if "--type=renderer" in command and profile in command:
                    found.append(process)
        return found
