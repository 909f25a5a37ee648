"""The command keeps up with the SQL: its commands, flags, help and errors."""

import re
import shlex

import pytest

import duckdb_psi
from duckdb_psi.cli import arguments, catalog, errors, help
from tests.harness import ROOT
from tests.harness.command import records

SCALARS = {"normalize", "pair_encrypt", "pair_reencrypt", "pair_decrypt"}


def parse(monkeypatch, *words):
    monkeypatch.setattr("sys.argv", ["psi", *words])
    return arguments.parse()


def declared():
    """Each function's parameters, by DuckDB's own listing."""
    with duckdb_psi.connect() as connection:
        listing = connection.execute("""
            SELECT function_name, parameters FROM duckdb_functions() WHERE database_name = 'psi'
            UNION ALL SELECT view_name, [] FROM duckdb_views() WHERE database_name = 'psi'""")
        return {name: parameters for name, parameters in listing.fetchall() if name not in SCALARS}


def test_every_function_view_and_option_is_there(monkeypatch):
    for name, parameters in declared().items():
        function = catalog.functions()[name]
        assert [parameter.name for parameter in function.parameters] == parameters
        words = [name.replace("_", "-"), *(["--confirm"] if name == "rotate_identity" else [])]
        expected = {}
        for parameter in function.parameters:
            is_switch = parameter.type == "Boolean"
            expected[parameter.name] = "true" if is_switch else f"the {parameter.name}"
            if parameter.optional:
                words.append("--" + parameter.name.replace("_", "-"))
            if not is_switch:
                words.append(expected[parameter.name])
        args = parse(monkeypatch, *words)
        assert {name: getattr(args, name) for name in parameters} == expected


def test_all_have_help_and_no_help_is_left_over():
    functions = catalog.functions().values()
    commands = [command for lines in help.COMMANDS.values() for command in lines]
    assert sorted(commands) == sorted(["demo", *(function.command for function in functions)])
    assert set(help.PARAMETERS) == {p.name for function in functions for p in function.parameters}
    for function in functions:
        assert set(help.IN_FUNCTION.get(function.name, {})) <= set(help.PARAMETERS)
        shown = " ".join(arguments.function_parser(function).format_help().split())
        for parameter in function.parameters:
            assert help.meaning(function, parameter).split()[-1][-3:] in shown


def test_the_overview_lists_every_command(psi):
    listed = re.findall(r"^  ([a-z-]+) +\w", psi("--help"), re.M)
    assert {name.replace("_", "-") for name in declared()} <= set(listed)


def test_the_manuals_command_lines_parse(monkeypatch):
    lines = re.findall(r"^psi (.*)", (ROOT / "docs" / "command.md").read_text(), re.M)
    assert len(lines) > 10
    for line in lines:
        words = shlex.split(line, comments=True)
        assert parse(monkeypatch, *words).command == words[0]


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        ("grant d p --no-mutual", "mutual", "false"),
        ("grant d p", "mutual", None),
        ("add-partner p --url u sha256:1", "identity", "sha256:1"),
        ("--home h status", "home", "h"),
        ("--home h status --home i", "home", "i"),
    ],
)
def test_the_places_and_forms_of_flags(monkeypatch, words, name, value):
    assert getattr(parse(monkeypatch, *words.split()), name) == value


@pytest.mark.parametrize(
    ("sql", "command"),
    [
        ("use psi.refresh, or pass replace := true", "use psi refresh, or pass --replace"),
        ("with psi.add_partner(url := ...)", "with psi add-partner --url ..."),
        ("as its psi.identity() shows.", "as its psi identity shows."),
        ("see psi.datasets. Or raise max_invalid.", "see psi datasets. Or raise --max-invalid."),
        ("the partner's max_keys := 1, 'max_keys'", "the partner's --max-keys 1, 'max_keys'"),
        ('column "group_by" of /x/max_keys.csv', 'column "group_by" of /x/max_keys.csv'),
        ("epsilon must be a number", "--epsilon must be a number"),
        ("querier_keys must be a number", "QUERIER_KEYS must be a number"),
        ("point psi_master_key_file at it", "point --master-key-file at it"),
    ],
)
def test_an_error_names_flags_and_leaves_data_alone(sql, command):
    assert errors.in_flags(sql) == command


def test_no_message_of_the_extension_keeps_its_sql():
    sources = [
        path
        for crate in ("core", "engine", "connectors")
        for path in ROOT.glob(f"{crate}/src/**/*.rs")
    ]
    texts = [
        re.sub(r"\\\n\s*", "", text).replace('\\"', '"')
        for path in sources
        for text in re.findall(r'"((?:[^"\\\n]|\\.|\\\n)*)"', path.read_text())
    ]
    in_sql = re.compile(rf"\w :=|\bpsi\.({'|'.join(declared())})\b")
    messages = [text for text in texts if in_sql.search(text)]
    assert len(messages) > 80
    assert [message for message in messages if in_sql.search(errors.in_flags(message))] == []


def test_the_views_show_what_was_done(psi):
    psi.write("a.csv", "k\n1\n")
    psi.sql("add_partner", "p", identity="none")
    psi.sql("publish", "d", "SELECT 1 AS k", key="k", kind="exact")
    psi("grant", "d", "p", "--max-keys=7", "--max-queries=2")
    assert records(psi("grants"))[0]["queries_left"] == "2"
    assert [row["operation"] for row in records(psi("audit"))][-2:] == ["publish", "grant"]
    assert "oprf" in [row["protocol"] for row in records(psi("advise", "1000", "10"))]
