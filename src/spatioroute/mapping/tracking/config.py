"""The mapper's thresholds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MapperConfig:
    """Thresholds for turning detections into objects. They are part of the key under which a map is cached.

    The defaults were tuned on three ScanNet scans, an ARKitScenes kitchen and the rendered rooms.
    """

    # Detections.
    min_score: float = 0.1  # Weaker detections are ignored.
    seed_score: float = 0.3  # Weaker detections may support an object, but not start one.
    same_box_iou: float = 0.45  # Two boxes of one frame that overlap by more are merged.
    match_iou: float = 0.4  # A box must overlap an object's projection by more, to count for it.

    # An object's points.
    best_views: int = 20  # How many views shape an object.
    carve_share: float = 0.7  # The share of those views whose boxes must hold a point, during tracking.
    gather_share: float = 0.55  # The same when the object is measured, which takes in parts that few views show.
    occluded_weight: float = 0.3  # How much a view counts against a point outside its box, if it is occluded there.
    floor_margin: float = 0.12  # Metres. Points this near the floor belong to it.
    cells: int = 22  # Voxels along an object's diagonal. Points in touching voxels are one piece.
    strays: float = 0.015  # The share of an object's points that its box leaves out, at each end.
    swept_strays: float = 0.05  # The same where depth comes from the pictures, and is rougher.
    refine_ratio: float = 0.85  # Refined points are kept unless they score less than this share of the old ones.

    # Naming. Each is the power to which a prior is raised before it multiplies the detector's score.
    size_prior: float = 0.35
    usual_size_prior: float = 0.25
    frequency_prior: float = 0.1
    neighbour_prior: float = 0.25
    detector_weight: float = 1.35
    look_weight: float = 0.8  # The weight of the matcher's log odds.
    checked_frequency_prior: float = 0.35
    unsought_score: float = 0.2  # The share of its best score that the detector is taken to give a name it lacks.

    # Support is an object's mean score over the views that should show it.
    accept_support: float = 0.27  # Unchecked, a track with this much support is an object.
    check_support: float = 0.18  # The matcher checks the tracks with this much,
    accept_confidence: float = 0.5  # and those that it leaves this likely are objects.
    faint_confidence: float = 0.2  # One that is this likely is shown only when its name is asked for.
    drop_support: float = 0.12  # A track with less is dropped.
    min_views: int = 3  # How many views must detect an object.
    duplicate_share: float = 0.5  # A track is a duplicate if stronger ones have claimed more of its detections.
    part_share: float = 0.6  # An object is part of another if more of its points lie in the other's box.
    merge_iou: float = 0.35  # Two objects of one kind whose boxes overlap by more are merged.
    merge_likeness: float = 0.3  # The weaker is dropped instead, if merging leaves a size this much less usual.
    same_object_iou: float = 0.6  # Above this, they are one object whatever their names.
    part_support_ratio: float = 0.75  # A part of another kind stays separate with this share of the whole's support.

    # Objects that leave.
    vacated_share: float = 0.6  # A view finds an object gone if it measures free space at more of its points.
    witnesses: int = 2  # How many views must find that.


DEFAULT_CONFIG = MapperConfig()
