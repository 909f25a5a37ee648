"""The page's scripts for data that lives elsewhere: in a mock of S3, and in a plain PostgreSQL."""

import boto3
import pytest
from moto.server import ThreadedMotoServer

from tests.harness import PostgresParty
from tests.pipelines import page
from tests.pipelines.tables import KEYS, LEADS, load, plain_join, spent


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """The environment that points a client at the mock, and at nothing else."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    env = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "no-credentials"),
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    yield env
    server.stop()


def test_object_storage(s3, account, bigco, tmp_path):
    [script] = page.blocks("Object storage")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    assert account.script(script, TMPDIR=scratch, **s3).returncode != 0
    assert spent(bigco) == (0, 0)

    client = boto3.client("s3", endpoint_url=s3["AWS_ENDPOINT_URL"])
    client.create_bucket(Bucket="crm")
    file = tmp_path / "object.parquet"
    for part in 0, 1:
        rows = f"FROM read_csv('{LEADS}', all_varchar = true) WHERE lead_id::int // 5 = {part}"
        bigco.sql(f"COPY ({rows}) TO '{file}'")
        client.upload_file(file, "crm", f"leads/{part}.parquet")
    done = account.script(script, TMPDIR=scratch, **s3)
    assert done.returncode == 0, done.stderr

    client.download_file("crm", "common.parquet", file)
    assert bigco.sql(f"FROM '{file}' ORDER BY ALL") == plain_join(bigco)
    assert spent(bigco) == (KEYS, 1)

    # The publisher's variant, whose copy has another path each time.
    [join] = (line for line in script.splitlines() if line.startswith("psi join"))
    publish = 'psi publish leads "$work/leads/*.parquet" --key work_email --kind email'
    publishing = script.partition(join)[0] + publish + " --on-exists refresh"
    for version in 1, 2:
        done = account.script(publishing, TMPDIR=scratch, **s3)
        assert f"leads,{version},8,{KEYS}," in done.stdout, done.stderr
    assert not list(scratch.iterdir())


def test_another_warehouse(account, bigco, start):
    [script] = page.blocks("Another warehouse")
    warehouse = start("warehouse", PostgresParty, extension=False)
    load(warehouse, "leads", LEADS)
    env = {"PGHOST": warehouse.root, "PGUSER": "postgres", "PGDATABASE": warehouse.database}
    common = plain_join(bigco, "lead_id, work_email")
    for runs in 1, 2:
        done = account.script(script, **env)
        assert done.returncode == 0, done.stderr
        assert sorted(warehouse.sql("SELECT * FROM common_leads")) == common
        assert spent(bigco) == (runs * KEYS, runs)

    bigco.call("revoke", "customers", "acme")
    assert account.script(script, **env).returncode == 1
    assert sorted(warehouse.sql("SELECT * FROM common_leads")) == common
