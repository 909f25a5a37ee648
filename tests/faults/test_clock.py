"""A publisher whose clock steps forward and comes back."""

import shutil
import subprocess

import pytest

from tests.harness import ROOT, Pair, fails
from tests.harness.exchange import send_filter
from tests.harness.pair import with_tables
from tests.harness.postgres_install import server_folder

DAY = 86_400


class Clock:
    def __init__(self, folder):
        self.file, library = folder / "step", folder / "clock.so"
        source = ROOT / "tests" / "harness" / "clock.c"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self.env = {"LD_PRELOAD": str(library), "CLOCK_STEP_FILE": str(self.file)}

    def set(self, days):
        draft = self.file.with_name("draft")
        draft.write_text(str(days * DAY))
        draft.replace(self.file)


@pytest.fixture
def clock():
    folder = server_folder()
    yield Clock(folder)
    shutil.rmtree(folder)


@pytest.fixture
def pair(clock, engines, start):
    return with_tables(Pair(start("bigco", engines[0], env=clock.env), start("acme", engines[1])))


def test_a_budget_waits_for_its_period_and_not_for_the_step(pair, clock):
    pair.publisher.call("grant", "customers", "acme", max_keys=200, period="1 day")
    clock.set(365)
    assert pair.count() == 100
    clock.set(0)
    with fails("policy", "budget"):
        pair.count()
    clock.set(2)
    assert pair.count() == 100
    with fails("policy", "budget"):
        pair.count()


def test_a_date_in_the_future_does_not_pass_max_age_or_bar_later_exports(pair, clock):
    clock.set(365)
    pair.publisher.call("refresh", "customers")
    send_filter(pair)
    clock.set(0)
    with fails("policy", "in the future.*max_age"):
        pair.count(max_age="2 days")
    pair.publisher.call("rotate", "customers")
    assert pair.count(max_age="2 days") == 100
    send_filter(pair)
