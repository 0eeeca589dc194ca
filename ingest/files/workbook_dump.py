"""The program that `workbooks` runs: a workbook on standard input becomes lines of JSON on standard output.

A sheet's name is followed by its rows, a hundred to a line. An argument names the only sheet that is wanted.
"""

import json
import sys
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook, CellError

ROWS_A_LINE = 100


def _as_text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else str(cell)


def main(wanted: list[str]) -> None:
    workbook = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    for name in workbook.sheet_names:
        print(json.dumps(name))
        if not wanted or name.casefold() == wanted[0].casefold():
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.iter_rows(preserve_errors=True) if sheet.height else iter(())
            while piece := list(islice(rows, ROWS_A_LINE)):
                print(json.dumps(piece, default=_as_text))
            del sheet, rows


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except CalamineError as error:
        sys.exit(str(error))
