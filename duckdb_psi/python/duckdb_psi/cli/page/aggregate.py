"""The page of `psi aggregate`: a picture for the matches and for each sum, and every cell."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from duckdb_psi.cli.calls import Call, column_names
from duckdb_psi.cli.offers import Offer, find_offer
from duckdb_psi.cli.page import charts, count, terms
from duckdb_psi.cli.page.parts import NOISE, Figure, Page, Picture, Table, rough
from duckdb_psi.cli.session import Session
from duckdb_psi.messages import counted

# A picture has room for so many groups. The table has them all.
MOST_ROWS = 30
MOST_COLUMNS = 8
LEFT_OUT = {
    "clamped_keys": ("key", "Cut down to the most that one key may add: the sums of {} of ours."),
    "trimmed_rows": ("row", "Left out: {} of ours past a cap."),
    "rows_outside_period": ("row", "Left out: {} of ours outside the dataset's period."),
}

Row = dict[str, Any]
# A group's name, and whether it is the publisher's remainder, which has none.
Group = tuple[str | None, bool]


@dataclass(frozen=True)
class Side:
    title: str
    # Each group's label, those with the most matches first.
    labels: dict[Group, str]


@dataclass(frozen=True)
class Cells:
    theirs: Side
    ours: Side
    # What each of a cell's figures is.
    measures: list[str]
    # By the publisher's group and ours.
    figures: dict[tuple[Group, Group], list[Figure]]


def page(session: Session, call: Call, rows: list[Row]) -> Page:
    remote = call.arguments["remote"]
    offer = find_offer(session, remote)
    title = f"Our overlap with {remote}"
    if not rows:
        return Page(title, "There is no group to report on.", [], [], {"Dataset": remote})
    cells = read_cells(call, offer, rows)
    if len(rows) == 1:
        [[matches, *_]] = cells.figures.values()
        lead = count.lead(matches, rows[0]["querier_keys"], remote)
        pictures = [count.overlap(matches, rows[0]["querier_keys"], offer, remote)]
    else:
        lead = summary(cells, rows)
        pictures = [picture(cells, place) for place in range(len(cells.measures))]
    has_noise = any(row["noise_stddev"] for row in rows)
    agreed = terms.of_query(call, offer, rows[0]["version"], has_noise)
    return Page(title, lead, pictures, [table(cells), *totals(cells, rows)], agreed, left_out(rows))


def read_cells(call: Call, offer: Offer | None, rows: list[Row]) -> Cells:
    partner = call.arguments["remote"].partition(".")[0]
    their_columns = column_names(offer["group_by"]) if offer else []
    their_sums = column_names(offer["sum"]) if offer else []
    sum_count = len(rows[0]["publisher_sum_noise_stddev"])
    if len(their_sums) != sum_count:
        their_sums = [f"sum {place + 1}" for place in range(sum_count)]
    measures = ["Matches"]
    measures += [f"Our {name}" for name in call.columns("sum")]
    measures += [f"{partner}'s {name}" for name in their_sums]
    figures = {(their_group(row), our_group(row)): figures_of(row) for row in rows}
    their_sizes: Counter[Group] = Counter()
    our_sizes: Counter[Group] = Counter()
    for row in rows:
        their_sizes[their_group(row)] += row["matches"] or 0
        our_sizes[our_group(row)] += row["matches"] or 0
    theirs = side(f"{partner}'s", their_columns, their_sizes)
    return Cells(theirs, side("Our", call.columns("group_by"), our_sizes), measures, figures)


def their_group(row: Row) -> Group:
    return row["publisher_group"], row["is_remainder"]


def our_group(row: Row) -> Group:
    return row["querier_group"], False


def figures_of(row: Row) -> list[Figure]:
    stddevs = [row["noise_stddev"], *row["sum_noise_stddev"], *row["publisher_sum_noise_stddev"]]
    if row["suppressed"]:
        return [Figure(None, stddev) for stddev in stddevs]
    values = [row["matches"], *row["sums"], *row["publisher_sums"]]
    return [Figure(value, stddev) for value, stddev in zip(values, stddevs, strict=True)]


def side(whose: str, columns: list[str], sizes: Counter[Group]) -> Side:
    labels = {group: label(group, columns, len(sizes)) for group, _ in sizes.most_common()}
    return Side(f"{whose} {' / '.join(columns) or 'group'}", labels)


def label(group: Group, columns: list[str], group_count: int) -> str:
    name, is_remainder = group
    if is_remainder:
        return "(small groups)"
    if name is None:
        return "(all)" if group_count == 1 and not columns else "(no value)"
    if len(columns) > 1:
        # The group of several columns is a JSON object, unless the partner has sent nonsense.
        with suppress(ValueError, AttributeError):
            values = json.loads(name).values()
            return " / ".join("(no value)" if value is None else str(value) for value in values)
    return name


def summary(cells: Cells, rows: list[Row]) -> str:
    titles = [side.title for side in (cells.theirs, cells.ours) if len(side.labels) > 1]
    grouping = " and ".join(titles).replace(" and Our ", " and our ").replace("Our ", "our ", 1)
    withheld = sum(row["suppressed"] for row in rows)
    cell_count = counted(len(rows), "cell")
    if not withheld:
        return f"The matches by {grouping}, in {cell_count}."
    return f"The matches by {grouping}. Withheld for too few matches: {withheld:,} of {cell_count}."


def picture(cells: Cells, place: int) -> Picture:
    """Bars where only one side has groups, and else a heat map with the longer side as its rows."""
    is_turned = len(cells.ours.labels) > len(cells.theirs.labels)
    down, across = (cells.ours, cells.theirs) if is_turned else (cells.theirs, cells.ours)
    row_groups = shown_groups(down, MOST_ROWS)
    column_groups = shown_groups(across, MOST_COLUMNS)
    grid = [
        [cells.figures[(c, r) if is_turned else (r, c)][place] for c in column_groups]
        for r in row_groups
    ]
    row_labels = [down.labels[group] for group in row_groups]
    if len(column_groups) == 1:
        svg = charts.bars([(name, row[0]) for name, row in zip(row_labels, grid, strict=True)])
        title = f"{cells.measures[place]}, by {down.title.replace('Our ', 'our ', 1)}"
    else:
        column_labels = [across.labels[group] for group in column_groups]
        svg = charts.heat_map(grid, (down.title, row_labels), (across.title, column_labels))
        title = cells.measures[place]
    shown = [figure for row in grid for figure in row]
    return Picture(title, svg, caption(shown, len(cells.figures), len(column_groups) > 1))


def shown_groups(side: Side, most: int) -> list[Group]:
    """The largest, in the order of their names."""
    largest = list(side.labels)[:most]
    return sorted(largest, key=lambda group: (group[0] is None, group[1], group[0]))


def caption(shown: list[Figure], cell_count: int, is_heat_map: bool) -> str:
    sentences = []
    if len(shown) < cell_count:
        sentences.append("Only the groups with the most matches are shown; the table has all.")
    if any(figure.value is None for figure in shown):
        sentences.append("Hatched cells were withheld for too few matches; they are not zero.")
    if margin := max(figure.margin for figure in shown):
        sentences.append(f"Each figure has a margin of ± {rough(margin)}. {NOISE}")
    if is_heat_map and any(figure.is_within_noise for figure in shown):
        sentences.append("A figure in brackets cannot be told from zero.")
    return " ".join(sentences)


def table(cells: Cells) -> Table:
    rows = [
        [cells.theirs.labels[theirs], cells.ours.labels[ours], *map(str, figures)]
        for (theirs, ours), figures in cells.figures.items()
    ]
    return Table("Every cell", [cells.theirs.title, cells.ours.title, *cells.measures], rows, 2)


def totals(cells: Cells, rows: list[Row]) -> list[Table]:
    """The whole groups that the matches are a part of."""
    ours = {our_group(row): [row["querier_keys"]] for row in rows}
    theirs = {
        their_group(row): [row["publisher_keys"], *row["publisher_totals"]]
        for row in rows
        if row["publisher_keys"] is not None
    }
    their_sums = cells.measures[1 + len(rows[0]["sum_noise_stddev"]) :]
    sides = [("Our", cells.ours, ours, []), ("The partner's", cells.theirs, theirs, their_sums)]
    return [
        Table(
            f"{whose} groups, matched or not",
            [side.title, "Keys", *sums],
            [[side.labels[group], *(str(Figure(v)) for v in row)] for group, row in sizes.items()],
        )
        for whose, side, sizes, sums in sides
        if sizes
    ]


def left_out(rows: list[Row]) -> list[str]:
    """Each of our groups repeats these counts in all its cells."""
    one_of_each = {our_group(row): row for row in rows}.values()
    return [
        sentence.format(counted(total, noun))
        for column, (noun, sentence) in LEFT_OUT.items()
        if (total := sum(row[column] or 0 for row in one_of_each))
    ]
