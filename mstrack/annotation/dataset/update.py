"""Adding videos to a dataset directory, or replacing those that it has."""

import itertools
import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from mstrack.annotation.dataset.contact_sheet import add_samples, write_contact_sheet
from mstrack.annotation.dataset.labels import VideoWriter, create_video_record
from mstrack.annotation.dataset.record import DatasetRecord, Splits, VideoRecord
from mstrack.annotation.dataset.splitting import assign_splits, divide_videos
from mstrack.annotation.dataset.summary import Summary
from mstrack.annotation.formats.directory import ExportDirectory, Staging
from mstrack.annotation.formats.images import read_frames
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.options import ExportOptions
from mstrack.annotation.formats.snapshot import extend_classes
from mstrack.annotation.formats.source import ExportSource
from mstrack.core.arrays import Image
from mstrack.core.progress import Progress
from mstrack.io.images import read_image

log = logging.getLogger(__name__)


class DatasetUpdate:
    """One export of `sources` to the dataset in `out`. The other videos there keep their files, splits and classes.

    The videos with `replaced_fingerprints` are removed, unless they are among `sources`.
    """

    def __init__(
        self,
        sources: Sequence[ExportSource],
        layout: Layout,
        out: Path,
        options: ExportOptions,
        replaced_fingerprints: Collection[str],
    ) -> None:
        self._sources = {source.info.fingerprint: source for source in sources}
        self._layout, self._options, self._directory = layout, options, ExportDirectory(out, sources)
        self._dataset = dataset = self._directory.dataset or DatasetRecord(format=layout.name)
        self._adopt_legacy_export(replaced_fingerprints)
        removed = set(replaced_fingerprints) - self._sources.keys()
        dataset.videos = [video for video in dataset.videos if video.fingerprint not in removed]
        self._earlier_fingerprints = {video.fingerprint for video in dataset.videos}
        if dataset.format != layout.name and (others := self._earlier_fingerprints - self._sources.keys()):
            raise ValueError(
                f"{out} is a {dataset.format} dataset, not {layout.name}: choose another directory, or give the "
                f"projects of its {len(others)} other videos too"
            )
        dataset.format = layout.name
        dataset.classes = extend_classes(dataset.classes, (label for source in sources for label in source.labels))
        for source in sources:
            if source.info.fingerprint not in self._earlier_fingerprints:
                has_prefix = len(sources) > 1 or bool(dataset.videos)
                dataset.videos.append(create_video_record(source, dataset.videos, has_prefix=has_prefix))
        if options.val not in (None, dataset.validation_fraction):
            dataset.validation_fraction = float(options.val or 0)
            for video in dataset.videos:
                video.split = None
        self._staged_names: set[str] = set()

    def run(self, progress: Progress) -> dict[str, list[str]]:
        """Return the names of each source's files, by its fingerprint, including those that all videos share."""
        dataset, out, video_names = self._dataset, self._directory.path, {}
        with self._directory.stage_files() as staging:

            def locate_file(name: str) -> Path:
                return (staging.path if name in self._staged_names else out) / name

            def read_images(video: VideoRecord, frames: list[int]) -> Iterator[tuple[int, Image]]:
                source = self._sources.get(video.fingerprint)
                if video.has_images:
                    paths = {frame: locate_file(self._layout.get_image_name(video, frame)) for frame in frames}
                    yield from (
                        (frame, read_image(path, keep_depth=False)) for frame, path in paths.items() if path.exists()
                    )
                elif source and source.video:
                    yield from ((frame.index, frame.image) for frame in read_frames(source.video, frames))

            staging.dataset = dataset
            for video in dataset.videos.copy():
                if source := self._sources.get(video.fingerprint):
                    video_names[video.fingerprint] = self._write_video(source, video, staging, progress)
                elif names := self._directory.names.intersection(itertools.chain(*self._list_files(video))):
                    staging.kept_names |= names
                else:  # the user has deleted all its files
                    dataset.videos.remove(video)
            splits = self._split_videos()
            self._layout.write_index(staging.path, dataset, splits, locate_file)
            (summary := Summary(dataset, splits)).write_file(staging.path)
            write_contact_sheet(staging.path, dataset, read_images)
            shared_names = [path.name for path in staging.path.iterdir() if path.is_file()]
        summary.log_counts(out)
        return {fingerprint: [*names, *shared_names] for fingerprint, names in video_names.items()}

    def _adopt_legacy_export(self, replaced_fingerprints: Collection[str]) -> None:
        """Up to version 0.3, a record has only the fingerprint. File names and classes follow from the project."""
        fingerprint = self._directory.legacy_fingerprint
        if source := self._sources.get(fingerprint):
            self._dataset.classes = sorted(source.labels)
            self._dataset.videos = [create_video_record(source, [], has_prefix=False)]
        elif fingerprint and fingerprint not in replaced_fingerprints:
            raise ValueError(
                f"{self._directory.path} holds an export of another video by an earlier mstrack: give that video's "
                "project too, which converts the directory, or choose another directory"
            )

    def _list_files(self, video: VideoRecord) -> tuple[list[str], list[str]]:
        """Return the name of the label file, and of the image, for each frame."""
        return (
            [self._layout.get_label_name(video, frame) for frame in video.frames],
            [self._layout.get_image_name(video, frame) for frame in video.frames],
        )

    def _write_video(self, source: ExportSource, video: VideoRecord, staging: Staging, progress: Progress) -> set[str]:
        """Return the names of its files. Earlier images stay, so that correcting labels costs no decoding."""
        layout, options = self._layout, self._options
        existing_names = self._directory.settled_names if video.fingerprint in self._earlier_fingerprints else set()
        reused_names = set() if options.images and self._directory.legacy_fingerprint else existing_names
        with source.take_snapshot(progress, self._dataset.classes) as snapshot:
            self._dataset.classes = list(snapshot.classes)
            writer = VideoWriter(snapshot, video, layout, options)
            if options.images:
                self._directory.check_image_name(layout.get_image_name(video, 0))
                writer.write_images(source, staging.path, reused_names, progress)
            writer.write_labels(staging.path, staging.path, progress)
            add_samples(video, snapshot, layout)
        label_names, image_names = self._list_files(video)
        staging.kept_names |= (kept_names := reused_names.intersection(image_names))
        names = {*label_names, *(image_names if options.images else kept_names)}
        self._staged_names |= names - kept_names
        video.has_images = options.images or bool(kept_names)
        return names

    def _split_videos(self) -> Splits:
        """Split the frames whose files exist: a reader takes a missing label file as an image without objects."""
        dataset, out = self._dataset, self._directory.path
        names, videos = self._staged_names | self._directory.settled_names, []
        has_images = any(video.has_images for video in dataset.videos)
        for video in dataset.videos:
            has_label, has_image = (np.array([n in names for n in group], bool) for group in self._list_files(video))
            if has_images and video.fingerprint in self._sources and (count := np.count_nonzero(~has_image)):
                log.warning("%s lacks the images of %d frames of %s: export with --images", out, count, video.file_name)
            videos.append(video.select_frames(has_label & (has_image | (not video.has_images))))
        if not any(video.frames for video in videos):
            raise ValueError(f"no frame is left to export to {out}: correct the project, or lower --min-confidence")
        assign_splits(videos, len(dataset.classes), dataset.validation_fraction)
        splits = divide_videos(videos)
        if dataset.validation_fraction and not all(splits.values()):  # the earlier splits have lost their frames
            for video in videos:
                video.split = None
            assign_splits(videos, len(dataset.classes), dataset.validation_fraction)
            splits = divide_videos(videos)
        for record, video in zip(dataset.videos, videos, strict=True):
            record.split = video.split
        return splits
