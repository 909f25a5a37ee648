"""Finding the extension and loading it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckdb_psi.sql import literal

if TYPE_CHECKING:
    import duckdb

EXTENSION = "psi.duckdb_extension"


def connect(
    path: str | os.PathLike[str] = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
) -> "duckdb.DuckDBPyConnection":
    """Like `duckdb.connect`, with the extension loaded.

    `home` is the folder of the identity, partners and datasets. It is `<path>.psi` by default,
    and an in-memory database needs one. `config` may hold the extension's `psi_...` settings.
    """
    # Not at the top: the command sees to Ctrl-C before this slow import.
    import duckdb

    settings = {"allow_unsigned_extensions": True, **(config or {})}
    if home is not None:
        settings["psi_home"] = os.path.abspath(os.path.expanduser(home))
    # DuckDB knows the extension's settings only once it is loaded.
    ours = {name: settings.pop(name) for name in list(settings) if name.startswith("psi_")}
    connection = duckdb.connect(os.fspath(path), read_only=read_only, config=settings)
    try:
        connection.execute(f"LOAD {literal(str(extension_path()))}")
        for name, value in ours.items():
            connection.execute(f"SET GLOBAL {name} = {literal(str(value))}")
    except BaseException:
        connection.close()
        raise
    return connection


def extension_path() -> Path:
    """The extension's file, for a `LOAD` in any DuckDB that allows unsigned extensions."""
    package = Path(__file__).resolve().parent
    # A wheel carries it. In a checkout, `make build` leaves it at the root.
    places = [package / EXTENSION]
    if package.parent.name == "python":
        places.append(package.parent.parent.parent / "build" / EXTENSION)
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(f"{places[-1]} is missing: install the package or run `make build`")
