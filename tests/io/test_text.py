import numpy as np
import pytest

from sigmafree.io import read_table, text

VALUES = [[1.5, -2], [1200, 0.25], [3, 4.75]]
CLEAN = "x,y\n1.5,-2\n1200,0.25\n3,4.75\n"
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").strip(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "code page": ("Größe\n" + CLEAN).encode("cp1252"),
    "decimal commas": CONTINENTAL,
    "spaced decimal commas": CONTINENTAL.replace(";", "  "),
    "quoted decimal commas": 'x,y\n"1,5",-2\n1200,"0,25"\n3,"4,75"\n',
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "continental thousands": "sep=;\n" + CONTINENTAL.replace("1200", "1.200,0"),
    "spaced thousands": CONTINENTAL.replace("1200", "1\u00a0200").replace("-", "\u2212"),
    "title": "Run 5,\n,\n" + CLEAN + ",\n\n",
    "details": "Exported,2024\nBy,me\n\n" + CLEAN,
    "dashes": CLEAN.replace("y\n", "y\n-,-\n"),
    "comments": "# made by hand\n# x y\n1.5 -2\n# a gap\n\n1200\t0.25\n  3 4.75",
    "cloudcompare": "//" + CLEAN,
    "padding": CLEAN.replace(",", " , ").replace("\n", ",\n"),
    "pandas": ",x,y\n0,1.5,-2\n1,1200,0.25\n2,3,4.75\n",
    "r": '"x" "y"\n"1" 1.5 -2\n"2" 1200 0.25\n"3" 3 4.75\n',
    "text": 'who,x,on,y\n"a, ""b""\nc",1.5,1.2.2024,-2\n5" pipe,1200,2.2.2024,0.25\nd;e,3,3.2.2024,4.75\n',
    "markdown": "```\n| x | y |\n|---|---|\n| 1.5 | -2 |\n| 1200 | 0.25 |\n| 3 | 4.75 |\n```\n",
}
REFUSED = {
    "x;y\n1,200;2\n3,500;4\n": "line 2, column x: the mark in '1,200' may be decimal or group thousands",
    "x;y\n1.200;2\n3.500;4\n": "may be decimal or group thousands",
    "x;y\n1,5;2\n3.25;4\n": "does not have the decimal mark",
    "x,y\n1,5,2,5\n3,5,4,5\n": "line 1 names 2 columns, but the rows have 4",
    CLEAN.replace("1.5", "about 1.5"): "line 2, column x: 'about 1.5' is not a number",
    CLEAN.replace("1200", "1_200"): "line 3, column x",
    "a,x,y\n1,2,$5\n2,3,$6\n": r"'\$5' is not a number",
    CLEAN + "7": "line 5 has 1 cells, not 2",
    CLEAN + CLEAN: "line 5, column x",
    CLEAN + '"7,8\n': "line 5 opens a quote",
    CLEAN.replace("y\n", "y\nm,kg\n"): "lines 1 and 2 could each hold the column names",
    "n,x,y\na,1,2\nb,3,4\nTotal,4,6\n": "line 4 looks like a summary",
    "x,y\n1,\n2,\n": "column y has no values",
    "x,y\n": "no rows of numbers",
    "": "empty",
    "\x7fELF\2\1\1\0\0": "not text",
}


def read(tmp_path, content, **hints):
    (path := tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(path, **hints)
    return table, table.numbers(table.numeric)


@pytest.mark.parametrize("form", SAME)
def test_as_people_save_it(tmp_path, form):
    table, values = read(tmp_path, SAME[form])
    assert [table.names[k] for k in table.numeric] == ["x", "y"]
    assert values.tolist() == VALUES
    table.write_rows(tmp_path / "rows.csv", np.array([True, True, False]))
    table.write_labels(tmp_path / "labels.csv", np.array([2, 0, 1]))
    rows, labelled = read_table(tmp_path / "rows.csv"), read_table(tmp_path / "labels.csv")
    assert rows.numbers(rows.select(["x", "y"])).tolist() == VALUES[:2]
    assert labelled.numbers(labelled.select(["x", "y", "label"])).tolist() == np.c_[VALUES, [2, 0, 1]].tolist()


@pytest.mark.parametrize("content", REFUSED)
def test_what_is_ambiguous_is_named(tmp_path, content):
    with pytest.raises(ValueError, match=f"table.csv: .*{REFUSED[content]}"):
        read(tmp_path, content)


def test_options_settle_it(tmp_path):
    assert read(tmp_path, "x;y\n1,200;2\n", decimal=",")[1].tolist() == [[1.2, 2]]
    assert read(tmp_path, "x;y\n1,200;2\n", decimal=".")[1].tolist() == [[1200, 2]]
    assert read(tmp_path, CLEAN.replace("y\n", "y\nm,kg\n"), header=1)[1].tolist() == VALUES
    assert read(tmp_path, CLEAN.replace("x,y", "2023,2024"), header=1)[0].names == ["2023", "2024"]


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "nan", "#DIV/0!", "#N/A", "-"])
def test_a_missing_cell_keeps_its_row(tmp_path, cell):
    assert np.array_equal(read(tmp_path, CLEAN.replace("1.5", cell))[1], [[np.nan, -2], *VALUES[1:]], equal_nan=True)


def test_rows_are_written_as_they_were_typed(tmp_path):
    table, _ = read(tmp_path, b"n\xe9;x\r\n=a;1,50\r\nb;2,50\r\n")
    table.write_rows(tmp_path / "out.csv", np.array([True, False]))
    assert (tmp_path / "out.csv").read_bytes() == b"n\xe9;x\r\n=a;1,50\r\n"


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_random_tables_are_read_exactly_across_blocks(tmp_path, monkeypatch, separator):
    monkeypatch.setattr(text, "BLOCK", 64)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 4)) * 10.0 ** rng.integers(-9, 9, (500, 4))
    values[rng.integers(500, size=3), 1] = np.nan
    lines = [separator.join(map(repr, row)).replace("nan", "NA") for row in values.tolist()]
    assert np.array_equal(read(tmp_path, "\n".join(lines))[1], values, equal_nan=True)
    lines[450] += f"{separator}5"
    with pytest.raises(ValueError, match="line 451 has 5 cells"):
        read(tmp_path, "\n".join(lines))
