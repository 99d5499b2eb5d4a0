"""PLY, through plyfile."""

import re
import tempfile
from pathlib import Path
from typing import Any, BinaryIO

from sigmafree.extras import require
from sigmafree.io.arrays import Fields, fields_of, with_field
from sigmafree.io.table import Labels, Mask, check_claim

MOST_HEADER_BYTES = 2**20
TRIANGLES = {"face": {"vertex_indices": 3, "vertex_index": 3}}  # Knowing this, plyfile maps a mesh in one step.


def _read(path: Path) -> Any:
    plyfile = require("plyfile", "files")
    try:
        return plyfile.PlyData.read(path, known_list_len=TRIANGLES)
    except plyfile.PlyElementParseError as error:
        if error.element.name != "face":
            raise
        return plyfile.PlyData.read(path)


class Ply(Fields):
    cloud, suffixes = True, (".ply",)

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            header, end, _ = stream.read(MOST_HEADER_BYTES).partition(b"end_header")
        if not (header.startswith(b"ply") and end):
            raise ValueError("truncated or not a PLY file: there is no header from 'ply' to 'end_header'")
        for rows in map(int, re.findall(rb"[\r\n]\s*element\s+\S+\s+(\S+)", header)):
            check_claim(rows, rows, path.stat().st_size)
        if header.isascii():
            self.file = _read(path)
        else:  # Comments often quote a path in any script, and plyfile takes only ASCII.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                escaped = header.decode(errors="backslashreplace").encode("ascii", "backslashreplace")
                (copy := Path(folder) / "copy.ply").write_bytes(escaped + path.read_bytes()[len(header) :])
                self.file = _read(copy)
        if "vertex" not in self.file:
            raise ValueError("there is no vertex element")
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
