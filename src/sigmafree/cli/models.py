"""The models by their names on the command line, and the columns that each takes."""

from enum import StrEnum
from typing import NamedTuple


class Kind(NamedTuple):
    model: str  # The name of the class in `sigmafree`.
    shapes: tuple[tuple[int, ...], ...]  # The widths that its arrays may have, widest first.
    names: tuple[str, ...]  # Columns that are taken without being asked for, in order of preference.
    cameras: int = 0


SOLID, FLAT = ("x y z", "points"), ("x y", "points")
MATCHES = "x1 y1 x2 y2", "u1 v1 u2 v2", "x1 x2"
MOVED = "x1 y1 z1 x2 y2 z2", "a b", "X1 X2", *MATCHES

MODELS = {
    "line": Kind("Line", ((3,), (2,)), (*SOLID, *FLAT)),
    "plane": Kind("Plane", ((3,),), SOLID),
    "circle": Kind("Circle", ((2,),), FLAT),
    "sphere": Kind("Sphere", ((3,),), SOLID),
    "cylinder": Kind("Cylinder", ((3,),), SOLID),
    "linear": Kind("Linear", (), ()),
    "rigid": Kind("Rigid", ((3, 3), (2, 2)), MOVED),
    "similarity": Kind("Similarity", ((3, 3), (2, 2)), MOVED),
    "affine": Kind("Affine", ((2, 2),), MATCHES),
    "homography": Kind("Homography", ((2, 2),), MATCHES),
    "fundamental": Kind("Fundamental", ((2, 2),), MATCHES),
    "relative-pose": Kind("RelativePose", ((2, 2),), MATCHES, cameras=2),
    "absolute-pose": Kind("AbsolutePose", ((2, 3),), ("u v x y z", "x y X Y Z", "x X"), cameras=1),
}
BETWEEN_IMAGES = [name for name, kind in MODELS.items() if (2, 2) in kind.shapes]


def model_name(text: str, known: list[str] | None = None) -> str:
    name, known = text.lower().replace("_", "-"), known or list(MODELS)
    if name not in known:
        raise ValueError(f"the model must be one of {', '.join(known)}, not {text!r}")
    return name


class Refinement(StrEnum):
    full = "full"
    once = "once"
    none = "none"
