"""`serve [SQL]` holds a database open, and `ask SQL` runs SQL in it and prints as `psql -At`."""

import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener

# In the abstract namespace, so that a killed server leaves nothing behind.
SOCKET = "\0duckdb"


def serve(*first_statements: str) -> None:
    # Here, since the client is started often and does without it.
    import duckdb

    database = duckdb.connect("/data/org.duckdb", config={"allow_unsigned_extensions": True})
    database.load_extension("/psi.duckdb_extension")
    for sql in first_statements:
        database.execute(sql).fetchall()

    def answer(link: Connection, session: duckdb.DuckDBPyConnection) -> None:
        with link, session:
            try:
                # Row by row, so that rows that came before an error would be seen.
                session.execute(link.recv())
                while rows := session.fetchmany(2048):
                    link.send("".join("|".join(map(str, row)) + "\n" for row in rows))
                link.send(None)
            except duckdb.Error as error:
                link.send(RuntimeError(str(error)))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with database, Listener(SOCKET) as listener, suppress(KeyboardInterrupt):
        while True:
            session = listener.accept(), database.cursor()
            threading.Thread(target=answer, args=session, daemon=True).start()


def ask(sql: str) -> None:
    with Client(SOCKET) as link:
        link.send(sql)
        for reply in iter(link.recv, None):
            if isinstance(reply, Exception):
                sys.exit(str(reply))
            print(reply, end="", flush=True)


if __name__ == "__main__":
    (serve if sys.argv[1] == "serve" else ask)(*sys.argv[2:])
