"""The models, one family to a file."""

# Each model's class and its file, as text, so that the command line's help need not load them.
HOMES = {
    "Line": "line",
    "Plane": "plane",
    "Circle": "sphere",
    "Ellipse": "ellipse",
    "Sphere": "sphere",
    "Cylinder": "cylinder",
    "Cone": "cone",
    "Torus": "torus",
    "Linear": "linear",
    "Polynomial": "polynomial",
    "Curve": "curve",
    "Rigid": "similarity",
    "Similarity": "similarity",
    "Affine": "homography",
    "Homography": "homography",
    "Fundamental": "fundamental",
    "RelativePose": "relative_pose",
    "AbsolutePose": "absolute_pose",
    "Rotation": "rotation",
    "RigPose": "rig_pose",
    "Point": "point",
}
