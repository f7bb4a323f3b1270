"""Mean shift tracking, segmentation and clustering on any CPU. Each name is imported when it is first used."""

import os

lazy from mstrack.annotation.filling import fill
lazy from mstrack.annotation.formats.options import ExportOptions
lazy from mstrack.annotation.formats.source import ProjectLike, Projects
lazy from mstrack.annotation.history import EditSummary
lazy from mstrack.annotation.keyframes import Keyframe
lazy from mstrack.annotation.project import Project, StaleEditError
lazy from mstrack.annotation.review import Doubt
lazy from mstrack.batch.manifest import Job
lazy from mstrack.batch.runner import run_batch
lazy from mstrack.batch.workers import Outcome
lazy from mstrack.clustering.bandwidth import estimate_bandwidth
lazy from mstrack.clustering.estimator import MeanShift as MeanShift  # not in __all__, since it needs an extra
lazy from mstrack.clustering.modes import Assignment, Clusters, mean_shift
lazy from mstrack.core.arrays import Array, Image
lazy from mstrack.core.boxes import Box
lazy from mstrack.core.kernels import KernelName
lazy from mstrack.core.masks import CroppedMask, RotatedBox
lazy from mstrack.core.mean_shift import climb, density, shift
lazy from mstrack.core.progress import Progress
lazy from mstrack.io.paths import Paths
lazy from mstrack.io.row_table import FlatRow, RotatedFlatRow, RowTable
lazy from mstrack.io.track_records import FrameRows, Row, State
lazy from mstrack.pipelines.annotate import annotate_video
lazy from mstrack.pipelines.detectors import Detector, DetectorError
lazy from mstrack.pipelines.export import export
lazy from mstrack.pipelines.extract_object import extract_object
lazy from mstrack.pipelines.image_inputs import segment, segment_object, smooth
lazy from mstrack.pipelines.live import track_live
lazy from mstrack.pipelines.live_session import LiveFrameCallback
lazy from mstrack.pipelines.render.options import EffectName
lazy from mstrack.pipelines.render.review import ReviewRange, ReviewReason
lazy from mstrack.pipelines.render.video import RenderedVideo, render_video
lazy from mstrack.pipelines.segment import SegmentedFile, segment_files
lazy from mstrack.pipelines.settings import Settings
lazy from mstrack.pipelines.track import FrameCallback, TrackingRun, track_video
lazy from mstrack.segmentation.result import Region, Segmentation
lazy from mstrack.segmentation.smoothing import Bandwidth
lazy from mstrack.tracking.association.detections import Detections, SupervisionDetections
lazy from mstrack.tracking.multi_tracker import MultiTracker
lazy from mstrack.tracking.opencv_adapter import OpenCVTracker
lazy from mstrack.tracking.parameters import Preset, TrackerParameters, Tunable
lazy from mstrack.tracking.pose import Pose
lazy from mstrack.tracking.protocols import TrackPrediction
lazy from mstrack.tracking.results import Estimate, Explanation
lazy from mstrack.tracking.state import TrackState
lazy from mstrack.tracking.tracker import Tracker
lazy from mstrack.ui.plots import plot_tracks
lazy from mstrack.video.base import Frame, Video
lazy from mstrack.video.live.feed import LiveFeed, LiveFrame
lazy from mstrack.video.sources import open_video

# With hardware transforms, some cameras take 20 s or more to open on Windows. There, OpenCV reads only the variables
# that were set before it was imported. The imports above are lazy, so this runs before any module imports cv2.
os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")

__all__ = [
    "Array",
    "Assignment",
    "Bandwidth",
    "Box",
    "Clusters",
    "CroppedMask",
    "Detections",
    "Detector",
    "DetectorError",
    "Doubt",
    "EditSummary",
    "EffectName",
    "Estimate",
    "Explanation",
    "ExportOptions",
    "FlatRow",
    "Frame",
    "FrameCallback",
    "FrameRows",
    "Image",
    "Job",
    "KernelName",
    "Keyframe",
    "LiveFeed",
    "LiveFrame",
    "LiveFrameCallback",
    "MultiTracker",
    "OpenCVTracker",
    "Outcome",
    "Paths",
    "Pose",
    "Preset",
    "Progress",
    "Project",
    "ProjectLike",
    "Projects",
    "Region",
    "RenderedVideo",
    "ReviewRange",
    "ReviewReason",
    "RotatedBox",
    "RotatedFlatRow",
    "Row",
    "RowTable",
    "Segmentation",
    "SegmentedFile",
    "Settings",
    "StaleEditError",
    "State",
    "SupervisionDetections",
    "TrackPrediction",
    "TrackState",
    "Tracker",
    "TrackerParameters",
    "TrackingRun",
    "Tunable",
    "Video",
    "annotate_video",
    "climb",
    "density",
    "estimate_bandwidth",
    "export",
    "extract_object",
    "fill",
    "mean_shift",
    "open_video",
    "plot_tracks",
    "render_video",
    "run_batch",
    "segment",
    "segment_files",
    "segment_object",
    "shift",
    "smooth",
    "track_live",
    "track_video",
]


def __dir__() -> list[str]:
    """Omit `MeanShift`, which needs an extra, because `help` and code completion import every listed name."""
    return __all__
