"""`psi demo`: two sides with a throwaway home each, which talk over TLS on loopback."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from duckdb_psi.cli import calls, catalog, errors, notes, results, terminal
from duckdb_psi.cli.output import Output
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import Failure
from duckdb_psi.sql import call

UNLIMITED = 1 << 40


def demo(args: Namespace, scratch: Path) -> None:
    publish = catalog.functions()["publish"]
    join = catalog.functions()["join"]
    theirs = vars(args) | {"name": "demo", "source": args.publisher_file}
    ours = vars(args) | {"remote": "publisher.demo", "source": args.querier_file}
    ours["key"] = args.querier_key or args.key
    with (
        Output(args.output, join, [args.publisher_file, args.querier_file]) as output,
        Session(scratch, str(scratch / "publisher")) as publisher,
        Session(scratch, str(scratch / "querier")) as querier,
    ):
        publishing = calls.prepare(publisher, publish, theirs)
        querying = calls.prepare(querier, join, ours)
        assert querying.file

        publisher.run(call("add_partner", "querier", querier.value(call("identity"))))
        with naming(args.publisher_file):
            publishing.run(publisher)
        publisher.run(call("grant", "demo", "querier", max_keys=UNLIMITED))
        url = publisher.value(call("serve", "127.0.0.1:0"))
        querier.run(call("add_partner", "publisher", publisher.value(call("identity")), url=url))
        with naming(args.querier_file), terminal.without_server_log():
            result = results.of_join(querier, querying, querying.file)
        output.write(querier, result)
        notes.on_file(publisher, publishing)
        notes.on_file(querier, querying, args.kind)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Say which of two files an error is about."""
    try:
        yield
    except duckdb.Error as error:
        raise Failure(f"{path}: {errors.explained(error)}") from None
