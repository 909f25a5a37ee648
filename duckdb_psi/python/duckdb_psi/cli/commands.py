"""What each command does. Results go to an `Output`, and all else to standard error."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from duckdb_psi.cli import calls, home, notes, results, servers, terminal
from duckdb_psi.cli.arguments import SETTINGS
from duckdb_psi.cli.calls import Call
from duckdb_psi.cli.demo import demo
from duckdb_psi.cli.output import Output
from duckdb_psi.cli.results import Result
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import Failure
from duckdb_psi.sql import call as call_sql
from duckdb_psi.sql import literal

# These send nothing and store nothing, so they run in a throwaway home.
HOMELESS = ("profile", "advise")


def run(args: Namespace, scratch: Path) -> None:
    special = {"demo": demo, "identity": identity, "serve": serve}
    if args.command in HOMELESS:
        args.home = str(scratch / "home")
        args.master_key_file = None
    elif args.command not in ("demo", "identity"):
        home.require(args.home)
    special.get(args.command, call_function)(args, scratch)


def call_function(args: Namespace, scratch: Path) -> None:
    inputs = calls.input_paths(args.function, vars(args))
    with open_session(args, scratch) as session:
        with Output(args.output, args.function, inputs) as output:
            call = calls.prepare(session, args.function, vars(args))
            output.check_room(session, call)
            output.write(session, result_of(session, call, args))
        notes.on_file(session, call)
        if args.command == "verify-audit":
            require_intact(session)


def result_of(session: Session, call: Call, args: Namespace) -> Result:
    if call.file and args.command == "join":
        join = results.of_join_with_shared if args.with_shared else results.of_join
        return join(session, call, call.file)
    call.run(session)
    # SQL knows only the server of its own process.
    if args.command in ("stop", "status"):
        find = servers.stop if args.command == "stop" else servers.urls
        urls = ", ".join(find(home.path(args.home)))
        session.run(f"UPDATE result SET url = nullif({literal(urls)}, '')")
    return results.of_table(session, call)


def require_intact(session: Session) -> None:
    """A scheduler sees only the exit status."""
    [verdict] = session.rows("FROM result")
    if not verdict["intact"]:
        raise Failure(f"the audit's chain is broken at row {verdict['first_bad_row']}")


def identity(args: Namespace, scratch: Path) -> None:
    is_new = not home.exists(args.home)
    if args.output:
        call_function(args, scratch)
    else:
        with open_session(args, scratch) as session:
            print(session.value(call_sql("identity")))
    if is_new:
        terminal.say(f"made a new identity in {home.path(args.home)}")


def serve(args: Namespace, scratch: Path) -> None:
    with open_session(args, scratch) as session:
        url = session.value(call_sql("serve", args.address))
        with servers.announced(home.path(args.home), url) as notice:
            with suppress(KeyboardInterrupt):
                print(url, flush=True)
                servers.wait_until_stopped(notice)
            session.run(call_sql("stop"))


def open_session(args: Namespace, scratch: Path) -> Session:
    given = {name: getattr(args, name) for name in SETTINGS}
    return Session(scratch, **{name: value for name, value in given.items() if value is not None})
