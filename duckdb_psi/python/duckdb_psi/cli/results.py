"""The rows that a command gives, and which of their columns a partner wrote."""

from dataclasses import dataclass, replace

from duckdb_psi.cli import terminal
from duckdb_psi.cli.calls import Call, column_names
from duckdb_psi.cli.catalog import Function, Role
from duckdb_psi.cli.offers import find_offer
from duckdb_psi.cli.session import Session
from duckdb_psi.files import File
from duckdb_psi.sql import identifier, literal

POSITION = "__psi_position"
# These show what a partner sent earlier, though they neither ask it nor read its file.
QUOTING_PARTNERS = ("matched", "audit", "progress")
# In a result that has a partner's text, all but these columns may hold some.
OWN_COLUMNS = ("id", "matched_on", "querier_group", "partner")


@dataclass(frozen=True)
class Column:
    sql: str
    type: str
    # No other column has this name.
    name: str
    # A file's own header may be empty, or repeated.
    header: str
    is_partners: bool = False


@dataclass(frozen=True)
class Result:
    """Rows that are free to read again."""

    call: Call
    table: str
    columns: list[Column]
    order: str = "rowid"

    def select(self, expressions: list[str]) -> str:
        return f"SELECT {', '.join(expressions)} FROM {self.table} ORDER BY {self.order}"


def of_table(session: Session, call: Call) -> Result:
    """The rows of the table `result`, which has the function's columns."""
    quotes_partner = has_partners_text(call.function)
    columns = [
        replace(column, is_partners=quotes_partner and column.name not in OWN_COLUMNS)
        for column in described(session, "result")
    ]
    return Result(call, "result", columns)


def has_partners_text(function: Function) -> bool:
    hears_partner = function.asks_partner or bool(function.named_with(Role.BLOBS))
    return not function.gives_blobs and (hears_partner or function.name in QUOTING_PARTNERS)


def of_join(session: Session, call: Call, file: File) -> Result:
    """The matching rows, in the file's order."""
    call.changed("join", source=numbered(file)).run(session)
    return Result(call, "result", own_columns(session, "result", file), POSITION)


def of_join_with_shared(session: Session, call: Call, file: File) -> Result:
    """One `match` gives the shared columns by row number, and the rows are joined to it here."""
    session.run(f"CREATE TABLE own AS {numbered(file)}")
    call.changed("match", source="own", id=POSITION).run(session, "matches")
    session.run(f"""
        CREATE VIEW result AS SELECT own.*, matches.shared AS __psi_shared
        FROM own JOIN matches ON own.{POSITION} = CAST(matches.id AS BIGINT)""")
    columns = own_columns(session, "own", file)
    remote = call.arguments["remote"]
    names = shared_names(session, remote)
    if not names:
        terminal.say(f"{remote} shares no columns with us")
    taken = [text for column in columns for text in (column.name, column.header)]
    for shared, name in zip(names, free_names(names, remote.partition(".")[0], taken), strict=True):
        value = f"psi_shared_value(CAST(__psi_shared AS VARCHAR), {literal(shared)})"
        columns.append(Column(value, "VARCHAR", name, name, is_partners=True))
    return Result(call, "result", columns, f"{POSITION}, CAST(__psi_shared AS VARCHAR)")


def shared_names(session: Session, remote: str) -> list[str]:
    """Every match has the same. With no match, the offer has them."""
    first = session.query("SELECT json_keys(shared) FROM matches WHERE shared IS NOT NULL LIMIT 1")
    if first:
        # SQL's text cannot hold a NUL, and no column's name has one.
        return [name for name in first[0][0] if "\0" not in name]
    offer = find_offer(session, remote)
    return column_names(offer["share"]) if offer else []


def free_names(theirs: list[str], partner: str, ours: list[str]) -> list[str]:
    """Where we have a column `plan` too, BigCo's becomes `bigco_plan`."""
    used = {name.casefold() for name in ["", *ours]}
    reserved = {name.casefold() for name in theirs}
    names = []
    for name in theirs:
        if name.casefold() in used:
            while name.casefold() in used | reserved:
                name = f"{partner}_{name}"
        used.add(name.casefold())
        names.append(name)
    return names


def numbered(file: File) -> str:
    return f"SELECT *, row_number() OVER () AS {POSITION} FROM {file.source}"


def own_columns(session: Session, table: str, file: File) -> list[Column]:
    """The file's columns, in a table that has the position after them."""
    columns = described(session, table)[:-1]
    return [replace(c, header=header) for c, header in zip(columns, file.header, strict=True)]


def described(session: Session, table: str) -> list[Column]:
    rows = session.query(f"DESCRIBE {table}")
    return [Column(identifier(name), type, name, name) for name, type, *_ in rows]


def without_lists(session: Session, result: Result) -> Result:
    """Gives each sum of an aggregate a column: `sum_revenue` for ours, and `publisher_sum_1`."""
    if "sum_noise_stddev" not in result.call.function.columns:
        return result
    count = session.value(f"SELECT max(len(publisher_sum_noise_stddev)) FROM {result.table}")
    theirs = [str(number + 1) for number in range(count or 0)]
    ours = result.call.columns("sum")
    columns = []
    for column in result.columns:
        if column.type.endswith("[]"):
            sums = theirs if column.name.startswith("publisher_") else ours
            columns += [element(column, place, name) for place, name in enumerate(sums, 1)]
        else:
            columns.append(column)
    return replace(result, columns=columns)


def element(column: Column, place: int, suffix: str) -> Column:
    name = f"{column.name.removesuffix('s')}_{suffix}"
    value = f"{column.sql}[{place}]"
    if column.type == "DOUBLE[]":
        return Column(value, "DOUBLE", name, name)
    # SQL gives every sum nine decimal places.
    return Column(f"rtrim(rtrim(CAST({value} AS VARCHAR), '0'), '.')", "VARCHAR", name, name)
