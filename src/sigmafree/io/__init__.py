"""Files in, and the same files out with rows chosen or labelled. docs/files.md describes the formats."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sigmafree.io.table import Table

STANDARD_INPUT = Path("-")
# By suffix, the module and class that read a format. Any other file is a text table.
READERS = {
    ".npy": ("arrays", "Npy"),
    ".npz": ("arrays", "Npz"),
    ".bin": ("arrays", "Kitti"),
    ".ply": ("ply", "Ply"),
    ".pcd": ("pcd", "Pcd"),
    ".las": ("las", "Las"),
    ".laz": ("las", "Las"),
    ".xlsx": ("xlsx", "Workbook"),
    ".xlsm": ("xlsx", "Workbook"),
}
DEPTH_IMAGES = ".png", ".tif", ".tiff", ".pgm"


def read_table(
    path: Path | str,
    *,
    header: int | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    camera: Any = None,
) -> "Table":
    """Read a file of any supported format, or a text table from standard input ("-").

    For text and xlsx: `header` is the number of the line with the column names, or 0 if there is none; `decimal` is
    "." or ",". Both are worked out by default. `sheet` names a worksheet.
    """
    from sigmafree.io.table import MAX_TEXT_BYTES, blaming
    from sigmafree.io.text import Text

    path = Path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if path == STANDARD_INPUT:
        with blaming("standard input"):
            return Text("standard input", sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), header, decimal)
    if camera is not None or path.suffix.lower() in DEPTH_IMAGES:
        with blaming(str(path)):
            return import_module("sigmafree.io.depth").Depth(path, camera)
    module, name = READERS.get(path.suffix.lower(), ("text", "Text"))
    with path.open("rb") as stream, blaming(str(path)):
        if path.is_file() and not path.stat().st_size:
            raise ValueError("the file is empty")
        if module == "text":
            Text.check_size(path.stat().st_size)
            return Text(str(path), stream.read(MAX_TEXT_BYTES + 1), header, decimal)
        options = (header, decimal, sheet) if module == "xlsx" else ()
        return getattr(import_module(f"sigmafree.io.{module}"), name)(path, *options)
