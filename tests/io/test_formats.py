"""Each binary format, written and read back by another library where there is one."""

import datetime
import struct
import tracemalloc

import laspy
import numpy as np
import openpyxl
import plyfile
import pypcd4
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from sigmafree.io import read_table
from sigmafree.io.atomic import replacing

ROWS = 777
COLUMNS = np.random.default_rng(0).integers(0, 4000, (ROWS, 4)) / [8, 8, 8, 1]
NAMES = "x", "y", "z", "intensity"
RECORDS = np.rec.fromarrays(COLUMNS.T, [(name, "f4") for name in NAMES])
KEPT = np.arange(ROWS) % 3 > 0


def write_las(path):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [0.125] * 3, [1000, 2000, 0]
    header.vlrs.append(WktCoordinateSystemVlr('PROJCS["here"]'))
    file = laspy.LasData(header)
    file.x, file.y, file.z, file.intensity = COLUMNS.T
    file.evlrs = VLRList([laspy.VLR("someone", 7, record_data=b"kept")])
    file.write(path)


def write_ply(path, **how):
    faces = np.array([([0, 1, 2],), ([0, 1, 2, 3],)], [("vertex_indices", object)])
    elements = plyfile.PlyElement.describe(RECORDS, "vertex"), plyfile.PlyElement.describe(faces, "face")
    plyfile.PlyData(elements, comments=["offset 5 6"], **how).write(path)


def write_xlsx(path):
    book = openpyxl.Workbook()
    for row in [["A title"], [], NAMES, *COLUMNS.tolist()]:
        book.active.append(row)
    book.save(path)


def pcd_writer(encoding):
    return lambda path: pypcd4.PointCloud.from_xyzi_points(COLUMNS).save(path, pypcd4.Encoding(encoding))


WRITERS = {
    "a.npy": lambda path: np.save(path, RECORDS),
    "a.npz": lambda path: np.savez_compressed(path, K=np.eye(3), **{name: RECORDS[name] for name in NAMES}),
    "a.bin": RECORDS.tofile,
    "a.las": write_las,
    "a.laz": write_las,
    "a.xlsx": write_xlsx,
    "text.ply": lambda path: write_ply(path, text=True),
    "big.ply": lambda path: write_ply(path, byte_order=">"),
    **{f"{encoding}.pcd": pcd_writer(encoding) for encoding in ("ascii", "binary", "binary_compressed")},
}
READERS = {
    ".npy": np.load,
    ".npz": lambda path: dict(np.load(path)),
    ".bin": lambda path: np.fromfile(path, RECORDS.dtype),
    ".las": laspy.read,
    ".laz": laspy.read,
    ".ply": lambda path: plyfile.PlyData.read(path)["vertex"],
    ".pcd": lambda path: pypcd4.PointCloud.from_path(path).pc_data,
    ".xlsx": lambda path: {
        name: rest for _, _, name, *rest in openpyxl.load_workbook(path).active.iter_cols(values_only=True)
    },
}


def columns_of(path, names=NAMES):
    fields = READERS[path.suffix](path)
    return np.column_stack([fields[name] for name in names])


@pytest.fixture(params=WRITERS)
def path(request, tmp_path):
    WRITERS[request.param](tmp_path / request.param)
    return tmp_path / request.param


def test_rows_and_labels_keep_the_other_columns(path):
    table, out = read_table(path), path.with_stem("out")
    assert np.array_equal(table.numbers(table.select(NAMES)), COLUMNS)
    table.write_rows(out, KEPT)
    assert np.array_equal(columns_of(out), COLUMNS[KEPT])
    if path.suffix == ".bin":
        table.write_labels(out.with_suffix(".label"), KEPT * 2)
        assert np.array_equal(np.fromfile(out.with_suffix(".label"), "<u4"), KEPT * 2)
        return
    table.write_labels(out, KEPT * 2)
    assert np.array_equal(columns_of(out, (*NAMES, "label")), np.c_[COLUMNS, KEPT * 2])
    assert read_table(out).label_name == "label_2"
    table.write_rows(out, np.zeros(ROWS, bool))
    assert path.suffix in (".xlsx", ".npz") or read_table(out).length == 0


@pytest.mark.parametrize("share", [0.002, 0.02, 0.5])
def test_a_truncated_file_is_refused(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data)) | 1])
    with pytest.raises(ValueError, match=path.name):
        read_table(path)


