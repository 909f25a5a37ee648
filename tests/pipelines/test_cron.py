"""The page's script and crontab, with the bare environment that cron gives."""

import csv
import subprocess

import pytest

from tests.harness.waiting import until
from tests.pipelines import page
from tests.pipelines.account import down
from tests.pipelines.tables import CUSTOMERS, KEYS, csv_rows, plain_join, spent

SCRIPT, CRONTAB = page.blocks("cron")
REFRESH, NIGHTLY = (line.split(maxsplit=5)[5] for line in CRONTAB.splitlines() if line[0] != "#")


@pytest.fixture(autouse=True)
def script(account):
    (account.folder / "nightly.sh").write_text(SCRIPT)


def test_it_waits_for_the_partner_and_a_repeat_is_free(account, bigco):
    log = account.folder / "nightly.log"
    with down(bigco):
        command = account.command("sh", "-c", NIGHTLY)
        job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        until(lambda: log.exists() and "cause: network" in log.read_text(), "the first try fails")
    assert (job.communicate()[0], job.returncode) == (b"", 0)
    assert csv_rows(account.folder / "common.csv") == plain_join(bigco)

    assert account.run("sh", "-c", NIGHTLY).returncode == 0
    assert spent(bigco) == (KEYS, 1)


def test_a_refusal_is_told_at_once_and_leaves_the_result(account, bigco):
    (account.folder / "common.csv").write_text("yesterday's")
    bigco.call("grant", "customers", "acme", max_keys=KEYS - 1)
    done = account.run("sh", "-c", NIGHTLY)
    assert done.returncode == 1
    assert "cause: policy" in done.stderr
    assert (account.folder / "common.csv").read_text() == "yesterday's"


def test_a_low_budget_is_told(account, bigco):
    bigco.call("grant", "customers", "acme", max_keys=KEYS + 1)
    done = account.run("sh", "-c", NIGHTLY)
    assert (done.returncode, done.stdout) == (0, "Low budget: customers has 1 keys left\n")


def test_the_publisher_refreshes_in_silence(account):
    customers = account.folder / "customers.csv"
    customers.write_text(CUSTOMERS.read_text())
    account.psi("publish", "customers", customers, "--key=email", "--kind=email")
    customers.write_text(CUSTOMERS.read_text() + "press@fir.example,team\n")
    done = account.run("sh", "-c", REFRESH)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    [dataset] = csv.DictReader(account.psi("datasets").splitlines())
    assert (dataset["version"], dataset["keys"]) == ("2", "9")
