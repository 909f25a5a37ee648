"""A copy of the example dbt project, whose database is one of the harness's parties."""

import json
import multiprocessing
import os
import shutil
import sys
from contextlib import contextmanager

from tests.harness import ROOT
from tests.harness.manual import blocks

NO_STATISTICS = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
LEFT_BY_DBT = shutil.ignore_patterns(
    ".user.yml", "acme.duckdb*", "dbt_packages", "logs", "package-lock.yml", "target"
)

# Importing dbt takes longer than most of its commands, so that is done once.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["dbt.cli.main", "dbt.adapters.duckdb", "dbt.adapters.postgres", "pytest", "psycopg"]
)


def run_dbt(arguments, folder, env, log):
    from dbt.cli.main import cli

    os.chdir(folder)
    os.environ.update(env)
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = ["dbt", *arguments]
    cli()


def copy_example(folder):
    """With the package linked in, as `dbt deps` does for a local one."""
    shutil.copytree(ROOT / "dbt" / "example", folder, ignore=LEFT_BY_DBT)
    (folder / "packages.yml").write_text(f"packages:\n  - local: {ROOT / 'dbt' / 'psi'}\n")
    (folder / "dbt_packages").mkdir()
    (folder / "dbt_packages" / "psi").symlink_to(ROOT / "dbt" / "psi")


class Project:
    def __init__(self, folder, party):
        self.folder = folder
        self.party = party
        self.env = {**NO_STATISTICS, "DBT_TARGET": party.engine}
        copy_example(folder)
        if party.engine == "duckdb":
            self.env["PSI_HOME"] = str(party.home)
            self.edit("profiles.yml", "acme.duckdb", party.database)
        else:
            self._add_user()

    def write(self, path, text):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_text(text)

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    def dbt(self, *arguments, succeeds=True):
        """Runs dbt in a process of its own, and gives what it printed."""
        log = self.folder.with_suffix(".log")
        process = FORKS.Process(target=run_dbt, args=(arguments, self.folder, self.env, log))
        with self._database_free():
            process.start()
            process.join()
        assert (process.exitcode == 0) == succeeds, log.read_text()
        return log.read_text()

    def results(self):
        """The status and the message of each node of the last command, by its name."""
        results = json.loads((self.folder / "target" / "run_results.json").read_text())["results"]
        return {r["unique_id"].split(".")[2]: (r["status"], r["message"]) for r in results}

    def rows(self, model, columns="*"):
        return sorted(self.party.sql(f"SELECT {columns} FROM {model}"))

    def _add_user(self):
        """dbt is no superuser: it has the manual's role for publishers."""
        [roles] = [b for b in blocks(ROOT / "docs" / "postgresql.md") if b.heading == "Roles"]
        for statement in roles.statements:
            self.party.sql(statement.sql)
        self.party.sql("""
            CREATE ROLE dbt LOGIN IN ROLE psi_publisher;
            GRANT CREATE ON DATABASE org TO dbt;
            GRANT CREATE ON SCHEMA public TO dbt""")
        self.env.update(PGHOST=str(self.party.root), PGPORT="5432", PGUSER="dbt", PGDATABASE="org")

    @contextmanager
    def _database_free(self):
        """Only one process may have a DuckDB file open."""
        if self.party.engine == "duckdb":
            self.party.close()
        try:
            yield
        finally:
            if self.party.engine == "duckdb":
                self.party.open()