@pytest.mark.parametrize("claim", [200_000_000, 1_000_000_000])
@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(("npz", "bin", "xlsx"))])
def test_a_false_count_costs_no_memory(tmp_path, name, claim):
    WRITERS[name](path := tmp_path / name)
    data = path.read_bytes()
    if name.endswith(("las", "laz")):
        data = data[:247] + struct.pack("<Q", claim) + data[255:]
    elif name.endswith("npy"):
        data = data.replace(b"(777,), }" + b" " * 7, f"({claim},), }}".encode().ljust(16))
    else:
        data = data.replace(b" 777\n", f" {claim}\n".encode(), 1 if name.endswith("ply") else 2)
    path.write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"truncated|limit"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_a_false_table_of_chunks_does_not_reach_the_decoder(tmp_path):
    write_las(path := tmp_path / "a.laz")
    data, points_at = bytearray(path.read_bytes()), laspy.read(path).header.offset_to_point_data
    struct.pack_into("<I", data, struct.unpack_from("<q", data, points_at)[0] + 4, 2**32 - 1)
    path.write_bytes(data)
    with pytest.raises(ValueError, match="table of compressed chunks"):
        read_table(path)


def test_the_georeference_is_kept(tmp_path):
    write_las(tmp_path / "a.las")
    read_table(tmp_path / "a.las").write_labels(tmp_path / "b.laz", KEPT * 1)
    header = laspy.read(tmp_path / "b.laz").header
    assert header.are_points_compressed
    assert (header.offsets.tolist(), header.scales.tolist()) == ([1000, 2000, 0], [0.125] * 3)
    assert header.vlrs.get("WktCoordinateSystemVlr")[0].string == 'PROJCS["here"]'
    assert header.evlrs[0].record_data == b"kept"


def test_faces_survive_labels_but_not_a_subset(tmp_path):
    write_ply(tmp_path / "a.ply")
    table = read_table(tmp_path / "a.ply")
    table.write_labels(tmp_path / "all.ply", KEPT * 1)
    table.write_rows(tmp_path / "some.ply", KEPT)
    whole, part = (plyfile.PlyData.read(tmp_path / name) for name in ("all.ply", "some.ply"))
    assert (whole["face"].count, "face" in part, part.comments) == (2, False, ["offset 5 6"])


def test_a_ply_comment_may_be_in_any_script(tmp_path):
    write_ply(path := tmp_path / "a.ply")
    path.write_bytes(path.read_bytes().replace(b"offset", "点云".encode()))
    assert np.array_equal(read_table(path).numbers(range(4)), COLUMNS)


def test_a_pcd_keeps_packed_colours_vectors_and_its_viewpoint(tmp_path):
    header = (
        "FIELDS x rgb h\nSIZE 8 4 2\nTYPE F F I\nCOUNT 1 1 2\nWIDTH 1\nHEIGHT 1\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS 1\n"
    )
    (tmp_path / "a.pcd").write_text(content := f"{header}DATA ascii\n0.1234567890123 2.341805e-38 -1 2\n")
    read_table(tmp_path / "a.pcd").write_rows(tmp_path / "b.pcd", np.array([True]))
    assert (tmp_path / "b.pcd").read_text().endswith(content)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="never loaded"):
        read_table(tmp_path / "a.npy")


def test_a_workbook_keeps_text_as_text_and_asks_which_sheet(tmp_path):
    book, day = openpyxl.Workbook(), datetime.datetime(2024, 3, 5)
    for sheet in (book.active, book.create_sheet("Other")):
        for row in (["note", "day", "x"], ["=1+1", day, 1.5], ["b", day, "2,5"], ["c", day, 3]):
            sheet.append(row)
        sheet["A2"].data_type = "s"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="Sheet, Other with --sheet"):
        read_table(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", sheet="Other")
    assert table.numbers(table.numeric).tolist() == [[1.5], [2.5], [3]]
    table.write_labels(tmp_path / "b.xlsx", np.arange(3))
    sheet = openpyxl.load_workbook(tmp_path / "b.xlsx")["Other"]
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["B2"].value) == ("=1+1", "s", day)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    with pytest.raises(TypeError), replacing(path) as stream:
        stream.writelines([b"new", None])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
