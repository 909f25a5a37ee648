"""The page's DAG, run by a real Airflow from its own environment."""

import sqlite3
import subprocess
from contextlib import closing

import duckdb
import pytest

from tests.harness import ROOT
from tests.harness.waiting import until
from tests.pipelines import page
from tests.pipelines.account import down
from tests.pipelines.project import NO_STATISTICS, copy_example
from tests.pipelines.tables import KEYS, csv_rows, plain_join, spent

AIRFLOW = ROOT / "build" / "venv-airflow" / "bin" / "airflow"


class Airflow:
    def __init__(self, account):
        self.account = account
        self.home = account.home / "airflow"
        self.log = account.home / "airflow.log"
        (self.home / "dags").mkdir(parents=True)
        [dag] = page.blocks("Airflow")
        (self.home / "dags" / "overlap.py").write_text(dag)
        assert self.start("db", "migrate").wait() == 0, self.log.read_text()

    def start(self, *arguments):
        command = self.account.command(
            AIRFLOW,
            *arguments,
            AIRFLOW__CORE__LOAD_EXAMPLES="false",
            PSI_HOME=self.account.home / ".local/share/psi",
            **NO_STATISTICS,
        )
        with self.log.open("w") as log:
            return subprocess.Popen(command, stdout=log, stderr=log)

    def tasks(self):
        """The state and the number of tries of each task, in the last run."""
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            rows = database.execute(
                "SELECT task_id, state, try_number FROM task_instance ORDER BY run_id"
            )
            return {task: (state, tries) for task, state, tries in rows}

    def wait_for_retry(self, task):
        until(lambda: self.tasks().get(task, [""])[0] == "up_for_retry", f"{task} fails", 120)


@pytest.fixture
def airflow(account):
    copy_example(account.folder / "project")
    return Airflow(account)


def test_both_kinds_of_task_retry_until_the_partner_is_back(airflow, account, bigco):
    with down(bigco):
        run = airflow.start("dags", "test", "overlap")
        airflow.wait_for_retry("join_file")
    # dbt takes seconds to start.
    until((account.folder / "common.csv").exists, "the file is joined", 120)
    with down(bigco):
        airflow.wait_for_retry("build_models")
    assert run.wait() == 0, airflow.log.read_text()

    tries = {"join_file": 2, "build_models": 2, "check_budget": 1}
    assert airflow.tasks() == {task: ("success", n) for task, n in tries.items()}
    assert csv_rows(account.folder / "common.csv") == plain_join(bigco)
    with duckdb.connect(account.folder / "project" / "acme.duckdb") as built:
        assert built.execute("FROM common_leads ORDER BY ALL").fetchall() == plain_join(bigco)
    assert spent(bigco) == (2 * KEYS, 2)


def test_a_low_budget_fails_the_run_and_a_spent_one_is_not_retried(airflow, bigco):
    bigco.call("grant", "customers", "acme", max_keys=2 * KEYS + 1)
    assert airflow.start("dags", "test", "overlap").wait() == 1
    assert airflow.tasks()["check_budget"] == ("failed", 1)
    assert "customers has 1 keys left" in airflow.log.read_text()

    assert airflow.start("dags", "test", "overlap").wait() == 1
    assert airflow.tasks()["join_file"] == ("failed", 1)
    assert spent(bigco) == (2 * KEYS, 2)
