import io

import openpyxl
import pytest

from prefrl import InputError
from prefrl.sheets import read_sheet

ROWS = [["état", "coût"], ["usé €", 1.234], ["7", 1500]]
TEXT = "état\tcoût\r\nusé €\t1.2340\r\n7\t1500\r\n"


def read(content, **options):
    return read_sheet(content, lambda row: "état" in row, "a header", **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_as_excel_saves_it_reads_the_same(encoding):
    assert read(TEXT.encode(encoding)).cells.tolist() == read(TEXT.encode()).cells.tolist()
    assert read(TEXT.encode(encoding)).cells[1, 0] == "usé €"


def test_another_encoding_can_be_named():
    assert read(TEXT.encode("mac_roman"), encoding="mac_roman").cells[1, 0] == "usé €"
    with pytest.raises(InputError, match="encoding=klingon"):
        read(b"x", encoding="klingon")


def test_a_workbook_gives_the_sheet_that_has_the_table_with_its_row_numbers():
    sheet = read(workbook(notes=[["Read me"]], data=[["Title"], [], *ROWS]))
    assert sheet.cells.tolist() == read(TEXT.encode()).cells.tolist()
    assert sheet.lines.tolist() == [3, 4, 5]


def test_two_such_sheets_need_a_choice():
    content = workbook(May=ROWS, June=ROWS[:2])
    with pytest.raises(InputError, match="'May', 'June'"):
        read(content)
    assert len(read(content, sheet="june").cells) == 2
    with pytest.raises(InputError, match="cannot be read as an"):
        read(content[:-99])


def test_an_accounting_zero_is_0():
    content = "état;a;b;c\n $-   ;$ -;- €;($5)\n".encode()
    sheet = read_sheet(content, lambda row: "$-" in row, "numbers")
    assert sheet.numbers(range(4), "abcd").tolist() == [[0, 0, 0, -5]]


@pytest.mark.parametrize("cells", [2, 4, 6, 50_000])
def test_the_size_of_a_block_changes_neither_cells_nor_lines(monkeypatch, cells):
    monkeypatch.setattr("prefrl.sheets.delimited._BLOCK_CELLS", cells)
    content = b'a,b\n1, 2\r\n3,4\n5,"six\nx,y\nseven"\n# c,d\n8,9\n\n10\n11,12\n13,14'
    sheet = read_sheet(content, lambda row: len(row) == 2, "two columns")
    assert sheet.cells[:, 1].tolist() == ["b", "2", "4", "six\nx,y\nseven", "9", "", "12", "14"]
    assert sheet.lines.tolist() == [1, 2, 3, 4, 8, 10, 11, 12]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["новый станок", "изношенный станок", "ремонт", "работа"]),
        ("gbk", ["新的机器", "磨损的机器", "维修", "继续工作"]),
        ("shift_jis", ["新しい機械", "摩耗した機械", "修理する", "運転を続ける"]),
        ("cp1252", ["neu", "beschädigt", "prüfen", "Größe €"]),
    ],
)
def test_an_encoding_is_detected(encoding, names):
    text = "name,cost\n" + "".join(f"{name},{at}\n" for at, name in enumerate(names))
    sheet = read_sheet(text.encode(encoding), lambda row: "name" in row, "a header")
    assert sheet.cells[1:, 0].tolist() == names


def test_the_first_accent_may_come_late_in_a_file():
    content = ("name,cost\n" + "plain,1\n" * 40_000 + "usé,2\n").encode()
    assert read_sheet(content, lambda row: "name" in row, "a header").cells[-1, 0] == "usé"


def test_merged_cells_are_filled_and_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.load_workbook(io.BytesIO(workbook(old=ROWS, new=[["Title"], *ROWS, [None, 3]])))
    book["old"].sheet_state = "hidden"
    book["new"].merge_cells("A1:B1")
    book["new"].merge_cells("A4:A5")
    book.save(file := io.BytesIO())
    sheet = read(file.getvalue())
    assert (sheet.cells[2:].tolist(), sheet.above) == (
        [["7", "1500"], ["7", "3"]],
        (("Title", ""),),
    )
    assert len(read(file.getvalue(), sheet="old").cells) == 3


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "=1+1"])
def test_a_broken_cell_is_no_number_and_no_name(cell):
    sheet = read(workbook(data=[*ROWS, ["x", cell]]))
    sheet.refuse_errors([0])
    with pytest.raises(InputError, match=r"line 4: .* in cell B4"):
        sheet.refuse_errors([1])
    with pytest.raises(InputError, match=r"line 4: the cost .* in cell B4"):
        sheet.numbers([1], ["cost"], missing=["coût"])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"état": "a\\nb", "x": 1.234}\n\n{"état": "c", "x": null, "y": [1]}', [1, 3]),
        ('[\n {"état": "a\\nb",\n  "x": 1.234},\n {"état": "c", "y": [1]}\n]', [2, 4]),
    ],
)
def test_json_has_a_row_for_each_record(text, lines):
    sheet = read(text.encode())
    assert sheet.cells.tolist() == [["état", "x", "y"], ["a b", "1.2340", ""], ["c", "", "[1]"]]
    assert sheet.lines[1:].tolist() == lines
    with pytest.raises(InputError, match="not valid JSON"):
        read(text[:-4].encode())


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("$5", "¥400"), None),
        (("5%", "10"), None),
        (("$5", "10"), [5, 10]),
        (("5%", "1"), [0.05, 1]),
    ],
)
def test_a_column_has_one_unit(cells, values):
    sheet = read_sheet("\n".join(cells).encode(), any, "numbers")
    if values:
        assert sheet.numbers([0], ["fee"]).ravel().tolist() == values
    else:
        with pytest.raises(InputError, match=r"fee has two units: .* line 1, and .* line 2"):
            sheet.numbers([0], ["fee"])


def test_a_name_may_begin_as_a_comment_does():
    sheet = read("état,to\n# 1,a\n# top,b\nb,# top\n# a,b\n# a note\n".encode())
    assert sheet.cells[1:, 0].tolist() == ["# 1", "# top", "b"]
    assert len(read("état,to\n# 1,2\n2,1\n".encode()).cells) == 2
