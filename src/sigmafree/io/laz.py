"""Checks of a LAZ file's sizes. The decoder sets aside as much memory as the file claims, or aborts the process."""

import struct
from typing import Any, BinaryIO

from sigmafree.extras import require
from sigmafree.io.extent import surplus

MAX_CHUNK_POINTS = 10_000_000
# From LAS 1.4 on, each item of a point is compressed in layers. By the item's type: the point itself, colour, colour
# with infrared, and the waveform. Extra bytes have a layer each.
LAYERS, EXTRA_BYTES = {10: 9, 11: 1, 12: 2, 13: 1}, 14


def _layers(description: bytes, point_bytes: int) -> int:
    (count,) = struct.unpack_from("<H", description, 32)
    items = [struct.unpack_from("<HH", description, 34 + 6 * k) for k in range(count)]
    if sum(size for _, size in items) != point_bytes:
        raise ValueError("damaged: the compressed points are not of the size that the header gives")
    return sum(size if kind == EXTRA_BYTES else LAYERS.get(kind, 0) for kind, size in items)


def _table(stream: BinaryIO, header: Any, description: bytes, size: int) -> list[tuple[int, int]]:
    """The points and the bytes in each chunk. If all chunks are of one length, the last may have fewer points."""
    lazrs, start = require("lazrs", "files"), header.offset_to_point_data
    stream.seek(start)
    (table_at,) = struct.unpack("<q", stream.read(8))
    if table_at == -1:  # A writer that could not seek back put it at the end.
        stream.seek(size - 8)
        (table_at,) = struct.unpack("<q", stream.read(8))
    stream.seek(min(max(table_at, 0), size))
    version, chunks = struct.unpack("<II", stream.read(8).ljust(8, b"\xff"))
    if version or chunks > size // header.point_format.size:  # Each chunk begins with a whole point.
        raise ValueError("truncated or damaged: the table of compressed chunks is missing")
    stream.seek(start)
    table = lazrs.read_chunk_table(stream, lazrs.LazVlr(description))
    if start + 8 + sum(length for _, length in table) > table_at:
        raise ValueError("damaged: the table of compressed chunks claims more bytes than there are")
    if (points := max((points for points, _ in table), default=0)) > max(MAX_CHUNK_POINTS, header.point_count):
        raise ValueError(f"damaged: the file claims chunks of {points:,} points")
    return table


def check_chunks(stream: BinaryIO, header: Any, size: int) -> int:
    """The number of chunks, if their sizes agree with each other and with the header."""
    description, point_bytes = header.vlrs.get("LasZipVlr")[0].record_data, header.point_format.size
    layers, start = _layers(description, point_bytes), header.offset_to_point_data + 8
    counts: list[int] = []
    for points, length in _table(stream, header, description, size):
        start += length
        if length <= point_bytes:  # Some writers end with an empty chunk.
            continue
        if layers:
            stream.seek(start - length + point_bytes)
            points, *lengths = struct.unpack(f"<{1 + layers}I", stream.read(4 + 4 * layers))
            if stream.tell() + sum(lengths) != start:
                raise ValueError(f"damaged: the parts of compressed chunk {len(counts) + 1} do not add up to its size")
        counts.append(points)
    most = sum(counts)
    least = most if layers or not counts else most - counts[-1] + 1
    if header.point_count > most:
        raise ValueError(f"truncated or damaged: the header claims {header.point_count:,} rows, but {most:,} fit")
    if header.point_count < least:
        raise surplus(header.point_count, "more")
    return len(counts)
