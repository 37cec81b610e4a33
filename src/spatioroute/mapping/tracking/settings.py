"""The mapper's thresholds. They were tuned on three ScanNet scans, an ARKitScenes kitchen and the rendered rooms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Detections.
    faint: float = 0.1  # Weaker ones are ignored.
    seed: float = 0.3  # Weaker ones may support an object, but not propose one.
    same_box: float = 0.45  # The IoU above which two of a frame's boxes are one.
    agreement: float = 0.4  # The IoU above which a box is where an object should show.

    # An object's points.
    best_views: int = 20  # The views that shape it.
    carve: float = 0.7  # The share of them whose boxes must hold a point, while it is tracked,
    gather: float = 0.55  # and when it is measured, which also takes in parts that few views show.
    hidden: float = 0.3  # How much a view counts against a point outside its box, if the point is hidden there.
    floor: float = 0.12  # Metres from the floor, within which a point is the floor's.
    cells: int = 22  # Along its diagonal. Points in touching cells are one piece.
    worse: float = 0.85  # New points are kept unless they earn less than this share of what the old ones did.

    # Naming. Each is the power to which a prior is raised before it weighs on the detector's score.
    size_prior: float = 0.35
    usual_size_prior: float = 0.25
    frequency_prior: float = 0.1
    neighbour_prior: float = 0.25

    # Support is an object's mean score over the views that should show it.
    accept: float = 0.27  # The support that makes an object,
    drop: float = 0.12  # and that under which a proposal is given up.
    least_views: int = 3  # That detect it.
    repeat: float = 0.5  # The share of its detections that stronger objects may have claimed.
    inside: float = 0.6  # The share of its points within another's box that makes it a part of that.
    twin: float = 0.35  # The IoU above which two objects of a kind are one.
    weaker: float = 0.75  # A part of another kind needs this share of the whole's support to stand on its own.

    vacated: float = 0.6  # The share of an object's place that a view must look through, to find it gone,
    witnesses: int = 2  # and how many views must do so.


SETTINGS = Settings()
