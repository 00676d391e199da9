import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="sweep.csv", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(writer, sheet_name=name, header=False, index=False)
        return tmp_path / "book.xlsx"

    return workbook
