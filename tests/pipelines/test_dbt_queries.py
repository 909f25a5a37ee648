"""Models that ask a partner: their rows, and what the publisher charges for them."""

import subprocess

from tests.pipelines import page
from tests.pipelines.account import down
from tests.pipelines.tables import KEYS, plain_join, spent

TABLE = "{{ config(materialized='table') }}\n"
JOIN = "select * from {{ psi.join('bigco.customers', ref('leads'), key='work_email') }} as j"


def test_a_build_is_charged_once_with_its_tests_and_readers(project, bigco):
    project.write("models/reader.sql", "select company from {{ ref('common_leads') }}")
    project.dbt("build")
    assert project.rows("common_leads") == plain_join(bigco)
    assert project.rows("reader") == plain_join(bigco, "company")
    assert project.results()["unique_common_leads_lead_id"][0] == "pass"
    assert spent(bigco) == (KEYS, 1)

    bigco.sql("INSERT INTO customers VALUES ('press@fir.example', 'team')")
    bigco.call("refresh", "customers")
    project.dbt("build")
    assert project.rows("common_leads") == plain_join(bigco)
    assert len(project.rows("reader")) == 5
    assert spent(bigco) == (2 * KEYS, 2)


def test_match_count_and_aggregate(project, bigco):
    options = {"key": "email", "kind": "email", "reveal": "aggregate", "min_group": 1}
    bigco.call("publish", "plans", "customers", group_by="plan", **options)
    bigco.call("grant", "plans", "acme", max_keys=10_000, trust="honest", min_count=0)
    [match] = page.blocks("Querying")[:1]
    project.write("models/plans.sql", match)
    project.write(
        "models/deals.sql",
        """select work_email, cast(lead_id as integer) as "it's worth", 1 as seats
        from {{ ref('leads') }}""",
    )
    project.write(
        "models/overlap.sql",
        """{{ config(materialized='incremental') }}
        select matches, keys from {{ psi.count('bigco.customers', ref('leads'), key='work_email',
            pad_to=10, max_invalid=0.25, verifiable=false, region=none) }} as c""",
    )
    project.write(
        "models/worth.sql",
        TABLE
        + """select publisher_group, matches, sums[1] as worth, sums[2] as seats
        from {{ psi.aggregate('bigco.plans', ref('deals'), key='work_email',
            sum=["it's worth", 'seats']) }} as cells""",
    )
    cells = bigco.sql(
        "SELECT plan, count(*), sum(id), count(*) FROM (VALUES "
        + ", ".join(map(str, plain_join(bigco, "plan, lead_id::int")))
        + ") AS t (plan, id) GROUP BY ALL ORDER BY ALL"
    )
    for builds in 1, 2:
        project.dbt("build", "--exclude", "common_leads")
        assert project.rows("plans") == plain_join(bigco, "lead_id, plan")
        assert project.rows("overlap") == [(len(plain_join(bigco)), KEYS)] * builds
        assert project.rows("worth") == cells
        assert spent(bigco) == (builds * (KEYS + 10), builds * 2)
        assert spent(bigco, "plans")[1] == builds


def test_a_contract_and_two_calls_cost_no_more_than_their_keys(project, bigco):
    project.write("models/few.sql", "select * from {{ ref('leads') }} where lead_id < '003'")
    project.write(
        "models/common_leads.sql",
        f"{TABLE} {JOIN} union all {JOIN.replace('leads', 'few')} union all {JOIN}",
    )
    project.write(
        "models/schema.yml",
        """models:
          - name: common_leads
            config: {contract: {enforced: true}}
            columns:
              - {name: lead_id, data_type: text}
              - {name: company, data_type: text}
              - {name: work_email, data_type: text}""",
    )
    project.dbt("build")
    common = plain_join(bigco)
    assert project.rows("common_leads") == sorted(common * 2 + common[:1])
    assert spent(bigco) == (KEYS + 2, 2)


def test_only_a_whole_build_asks(project, bigco):
    project.write(
        "models/curious.sql",
        TABLE
        + """{% set counted = psi.count('bigco.customers', ref('leads'), key='work_email') %}
        {% do run_query('select * from ' ~ counted ~ ' as c') if execute %}
        select 1 as one""",
    )
    project.dbt("seed")
    project.dbt("compile")
    assert "common_leads has no rows" in project.dbt(
        "show", "--select", "common_leads", "--indirect-selection=empty"
    )
    project.dbt("run", "--sample", "3 days")
    project.dbt("run", "--empty")
    project.dbt("docs", "generate")
    assert project.rows("common_leads", "lead_id, company, work_email") == []
    assert spent(bigco) == (0, 0)
    assert project.party.sql("SELECT * FROM psi.datasets") == []


