"""The Point Cloud Library's PCD, in its three encodings.

NumPy and liblzf do the work. pypcd4 would trust a header's sizes, and writes text with ten decimals, which turns a
packed colour into zero.
"""

import struct
import warnings
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sigmafree.extras import require
from sigmafree.io.arrays import Fields, fields_of, with_field
from sigmafree.io.extent import filled_lines, read_binary, surplus
from sigmafree.io.table import Labels, Mask, check_claim, check_width

MAX_HEADER_LINES, MAX_LINE_BYTES = 1000, 2**20
MAX_LZF_RATIO = 88  # Three bytes repeat 264 at most.
PADDING = "_"
KEYS = "VERSION", "FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS", "DATA"


def _read_header(stream: BinaryIO) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    for _ in range(MAX_HEADER_LINES):
        key, *values = stream.readline(MAX_LINE_BYTES).removeprefix(BOM_UTF8).decode("latin-1").split() or [""]
        header[key] = values
        if key == "DATA":
            break
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE", "WIDTH", "DATA") if not header.get(key)]:
        raise ValueError(f"truncated or not a PCD file: the header lacks {', '.join(missing)}")
    return header


def _record_type(header: dict[str, list[str]], packed: bool) -> np.dtype[Any]:
    """Padding fields all have one name, and take no room in compressed data."""
    counts = list(map(int, header.get("COUNT") or ["1"] * len(header["FIELDS"])))
    if not len(header["FIELDS"]) == len(header["TYPE"]) == len(header["SIZE"]) == len(counts):
        raise ValueError("FIELDS, SIZE, TYPE and COUNT differ in length")
    check_width(sum(counts))
    fields = enumerate(zip(header["FIELDS"], header["TYPE"], header["SIZE"], counts, strict=True))
    return np.dtype(
        [
            (f"{PADDING} {k}" if name == PADDING else name, f"<{kind.lower()}{size}", (count,) if count != 1 else ())
            for k, (name, kind, size, count) in fields
            if not (packed and name == PADDING)
        ]
    )


def _read_text(stream: BinaryIO, record: np.dtype[Any], rows: int, size: int) -> NDArray[Any]:
    check_claim(rows, rows, size)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of a cloud with no points.
        records = np.loadtxt(filled_lines(stream), record, ndmin=1)
    if len(records) > rows:
        raise surplus(rows, f"{len(records) - rows:,} more lines")
    if len(records) < rows:
        raise ValueError(f"truncated or damaged: the header claims {rows:,} rows, but there are {len(records):,}")
    return records


def _read_binary(stream: BinaryIO, record: np.dtype[Any], rows: int, size: int) -> NDArray[Any]:
    def read() -> tuple[NDArray[Any], NDArray[Any]]:
        check_claim(rows, rows * record.itemsize, end - stream.tell())
        records = np.fromfile(stream, record, rows)
        return records, records

    end = stream.tell() + size
    return read_binary(stream, read)


def _read_compressed(stream: BinaryIO, record: np.dtype[Any], rows: int, size: int) -> NDArray[Any]:
    """All values of the first field, then all of the second, and so on."""
    packed, unpacked = struct.unpack("<II", stream.read(8))
    check_claim(rows, max(packed, rows * record.itemsize / MAX_LZF_RATIO), size - 8)
    if unpacked != rows * record.itemsize:
        raise ValueError(f"damaged: the header claims {rows:,} rows, but the data unpack to {unpacked:,} bytes")
    data = require("lzf", "files").decompress(stream.read(packed), unpacked) if rows else b""
    if data is None or len(data) != unpacked:
        raise ValueError("damaged: the compressed data do not unpack to their stated size")
    records, offset = np.empty(rows, record), 0
    for field in fields_of(records).values():
        field[:] = np.frombuffer(data, field.dtype, field.size, offset).reshape(field.shape)
        offset += field.nbytes
    return records


ENCODINGS = {"ascii": _read_text, "binary": _read_binary, "binary_compressed": _read_compressed}


def _without_padding(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: field for name, field in fields_of(records).items() if not name.startswith(f"{PADDING} ")}


class Pcd(Fields):
    cloud, suffixes = True, (".pcd",)

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            self.header = header = _read_header(stream)
            self.encoding = header["DATA"][0]
            if self.encoding not in ENCODINGS:
                raise ValueError(f"DATA must be one of {', '.join(ENCODINGS)}, not {self.encoding}")
            rows = int(header.get("POINTS", [int(header["WIDTH"][0]) * int(header.get("HEIGHT", "1")[0])])[0])
            record = _record_type(header, packed=self.encoding != "binary")
            self.records = ENCODINGS[self.encoding](stream, record, rows, path.stat().st_size - stream.tell())
        super().__init__(path, _without_padding(self.records), rows)

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        records = self.records[rows] if labels is None else with_field(self.records, self.label_name, labels.view("u4"))
        fields = fields_of(records)
        header: dict[str, list[Any]] = self.header | {
            "FIELDS": [name.split()[0] for name in fields],
            "SIZE": [field.dtype.itemsize for field in fields.values()],
            "TYPE": [field.dtype.kind.upper() for field in fields.values()],
            "COUNT": [field.shape[1] if field.ndim > 1 else 1 for field in fields.values()],
            "POINTS": [len(records)],
        }
        if not rows.all():  # A part of an organised cloud is no grid.
            header |= {"WIDTH": [len(records)], "HEIGHT": [1]}
        lines = [" ".join(map(str, (key, *header[key]))) for key in KEYS if key in header]
        stream.write("\n".join(["# .PCD v0.7 - Point Cloud Data file format", *lines, ""]).encode("latin-1"))
        if self.encoding == "binary":
            stream.write(records.tobytes())
        elif self.encoding == "ascii":
            columns = [part for field in fields.values() for part in (field.T if field.ndim > 1 else [field])]
            stream.writelines(f"{' '.join(map(str, row))}\n".encode() for row in zip(*columns, strict=True))
        else:
            data = b"".join(field.tobytes() for field in fields.values())
            # The room is for data that grow when compressed.
            packed = require("lzf", "files").compress(data, len(data) + len(data) // 16 + 64) if data else b""
            stream.write(struct.pack("<II", len(packed), len(data)) + packed)
