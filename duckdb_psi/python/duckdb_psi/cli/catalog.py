"""The extension's functions and views, as it describes them itself."""

import json
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any

from duckdb_psi.connection import connect


class Role(Enum):
    """What an argument names."""

    VALUE = "Value"
    # A source of one's own rows, which the command takes as a file.
    ROWS = "Rows"
    # Columns of that source.
    COLUMNS = "Columns"
    # A source of (part, blob) rows: a file of the exchange.
    BLOBS = "Blobs"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    # SQL passes an optional parameter by name, and the command as a flag.
    optional: bool
    # Every call must give it, optional or not.
    needed: bool
    role: Role


@dataclass(frozen=True)
class Function:
    name: str
    is_view: bool
    asks_partner: bool
    parameters: list[Parameter]
    # Empty if it gives its source's rows.
    columns: list[str]

    @property
    def command(self) -> str:
        return self.name.replace("_", "-")

    @property
    def gives_blobs(self) -> bool:
        return self.columns == ["part", "blob"]

    def named_with(self, role: Role) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.role is role]


@cache
def functions() -> dict[str, Function]:
    with connect() as connection:
        [(text,)] = connection.execute("SELECT psi_catalog()").fetchall()
    return {described["name"]: function(described) for described in json.loads(text)}


def function(described: dict[str, Any]) -> Function:
    parameters = [Parameter(**p | {"role": Role(p["role"])}) for p in described["parameters"]]
    columns = [column["name"] for column in described["columns"] or []]
    return Function(
        described["name"], described["is_view"], described["asks_partner"], parameters, columns
    )


def flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")
