"""The hook that publishes a model, as its partner sees it. Here Acme publishes and BigCo asks."""

import pytest

from tests.pipelines import page
from tests.pipelines.tables import plain_join

MODEL = "models/published_leads.sql"
BUILD = ("build", "--select", "+published_leads")


def dataset(project):
    [row] = project.party.sql("SELECT version, keys FROM psi.datasets")
    return row


def seen_by(bigco, project):
    """BigCo's customers that are in Acme's dataset."""
    acme = project.party
    acme.call("grant", "leads", "bigco", max_keys=1000)
    bigco.call("add_partner", "acme", acme.identity, url=acme.call("serve", "127.0.0.1:0")["url"])
    rows = bigco.sql("SELECT email FROM psi.join('acme.leads', 'customers', key := 'email')")
    acme.call("stop")
    return sorted(rows)


@pytest.mark.parametrize("materialized", ["view", "table"])
def test_later_builds_refresh_the_dataset(materialized, project, bigco):
    assert page.blocks("Publishing") == [(project.folder / MODEL).read_text()]
    project.edit(MODEL, "config(", f"config(materialized='{materialized}', ")
    seed = project.folder / "seeds" / "leads.csv"
    project.dbt(*BUILD)
    assert seen_by(bigco, project) == plain_join(bigco, "email", seed)

    project.edit(seed, "team@aspen", "hello@maple")
    project.dbt(*BUILD)
    assert seen_by(bigco, project) == plain_join(bigco, "email", seed) != plain_join(bigco, "email")
    # The stored source is the model's final name, so SQL can read it too.
    assert project.party.call("refresh", "leads")["version"] == 3


def test_a_partial_or_failed_load_leaves_the_dataset(project):
    project.dbt(*BUILD)
    # The retry of an empty run is empty too.
    project.edit(MODEL, "select work_email", "select mistyped")
    project.dbt("run", "--empty", succeeds=False)
    project.edit(MODEL, "select mistyped", "select work_email")
    project.dbt("retry")
    assert project.rows("published_leads") == []
    assert dataset(project) == (1, 7)

    project.write("seeds/leads.csv", "lead_id,company,work_email\n001,Alder,a@alder.example\n")
    assert "max_removed" in project.dbt(*BUILD, succeeds=False)
    assert dataset(project) == (1, 7)


def test_other_options_need_a_replacement(project):
    project.dbt(*BUILD)
    project.edit(MODEL, "kind='email'", "kind='email', verifiable=true")
    assert "replace" in project.dbt(*BUILD, succeeds=False)
    project.edit(MODEL, "verifiable=true", "verifiable=true, replace=true")
    project.dbt(*BUILD)
    assert project.party.sql("SELECT version, verifiable FROM psi.datasets") == [(2, True)]


def test_another_schema_cannot_take_the_dataset_over(project):
    project.dbt(*BUILD)
    project.edit(MODEL, "config(", "config(schema='dev', ")
    output = project.dbt(*BUILD, succeeds=False)
    assert "Publish from one target only" in output
    assert dataset(project) == (1, 7)

    # The page's way to leave the hook out, and the error's way to move the dataset.
    project.edit(MODEL, "'email') }}", "'email') if target.name == 'prod' }}")
    project.dbt(*BUILD)
    assert dataset(project) == (1, 7)
    project.party.sql(output.partition("and run: ")[2].splitlines()[0])
    project.edit(MODEL, " if target.name == 'prod'", "")
    project.dbt(*BUILD)
    assert dataset(project) == (3, 7)


def test_a_hook_without_quotes_is_an_error(project):
    hook = "psi.publish('leads', key='work_email', kind='email')"
    project.edit(MODEL, f'"{{{{ {hook} }}}}"', hook)
    assert "write the hook in quotes" in project.dbt(*BUILD, succeeds=False)
