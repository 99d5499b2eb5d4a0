"""LAS and LAZ, through laspy. Scales, offsets and the records that hold the georeference are written back."""

import copy
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.table import Labels, Mask, Table, check_claim

CHUNK_BYTES = 2**25
MOST_CHUNK_POINTS, VARIABLE_CHUNKS = 10_000_000, 2**32 - 1
RECORD_BYTES = 54  # The least that a variable-length record takes.


def _check_records(path: Path, size: int) -> None:
    """laspy loops over as many records as the header claims, whether or not the file has them."""
    with path.open("rb") as stream:
        start = stream.read(247).ljust(247, b"\0")
    if not start.startswith(b"LASF"):
        raise ValueError("not a LAS or LAZ file: it does not begin with LASF")
    points_at, records = struct.unpack_from("<II", start, 96)
    extended_at, extended = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
    if max(points_at, records * RECORD_BYTES, extended and extended_at + extended * RECORD_BYTES) > size:
        raise ValueError("truncated or damaged: the header points past the end of the file")


def _check_chunks(path: Path, header: Any, size: int) -> None:
    """The decoder sets memory aside for as many chunks, and as long ones, as the file claims, or aborts."""
    with path.open("rb") as stream:
        stream.seek(header.offset_to_point_data)
        (table_at,) = struct.unpack("<q", stream.read(8))
        if table_at == -1:  # A writer that could not seek back put it at the end.
            stream.seek(size - 8)
            (table_at,) = struct.unpack("<q", stream.read(8))
        stream.seek(min(max(table_at, 0), size))
        version, chunks = struct.unpack("<II", stream.read(8).ljust(8, b"\xff"))
    if version or chunks > size:
        raise ValueError("truncated or damaged: the table of compressed chunks is missing")
    (points,) = struct.unpack_from("<I", header.vlrs.get("LasZipVlr")[0].record_data, 12)
    if max(MOST_CHUNK_POINTS, header.point_count) < points < VARIABLE_CHUNKS:
        raise ValueError(f"damaged: the header claims chunks of {points:,} points")


class Las(Table):
    cloud, suffixes = True, (".las", ".laz")

    def __init__(self, path: Path) -> None:
        laspy, size = require("laspy", "files"), path.stat().st_size
        _check_records(path, size)
        with laspy.open(path) as reader:
            header, point = reader.header, reader.header.point_format
            self.source, self.length = str(path), header.point_count
            if header.are_points_compressed and self.length:
                require("lazrs", "files")
                _check_chunks(path, header, size)
            least = 0 if header.are_points_compressed else self.length * point.size
            check_claim(self.length, least, size - header.offset_to_point_data)
            # In chunks, so that a false count in a compressed file costs no memory.
            chunks = [chunk.array for chunk in reader.chunk_iterator(CHUNK_BYTES // point.size)]
        records = chunks[0] if len(chunks) == 1 else np.concatenate([np.empty(0, point.dtype()), *chunks])
        if len(records) != self.length:
            raise ValueError(f"truncated: the header claims {self.length:,} rows, but there are {len(records):,}")
        self.file = laspy.LasData(header, laspy.PackedPointRecord(records, point))
        self.names = ["x", "y", "z", *list(point.dimension_names)[3:]]
        self.numeric = list(range(len(self.names)))

    def _numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        return np.array([np.asarray(self.file[self.names[k]], float) for k in columns]).T

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        laspy, header = require("laspy", "files"), copy.deepcopy(self.file.header)
        # A cloud-optimised file's index no longer holds. Without it, the file is plain LAZ.
        header.vlrs = [record for record in header.vlrs if record.user_id != "copc"]
        if header.evlrs:
            header.evlrs[:] = [record for record in header.evlrs if record.user_id != "copc"]
        file = laspy.LasData(header, laspy.PackedPointRecord(self.file.points.array[rows], header.point_format))
        if labels is not None:
            file.add_extra_dim(laspy.ExtraBytesParams(self.label_name, "u4", "0 is an outlier"))
            file[self.label_name] = labels
        file.write(stream, do_compress=suffix == ".laz")
