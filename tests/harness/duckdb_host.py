"""The process that holds one DuckDB database. It needs no package but `duckdb`."""

import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import duckdb

Reply = tuple[list[str], list[tuple[Any, ...]]]
NOTHING: Reply = ([], [])


class Database:
    def __init__(self) -> None:
        self.sessions: dict[str, duckdb.DuckDBPyConnection] = {}

    def open(self, path: str, read_only: bool, extension: str) -> Reply:
        self.root = duckdb.connect(path, read_only, {"allow_unsigned_extensions": True})
        self.root.load_extension(extension)
        return NOTHING

    def execute(self, session: str, sql: str) -> Reply:
        if session not in self.sessions:
            self.sessions[session] = self.root.cursor()
            self.sessions[session].execute("SET enable_progress_bar = false")
        cursor = self.sessions[session].execute(sql)
        return [column[0] for column in cursor.description or []], cursor.fetchall()

    def interrupt(self, session: str) -> Reply:
        self.sessions[session].interrupt()
        return NOTHING

    def cpu_seconds(self) -> Reply:
        return ["seconds"], [(time.process_time(),)]

    def define_frame(self, name: str, library: str, columns: dict[str, list[Any]]) -> Reply:
        # DuckDB finds frames among the variables of the code that calls `execute`.
        module = __import__(library)
        globals()[name] = (module.DataFrame if library == "pandas" else module.table)(columns)
        return NOTHING

    def close(self) -> None:
        for session in self.sessions.values():
            session.close()
        if hasattr(self, "root"):
            self.root.close()


def main() -> None:
    # Python ignores this signal, but a host in C or C++ dies of it.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    link = Connection(int(sys.argv[1]))
    database = Database()
    sending = threading.Lock()

    def answer(number: int, method: str, args: tuple[Any, ...]) -> None:
        try:
            reply = "ok", getattr(database, method)(*args)
        except duckdb.Error as error:
            reply = "sql", str(error)
        except Exception:
            reply = "bug", traceback.format_exc()
        with sending:
            link.send((number, *reply))

    with ThreadPoolExecutor(max_workers=16) as pool:
        try:
            while request := link.recv():
                pool.submit(answer, *request)
        finally:
            for session in list(database.sessions):
                database.interrupt(session)
    database.close()


if __name__ == "__main__":
    main()
