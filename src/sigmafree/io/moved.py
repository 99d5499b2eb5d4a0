"""Writing a scan after a rigid motion: in its own format with all its attributes, or as bare coordinates in another."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sigmafree.extras import require
from sigmafree.io import DEPTH_IMAGES, READERS
from sigmafree.io.atomic import replacing
from sigmafree.io.table import Table

NORMALS = "nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz"
BARE = ".ply", ".npy"  # And text.
PRECISE = 1e-5  # Of the scan's size: what its coordinates may lose to their type.


def _keeps_format(table: Table, path: Path) -> bool:
    suffix = path.suffix.lower()
    return table.changeable and (suffix in table.suffixes if table.suffixes else suffix not in READERS)


def check_moved(table: Table, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in DEPTH_IMAGES or not (_keeps_format(table, path) or suffix in BARE or suffix not in READERS):
        own = ", ".join(dict.fromkeys((*table.suffixes * table.changeable, *BARE)))
        raise ValueError(f"{path}: the moved scan's name must end in {own} or a text file's suffix")


def _write_bare(points: Any, path: Path) -> None:
    with replacing(path) as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, points)
        elif path.suffix.lower() == ".ply":
            plyfile, records = require("plyfile", "files"), points.view([(axis, float) for axis in "xyz"]).ravel()
            plyfile.PlyData([plyfile.PlyElement.describe(records, "vertex")]).write(stream)
        elif path.suffix.lower() == ".csv":
            np.savetxt(stream, points, "%.12g", ",", header="x,y,z", comments="")
        else:
            np.savetxt(stream, points, "%.12g")


def write_moved(table: Table, columns: Sequence[int], motion: Any, path: Path) -> list[str]:
    """Returns notes on what was left out."""
    points = np.ascontiguousarray(motion.apply(before := table.numbers(columns)))
    if not _keeps_format(table, path):
        _write_bare(points, path)
        return [f"{path} holds only the coordinates, as its format is another"] * (len(table.names) > 3)
    finite = points[np.isfinite(points).all(1)]
    if not np.abs(finite.astype(before.dtype) - finite).max() <= PRECISE * np.ptp(finite, axis=0).max():
        raise ValueError(
            f"{table.source} has coordinates of {before.dtype}, too coarse for their new place; write a .xyz"
        )
    table.change(columns, points)
    for names in NORMALS:
        if len(normals := [column for name in names.split() for column in table.find(name)]) == 3:
            table.change(normals, table.numbers(normals) @ motion.R.T)
    table.write_rows(path, np.ones(table.length, bool))
    unknown = not table.named and len(table.names) >= 6
    return [f"the other columns of {path} are unchanged: name them nx ny nz if they are normals"] * unknown
