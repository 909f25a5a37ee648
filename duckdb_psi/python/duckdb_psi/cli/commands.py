"""What each command does. Results go to an `Output`, and all else to standard error."""

import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from duckdb_psi.cli import report, terminal
from duckdb_psi.cli.output import Output
from duckdb_psi.cli.session import Session
from duckdb_psi.files import File, respell
from duckdb_psi.messages import Failure, one_line
from duckdb_psi.sql import call

# The options whose values list columns of the file.
COLUMN_OPTIONS = ("key", "share", "id")
UNLIMITED = 1 << 40

Options = dict[str, Any]


def plain(args: Namespace, scratch: Path) -> None:
    """A function that takes no source."""
    with Output(args.output) as output, Session(args.home, scratch) as session:
        arguments = [getattr(args, name) for name in args.positionals]
        session.run(f"CREATE TABLE result AS {call(args.function, *arguments, **options(args))}")
        output.write(session, "FROM result")


def identity(args: Namespace, scratch: Path) -> None:
    if args.output:
        plain(args, scratch)
        return
    with Session(args.home, scratch) as session:
        print(session.value(call("identity")))


def serve(args: Namespace, scratch: Path) -> None:
    with Session(args.home, scratch) as session:
        url = session.value(call("serve", args.address))
        with suppress(KeyboardInterrupt):
            print(url, flush=True)
            wait_for_a_signal()
        session.run(call("stop"))


def wait_for_a_signal() -> None:
    # Another thread may take the signal, and Python handles it only once this one wakes.
    while True:
        time.sleep(0.2)


def on_file(args: Namespace, scratch: Path) -> None:
    """A function with a file as its source."""
    with Output(args.output, [args.file]) as output, Session(args.home, scratch) as session:
        file, named = read(session, args.file, options(args), args)
        leading = [getattr(args, name) for name in args.positionals[:-1]]
        if args.function == "join":
            join(session, args.remote, file, named, output)
        else:
            run(session, args.function, leading, file.source, named)
            output.write(session, "FROM result")
        report.notes(file)
        # Where the result counts no skipped row, a second pass over the file has nothing to add.
        has_count = args.function in ("publish", "count") and "|" not in args.key
        clean = has_count and not session.value("SELECT skipped FROM result")
        if not clean and args.function != "profile":
            report.skipped(session, file, named, getattr(args, "remote", ""))


def demo(args: Namespace, scratch: Path) -> None:
    """Two sides with a throwaway home each, which talk over TLS on loopback."""
    with (
        Output(args.output, [args.publisher_file, args.querier_file]) as output,
        Session(scratch / "publisher", scratch) as publisher,
        Session(scratch / "querier", scratch) as querier,
    ):
        theirs, publishing = read(publisher, args.publisher_file, options(args), args)
        querying = options(args) | {"key": args.querier_key or args.key, "kind": None}
        ours, querying = read(querier, args.querier_file, querying, args)

        publisher.run(call("add_partner", "querier", querier.value(call("identity"))))
        with naming(theirs):
            run(publisher, "publish", ["demo"], theirs.source, publishing)
        publisher.run(call("grant", "demo", "querier", max_keys=UNLIMITED))
        url = publisher.value(call("serve", "127.0.0.1:0"))
        querier.run(call("add_partner", "publisher", publisher.value(call("identity")), url=url))
        with naming(ours), terminal.without_server_log():
            join(querier, "publisher.demo", ours, querying, output)
        for session, file, named in (publisher, theirs, publishing), (querier, ours, querying):
            report.notes(file)
            report.skipped(session, file, named | {"kind": args.kind})


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Say which of two files an error is about."""
    try:
        yield
    except duckdb.Error as error:
        raise Failure(f"{file.path}: {one_line(error)}") from None


def options(args: Namespace) -> Options:
    return {name: getattr(args, name) for name in args.options}


def read(session: Session, path: str, named: Options, args: Namespace) -> tuple[File, Options]:
    """Read a file, and spell the columns in the options as it does."""
    lists = {name: named[name] for name in COLUMN_OPTIONS if named.get(name) is not None}
    file = session.describe(path, list(lists.values()), encoding=args.encoding, sheet=args.sheet)
    return file, named | {name: respell(session.query, file, lists[name]) for name in lists}


def run(session: Session, function: str, leading: list[str], source: str, named: Options) -> None:
    """Leave the rows of one call in the table `result`."""
    query = call(function, *leading, source, **named)
    session.run(f"CREATE TABLE result AS {query}", function, *leading)


def join(session: Session, remote: str, file: File, named: Options, output: Output) -> None:
    """Write the matching rows in the file's order."""
    numbered = f"SELECT *, row_number() OVER () AS __psi_position FROM {file.source}"
    run(session, "join", [remote], numbered, named)
    in_order = "SELECT * EXCLUDE (__psi_position) FROM result ORDER BY __psi_position"
    output.write(session, in_order, file.header)
