import csv
import io

import pytest


@pytest.fixture(params=["csv", "semicolons", "xlsx"])
def save_as(request, tmp_path):
    """Save lines of CSV as they are, as a European spreadsheet exports them, or as a workbook."""

    def save(*lines, name="a"):
        rows = list(csv.reader(io.StringIO("\n".join(lines))))
        if request.param == "xlsx":
            book = pytest.importorskip("openpyxl").Workbook()
            for row in rows:
                book.active.append([int(x) if x.isdecimal() and len(x) < 3 else x for x in row])
            book.save(path := tmp_path / f"{name}.xlsx")
            return path
        is_plain = request.param == "csv"
        encoding = "utf-8" if is_plain else "utf-8-sig"
        with (path := tmp_path / f"{name}.csv").open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter="," if is_plain else ";").writerows(rows)
        return path

    return save
