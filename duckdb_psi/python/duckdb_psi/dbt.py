"""A plugin for dbt-duckdb that loads the extension; see docs/pipelines.md."""

import os
from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from duckdb_psi.connection import extension_path
from duckdb_psi.sql import identifier, literal


class Plugin(BasePlugin):  # type: ignore[misc]
    """Its `config` in the profile holds the extension's settings, such as `psi_home`."""

    def initialize(self, plugin_config: dict[str, Any]) -> None:
        self.settings = {name: str(value) for name, value in plugin_config.items()}
        if home := self.settings.get("psi_home"):
            self.settings["psi_home"] = os.path.abspath(os.path.expanduser(home))

    def update_connection_config(self, creds: object, config: dict[str, Any]) -> None:
        config.setdefault("allow_unsigned_extensions", True)

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        conn.execute(f"LOAD {literal(str(extension_path()))}")
        for name, value in self.settings.items():
            conn.execute(f"SET GLOBAL {identifier(name)} = {literal(value)}")
