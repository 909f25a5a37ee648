"""The descriptions for PGXN and for DuckDB's community repository."""

import json
import re

import yaml

from tests.harness import ROOT

VERSION = re.search(r'(?m)^version = "(.+)"', (ROOT / "Cargo.toml").read_text())[1]


def test_meta_json_names_this_release():
    meta = json.loads((ROOT / "META.json").read_text())
    assert {"name", "version", "abstract", "maintainer", "license", "provides", "meta-spec"} <= set(
        meta
    )
    provided = meta["provides"]["pg_psi"]
    assert meta["version"] == provided["version"] == VERSION
    assert f"'{VERSION}'" in (ROOT / "pg_psi" / "pg_psi.control").read_text()
    assert provided["file"].endswith(f"--{VERSION}.sql")
    assert all((ROOT / provided[name]).is_file() for name in ("file", "docfile"))


def test_description_yml_names_this_release_and_its_example_runs(start):
    description = yaml.safe_load((ROOT / "description.yml").read_text())
    assert description["extension"]["version"] == VERSION
    assert start("new", in_memory=True).sql(description["docs"]["hello_world"]) == [
        ("customers", 1)
    ]
