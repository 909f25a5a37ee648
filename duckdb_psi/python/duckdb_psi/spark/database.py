"""The organisation's own database, through a DuckDB or a psycopg connection."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

Blob = tuple[str, bytes]


class Database:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.is_postgres = hasattr(connection, "pgconn")

    def record(self, sql: str) -> dict[str, Any]:
        with self._transaction():
            result = self.connection.execute(sql)
            return dict(
                zip((column[0] for column in result.description), result.fetchall()[0], strict=True)
            )

    def blobs(self, sql: str) -> Iterator[Blob]:
        """A call's rows, a few at a time."""
        with self._transaction():
            if self.is_postgres:
                yield from self.connection.cursor(binary=True).stream(sql)
            else:
                yield from iter(self.connection.execute(sql).fetchone, None)

    @contextmanager
    def table_of(self, blobs: Iterable[Blob]) -> Iterator[str]:
        """A temporary table."""
        name, marks = f"psi_{uuid.uuid4().hex}", "%s, %b" if self.is_postgres else "?, ?"
        with self._transaction():
            self.connection.execute(f"CREATE TEMPORARY TABLE {name} (part text, blob bytea)")
        try:
            with self._transaction():
                for blob in blobs:
                    self.connection.execute(f"INSERT INTO {name} VALUES ({marks})", blob)
            yield name
        finally:
            # The first error is the one to tell.
            with suppress(Exception), self._transaction():
                self.connection.execute(f"DROP TABLE {name}")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """In PostgreSQL this commits, unless the caller has a transaction open."""
        if self.is_postgres:
            with self.connection.transaction():
                yield
        else:
            yield
