"""Excel workbooks, made in memory."""

import io
from collections.abc import Iterable, Sequence

import openpyxl


def workbook(
    formats: Sequence[tuple[str, str]] = (), **sheets: Iterable[Sequence[object]]
) -> bytes:
    """`formats` pairs a cell with its number format, on every sheet."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, number_format in formats:
            sheet[cell].number_format = number_format
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
