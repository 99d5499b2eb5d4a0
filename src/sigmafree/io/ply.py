"""PLY, through plyfile."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.arrays import Fields, fields_of, with_field
from sigmafree.io.extent import filled_lines, read_binary, surplus
from sigmafree.io.table import Labels, Mask, check_claim

MAX_HEADER_BYTES = 2**20
END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(\r?\n|\r|\Z)")
TRIANGLES = {"face": {"vertex_indices": 3, "vertex_index": 3}}  # Knowing this, plyfile maps a mesh in one step.


class _Text(io.StringIO):
    """A tidied header, then the lines of data. plyfile takes the first with `read` and the rest with `readline`."""

    def __init__(self, header: str, lines: Iterator[bytes]) -> None:
        super().__init__(header)
        self.lines = lines

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return next(self.lines, b"").decode("latin-1")


class _Binary(io.BufferedReader):
    """A tidied header, then the file from where it stands. It is still a file, so plyfile can map it."""

    header = io.BytesIO()

    def read(self, size: int | None = -1, /) -> bytes:
        return self.header.read(size) or super().read(size)


def _read_header(stream: BinaryIO, size: int) -> str:
    """As plyfile takes it: with no blank lines, and in ASCII, though comments often quote a path in any script."""
    start = stream.read(MAX_HEADER_BYTES)
    end = END.search(start)
    lines = list(filled_lines([start[: end.end()].removeprefix(BOM_UTF8)])) if end else []
    if not end or lines[0] != b"ply":
        raise ValueError("truncated or not a PLY file: there is no header from 'ply' to 'end_header'")
    stream.seek(end.end())
    header = b"\n".join([*lines, b""]).decode(errors="backslashreplace").encode("ascii", "backslashreplace").decode()
    counts = re.findall(r"\nelement\s+(\S+)\s+(\S+)", header)
    if "vertex" not in dict(counts):
        raise ValueError("there is no vertex element")
    for _, rows in counts:
        check_claim(int(rows), int(rows), size)
    return header


def _parse(stream: io.IOBase, **how: Any) -> Any:
    plyfile = require("plyfile", "files")
    try:
        return plyfile.PlyData.read(stream, **how)
    except plyfile.PlyHeaderParseError as error:
        raise ValueError(f"the header is malformed ({error})") from error
    except plyfile.PlyElementParseError as error:
        raise ValueError(f"truncated, or the data do not match the header's counts and properties ({error})") from error


def _read_text(stream: BinaryIO, header: str) -> Any:
    lines = filled_lines(stream)
    file = _parse(_Text(header, lines))
    if more := sum(not line.startswith((b"#", b"comment")) for line in lines):
        raise surplus(file["vertex"].count, f"{more:,} more lines")
    return file


def _read_binary(stream: _Binary, header: str) -> Any:
    def parse(start: int, **how: Any) -> Any:
        stream.seek(start)
        stream.header = io.BytesIO(header.encode())
        return _parse(stream, **how)

    def read() -> tuple[Any, NDArray[Any]]:
        start = stream.tell()
        try:
            file = parse(start, known_list_len=TRIANGLES)
        except ValueError:  # Not all the faces are triangles.
            file = parse(start)
        return file, file["vertex"].data

    return read_binary(stream, read)


class Ply(Fields):
    cloud, suffixes = True, (".ply",)

    def __init__(self, path: Path) -> None:
        with _Binary(io.FileIO(path)) as stream:
            header = _read_header(stream, path.stat().st_size)
            self.file = (_read_text if re.search(r"\nformat\s+ascii", header) else _read_binary)(stream, header)
        super().__init__(path, fields_of(self.file["vertex"].data), self.file["vertex"].count)

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        plyfile, old = require("plyfile", "files"), self.file["vertex"]
        properties, records = old.properties, old.data[rows]
        if labels is not None:
            properties += (plyfile.PlyProperty(self.label_name, "i4"),)
            records = with_field(records, self.label_name, labels)
        vertex = plyfile.PlyElement("vertex", properties, len(records), old.comments)
        vertex.data = records
        # Faces, edges and grids point at vertices by number, so they survive only if all vertices do.
        others = [each for each in self.file if each is not old and (rows.all() or each.name == "camera")]
        file = self.file
        plyfile.PlyData([vertex, *others], file.text, file.byte_order, file.comments, file.obj_info).write(stream)
