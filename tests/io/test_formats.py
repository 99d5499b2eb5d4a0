"""Each binary format, written and read back by another library where there is one."""

import datetime
import errno
import re
import signal
import struct
import subprocess
import sys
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
    "bare.ply": lambda path: plyfile.PlyData([plyfile.PlyElement.describe(RECORDS, "vertex")]).write(path),
    "bare_text.ply": lambda path: plyfile.PlyData([plyfile.PlyElement.describe(RECORDS, "vertex")], True).write(path),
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


COUNTED = [name for name in WRITERS if not name.endswith(("npz", "bin", "xlsx"))]
CLOUDS = [name for name in WRITERS if name.endswith(("ply", "pcd"))]


def write_claiming(path, claim):
    WRITERS[path.name](path)
    data = path.read_bytes()
    if path.suffix in (".las", ".laz"):
        data = data[:247] + struct.pack("<Q", claim) + data[255:]
    elif path.suffix == ".npy":
        data = data.replace(b"(777,), }" + b" " * 7, f"({claim},), }}".encode().ljust(16))
    else:
        data = data.replace(b" 777\n", f" {claim}\n".encode(), 1 if path.suffix == ".ply" else 2)
    path.write_bytes(data)


@pytest.mark.parametrize("claim", [0, 200, ROWS - 1])
@pytest.mark.parametrize("name", COUNTED)
def test_a_header_that_counts_too_few_rows_is_refused(tmp_path, name, claim):
    write_claiming(path := tmp_path / name, claim)
    with pytest.raises(ValueError, match=rf"header (counts|claims) {claim} rows|header's counts"):
        read_table(path)


def test_arrays_saved_one_after_another_are_refused(tmp_path):
    with (path := tmp_path / "a.npy").open("wb") as stream:
        np.save(stream, COLUMNS[:5])
        np.save(stream, COLUMNS[5:])
    with pytest.raises(ValueError, match="counts 5 rows, but 24,832 more bytes follow"):
        read_table(path)


def after_header(extra):
    return lambda data: re.sub(rb"(end_header|DATA (ascii|binary))\n", lambda end: end[0] + extra, data, count=1)


SAVED = {
    "zeros": lambda data: data + bytes(4000),
    "a last line end": lambda data: data + b"\r\n",
    "a byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines in the header": lambda data: data.replace(b"\n", b"\n\n \n", 3),
    "spaces and mixed line ends": lambda data: data.replace(b"\n", b" \r\n", 2),
    "a blank line after the header": after_header(b"\n"),
    "two from Windows": after_header(b"\r\n\r\n"),
    "a blank line and zeros": lambda data: after_header(b"\n")(data) + bytes(7),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_as_people_save_it(tmp_path, name, how):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(SAVED[how](path.read_bytes()))
    assert np.array_equal(read_table(path).numbers(range(4)), COLUMNS)


@pytest.mark.parametrize("padding", [b"", b"\n", bytes(1), bytes(64)])
@pytest.mark.parametrize("blank", [b"", b"\n"])
def test_a_first_byte_that_looks_like_a_blank_line(tmp_path, rng, blank, padding):
    points = (rng.uniform(1, 9, (50, 3)) * [1, 1, 0]).astype("<f4")
    points.view(np.uint8)[0, 0] = ord("\n")
    header = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 50\nDATA binary\n"
    (path := tmp_path / "a.pcd").write_bytes(header + blank + points.tobytes() + padding)
    assert np.array_equal(read_table(path).numbers(range(3)), points)


@pytest.mark.parametrize("claim", [200_000_000, 1_000_000_000])
@pytest.mark.parametrize("name", COUNTED)
def test_a_false_count_costs_no_memory(tmp_path, name, claim):
    write_claiming(path := tmp_path / name, claim)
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


@pytest.mark.parametrize("layer", range(9))
def test_a_false_size_inside_a_chunk_does_not_reach_the_decoder(tmp_path, layer):
    write_las(path := tmp_path / "a.laz")
    data, header = bytearray(path.read_bytes()), laspy.read(path).header
    struct.pack_into("<I", data, header.offset_to_point_data + 8 + header.point_format.size + 4 + 4 * layer, 2**31)
    path.write_bytes(data)
    with pytest.raises(ValueError, match="chunk 1 do not add up"):
        read_table(path)


@pytest.mark.parametrize("point_format", [1, 5, 6, 7, 10])
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_a_las_dimension_of_three_values_is_three_columns(tmp_path, rng, suffix, point_format):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.add_extra_dim(laspy.ExtraBytesParams("normal", "3f8"))
    file, values = laspy.LasData(header), rng.integers(0, 99, (50_001, 4))  # More than one compressed chunk.
    file.x, file.normal = values[:, 0], values[:, 1:]
    file.write(path := tmp_path / f"a{suffix}")
    table = read_table(path)
    assert np.allclose(table.numbers(table.select(["x", "normal"])), values)
    assert np.array_equal(table.numbers(table.select(["normal[2]"])), values[:, 3:])
    assert not table.notes


def test_damage_that_moves_points_out_of_bounds_is_noted(tmp_path):
    write_las(path := tmp_path / "a.laz")
    data = bytearray(path.read_bytes())
    data[laspy.read(path).header.offset_to_point_data + 11] ^= 0x10  # The first x, from which the others are offsets.
    path.write_bytes(data)
    assert read_table(path).notes == ["points outside the bounds in the header, so the file may be damaged: 777"]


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


def test_an_error_in_writing_names_the_file(path):
    resource = pytest.importorskip("resource")
    table, out, limits = read_table(path), path.with_stem("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot be written") as caught:
            table.write_rows(out, KEPT)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.filename, caught.value.errno) == (str(out), errno.EFBIG)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_during_a_write_leaves_only_the_old_file(tmp_path, name):
    (path := tmp_path / "a").write_bytes(b"old")
    code = f"""
import pathlib, signal, sys
from sigmafree.io.atomic import replacing
signal.signal(signal.{name}, signal.SIG_DFL)
with replacing(pathlib.Path(sys.argv[1])) as stream:
    stream.write(b"new")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -getattr(signal, name)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, print])
def test_a_write_leaves_the_programs_handler_in_place(tmp_path, handler):
    before = signal.signal(signal.SIGTERM, handler)
    with replacing(tmp_path / "a"):
        during = signal.getsignal(signal.SIGTERM)
    assert signal.signal(signal.SIGTERM, before) is handler
    assert (during is handler) == (handler is print)
