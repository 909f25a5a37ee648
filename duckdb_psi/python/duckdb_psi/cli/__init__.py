"""The `psi` command: how it starts, fails and ends."""

import os
import signal
import sys
import tempfile
from pathlib import Path
from types import FrameType

from duckdb_psi.cli import terminal
from duckdb_psi.messages import Failure

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    # Until there is something to clean up, Ctrl-C needs no handler. The imports are slow.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    import duckdb

    from duckdb_psi.cli import arguments, commands, errors

    received: list[int] = []

    def end(number: int, _: FrameType | None) -> None:
        received.append(number)
        # A second signal must not cut the cleaning up short.
        if len(received) == 1:
            raise KeyboardInterrupt

    try:
        args = arguments.parse()
        for number in ENDING_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, end)
        with tempfile.TemporaryDirectory(prefix="psi-") as scratch:
            commands.run(args, Path(scratch))
        sys.stdout.flush()
    except BrokenPipeError:
        die_of(signal.SIGPIPE)
    except BaseException as error:
        # DuckDB turns an interrupt into errors of its own.
        if received:
            die_of(received[0])
        if not isinstance(error, Failure | OSError | UnicodeError | duckdb.Error):
            raise
        line = errors.explained(error)
        terminal.say(line)
        sys.exit(errors.exit_status(line))


def die_of(number: int) -> None:
    """End in silence, in the way that tells a calling shell why."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