def test_a_named_run_is_free_to_retry_and_to_repeat(project, bigco):
    [line] = page.blocks("Querying")[1:]
    expanded = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {line}"], text=True)
    _, *command = expanded.splitlines()
    # The model fails after it has paid, until the table `gate` exists.
    project.edit("models/common_leads.sql", "'table'", "'table', post_hook='select * from gate'")
    with down(bigco):
        project.dbt(*command, succeeds=False)
    assert "[cause: network" in project.results()["common_leads"][1]
    project.dbt("retry", succeeds=False)
    assert spent(bigco) == (KEYS, 1)

    project.party.sql("CREATE TABLE gate (n integer)")
    if project.party.engine == "postgres":
        project.party.sql("GRANT SELECT ON gate TO dbt")
    project.dbt("retry")
    assert project.rows("common_leads") == plain_join(bigco)
    project.dbt(*command)
    assert spent(bigco) == (KEYS, 1)

    project.edit("seeds/leads.csv", "team@aspen", "hello@maple")
    assert "use a new run_id" in project.dbt(*command, succeeds=False)
    assert project.rows("common_leads") == plain_join(bigco)


def test_what_would_be_charged_again_is_refused(project, bigco):
    batches = """{{ config(materialized='incremental', incremental_strategy='microbatch',
        event_time='at', begin='2026-01-01', batch_size='year', unique_key='lead_id') }}"""
    project.write("models/default.sql", JOIN)
    project.write("models/batches.sql", batches + JOIN)
    project.write("models/inlined.sql", "{{ config(materialized='ephemeral') }}" + JOIN)
    project.write("models/reader.sql", TABLE + "select * from {{ ref('inlined') }}")
    project.write("tests/asking.sql", JOIN)
    project.dbt("seed")
    output = project.dbt("run", "--exclude", "common_leads", succeeds=False)
    output += project.dbt("test", "--select", "asking", succeeds=False)
    for refusal in (
        "default is materialized as view",
        "inlined is materialized as ephemeral",
        "batches is built in batches",
        "asking is not a model",
    ):
        assert refusal in output
    assert spent(bigco) == (0, 0)


def test_a_view_with_a_call_in_plain_sql_stops_the_build(project, bigco):
    call = "select * from PSI.count('bigco.customers', '{{ ref('leads') }}', key := 'work_email')"
    project.write("models/plain.sql", call)
    assert "plain is materialized as view" in project.dbt("build", succeeds=False)
    assert spent(bigco) == (0, 0)

    project.write("models/plain.sql", TABLE + call)
    project.write("models/noted.sql", "-- Reads what psi.count() gave.\nselect 1 as one")
    project.dbt("build", "--exclude", "common_leads")
    assert spent(bigco) == (KEYS, 1)


def test_slips_get_a_clear_error_and_values_stay_text(project, bigco):
    slips = {
        "named": ("ref('leads')", "'leads'", "give the source as ref"),
        "inlining": ("ref('leads')", "ref('inlined')", "inlined is ephemeral"),
        "unquoted": ("'work_email'", "work_email", "the value of key is undefined"),
        "option": ("key='work_email'", "**{'key\") --': 1}", "is not the name of an option"),
        "quoting": ("'work_email'", '"x\') as j --"', "x') as j --"),
    }
    project.write(
        "models/inlined.sql",
        "{{ config(materialized='ephemeral') }} select * from {{ ref('leads') }}",
    )
    for model, (old, new, _) in slips.items():
        project.write(f"models/{model}.sql", TABLE + JOIN.replace(old, new))
    project.dbt("build", "--exclude", "common_leads", succeeds=False)
    for model, (_, _, words) in slips.items():
        status, message = project.results()[model]
        assert status == "error"
        assert words in message
    assert spent(bigco) == (0, 0)


def test_the_budget_alert(project, bigco):
    assert page.blocks("A budget alert") == [(project.folder / "tests/budget.sql").read_text()]
    project.dbt("build")
    assert project.results()["budget"][0] == "pass"
    for terms in {"max_keys": KEYS}, {"max_keys": 1000, "max_queries": 5}:
        bigco.call("grant", "customers", "acme", **terms)
        project.dbt("test")
        assert project.results()["budget"][0] == "warn"
    assert spent(bigco) == (KEYS, 1)
