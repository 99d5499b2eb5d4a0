"""Formats that hold typed arrays: npy, npz and KITTI's sweeps."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sigmafree.io.extent import check_end
from sigmafree.io.table import Labels, Mask, Table, check_claim, check_width

MAX_UNPACKED_BYTES = 2**34


class Fields(Table):
    """A table of arrays. One with several values a row gives the columns name[0], name[1] ..."""

    changeable = True

    def __init__(self, path: Path, fields: Mapping[str, NDArray[Any]], length: int) -> None:
        self.source, self.length = str(path), length
        check_width(sum(math.prod(array.shape[1:]) for array in fields.values()))
        self.columns, self.names = [], []
        for name, array in fields.items():
            for k, column in enumerate(array.reshape(length, math.prod(array.shape[1:])).T):
                self.columns.append(column)
                self.names.append(name if array.ndim == 1 else f"{name}[{k}]" if name else str(k + 1))
        self.numeric = [k for k, column in enumerate(self.columns) if column.dtype.kind in "fiub"]

    def _numbers(self, columns: Sequence[int]) -> NDArray[Any]:
        if wrong := sorted(set(columns) - set(self.numeric)):
            raise ValueError(f"column {self.listing(wrong)} does not hold real numbers")
        return np.array([self.columns[k] for k in columns]).T

    def change(self, columns: Sequence[int], values: NDArray[Any]) -> None:
        for column, line in zip(columns, values.T, strict=True):
            self.columns[column][:] = line  # Each is a view of the records.


def fields_of(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: records[name] for name in records.dtype.names or ()}


def with_field(records: NDArray[Any], name: str, values: Labels) -> NDArray[Any]:
    fields = fields_of(records) | {name: values}
    joined = np.empty(len(records), [(name, array.dtype, array.shape[1:]) for name, array in fields.items()])
    for field, array in fields.items():
        joined[field] = array
    return joined


def read_array(stream: IO[bytes], size: int) -> NDArray[Any]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save an array of numbers")
    check_claim(shape[0] if shape else 1, math.prod(shape) * dtype.itemsize, size - stream.tell())
    stream.seek(0)
    array = npy.read_array(stream, allow_pickle=False)
    check_end(stream, shape[0] if shape else 1)  # As when several arrays were saved to one open file.
    return array


class Npy(Fields):
    suffixes = (".npy",)

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            self.array = array = read_array(stream, path.stat().st_size)
        self.named = bool(array.dtype.names)
        if not array.ndim or math.prod(array.shape[1:-1]) != 1 or (self.named and array.ndim > 1):
            raise ValueError(f"the array must have one row for each observation, but has shape {array.shape}")
        super().__init__(path, fields_of(array) or {"1" if array.ndim == 1 else "": array}, len(array))

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        if labels is None:
            np.save(stream, self.array[rows])
        elif self.named:
            np.save(stream, with_field(self.array, self.label_name, labels))
        else:
            small = labels.astype(np.min_scalar_type(labels.max(initial=0)))  # So that the array keeps its type.
            np.save(stream, np.column_stack([*self.columns, small]))


class Npz(Fields):
    """The rows are those of the longest array of numbers. Arrays of other lengths are carried along."""

    suffixes = (".npz",)

    def __init__(self, path: Path) -> None:
        self.arrays = {}
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
            for member in archive.infolist():
                with archive.open(member) as stream:
                    self.arrays[member.filename.removesuffix(".npy")] = read_array(stream, member.file_size)
        length = max((len(array) for array in self.arrays.values() if array.ndim), default=0)
        self.per_row = {name: array for name, array in self.arrays.items() if array.shape[:1] == (length,)}
        super().__init__(path, self.per_row, length)

    @property
    def label_name(self) -> str:
        name = super().label_name
        return f"{name}_of_row" if name in self.arrays else name

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        arrays = self.arrays | {name: array[rows] for name, array in self.per_row.items()}
        with zipfile.ZipFile(stream, "w") as archive:  # np.savez cannot take an array named "file".
            for name, array in (arrays if labels is None else arrays | {self.label_name: labels}).items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)


class Kitti(Fields):
    """Four 32-bit floats a point, and no header. Labels go in a file of their own, as in SemanticKITTI."""

    cloud, suffixes = True, (".bin",)
    POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])

    def __init__(self, path: Path) -> None:
        size = path.stat().st_size
        if path.name.lower().endswith(".pcd.bin"):
            raise ValueError("a .pcd.bin is nuScenes' layout of five values a point; only KITTI's of four is read")
        if size % self.POINT.itemsize:
            raise ValueError(f"truncated or not a KITTI sweep: {size:,} bytes is no multiple of 16")
        check_claim(size // self.POINT.itemsize, 0, size)
        self.records = np.fromfile(path, self.POINT)
        if (self.records["intensity"] < 0).any():  # In any other layout, coordinates fall in this column.
            raise ValueError("not a KITTI sweep of x, y, z and intensity: some intensities are negative")
        super().__init__(path, fields_of(self.records), len(self.records))

    def check_output(self, path: Path, labelled: bool = False) -> None:
        if not labelled:
            super().check_output(path)
        elif path.suffix.lower() != ".label":
            raise ValueError(f"a KITTI sweep has no room for labels, so the name {path} must end in .label")

    def _write(self, stream: BinaryIO, suffix: str, rows: Mask, labels: Labels | None) -> None:
        stream.write((self.records[rows] if labels is None else labels.astype("<u4")).tobytes())
