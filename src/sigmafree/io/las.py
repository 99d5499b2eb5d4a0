"""LAS and LAZ, through laspy. Scales, offsets and the records that hold the georeference are written back."""

import copy
import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.extent import check_end
from sigmafree.io.laz import check_chunks
from sigmafree.io.table import Labels, Mask, Table, check_claim

CHUNK_BYTES = 2**25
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


def _check_points(path: Path, reader: Any, size: int) -> None:
    header = reader.header
    rows, start = header.point_count, header.offset_to_point_data
    length = 0 if header.are_points_compressed else rows * header.point_format.size
    check_claim(rows, length, size - start)
    with path.open("rb") as stream:
        if not header.are_points_compressed:
            after = header.start_of_first_evlr, header.start_of_waveform_data_packet_record, size
            stream.seek(start + length)
            check_end(stream, rows, min(place for place in after if place >= start))
        elif (rows or size > start) and check_chunks(stream, header, size) == 1:
            # The parallel decoder would make room for a full chunk, however few points this one holds.
            reader.laz_backend = require("laspy", "files").LazBackend.Lazrs


def _outside(records: NDArray[Any], header: Any) -> int:
    """The points beyond the header's bounds: the only sign of some damage, though writers also leave bounds stale."""
    outside = np.zeros(len(records), bool)
    for axis, scale, offset, low, high in zip(
        "XYZ", header.scales, header.offsets, header.mins, header.maxs, strict=True
    ):
        values = records[axis] * scale + offset
        outside |= (values < low - abs(scale)) | (values > high + abs(scale))
    return int(outside.sum())


class Las(Table):
    cloud, changeable, suffixes = True, True, (".las", ".laz")

    def __init__(self, path: Path) -> None:
        laspy, size = require("laspy", "files"), path.stat().st_size
        _check_records(path, size)
        with laspy.open(path) as reader:
            header, point = reader.header, reader.header.point_format
            self.source, self.length = str(path), header.point_count
            _check_points(path, reader, size)
            # In chunks, so that a false count in a compressed file costs no memory.
            chunks = [chunk.array for chunk in reader.chunk_iterator(CHUNK_BYTES // point.size)]
        records = chunks[0] if len(chunks) == 1 else np.concatenate([np.empty(0, point.dtype()), *chunks])
        if len(records) != self.length:
            raise ValueError(f"truncated: the header claims {self.length:,} rows, but there are {len(records):,}")
        self.file = laspy.LasData(header, laspy.PackedPointRecord(records, point))
        if outside := _outside(records, header):
            self.notes = [f"points outside the bounds in the header, so the file may be damaged: {outside:,}"]
        self.names, self.columns = ["x", "y", "z"], [(axis, 0) for axis in "xyz"]
        for dimension in list(point.dimensions)[3:]:
            name, parts = dimension.name, range(dimension.num_elements)
            self.names += [f"{name}[{k}]" for k in parts] if len(parts) > 1 else [name]
            self.columns += [(name, k) for k in parts]
        self.numeric = list(range(len(self.names)))

    def _column(self, name: str, part: int) -> NDArray[Any]:
        values = np.asarray(self.file[name], float)
        return values[:, part] if values.ndim > 1 else values

    def _numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        return np.array([self._column(*self.columns[k]) for k in columns]).T

    def change(self, columns: Sequence[int], values: NDArray[Any]) -> None:
        header = self.file.header
        for column, line in zip(columns, values.T, strict=True):
            if column < 3:  # The integers count from an offset, which must stay near the points.
                header.offsets[column] = np.round(np.median(line))
                self.file.points.array["XYZ"[column]] = np.round(
                    (line - header.offsets[column]) / header.scales[column]
                )
            else:
                self.file[self.columns[column][0]] = line
        header.vlrs = [record for record in header.vlrs if record.user_id != "LASF_Projection"]  # It no longer holds.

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
        if suffix == ".laz":  # The compressor would hide why a write failed.
            file.write(packed := io.BytesIO(), do_compress=True)
            stream.write(packed.getbuffer())
        else:
            file.write(stream, do_compress=False)
