"""Private set intersection in DuckDB: a connection with the `psi` extension loaded."""

from duckdb_psi.connection import connect, extension_path

__all__ = ["connect", "extension_path"]
