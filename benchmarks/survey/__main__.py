"""Time every feature against a baseline: the fastest comparable library, or only reading the input."""

import argparse

from benchmarks.common import print_table
from benchmarks.survey import arrays, files, projects

PARTS = {
    "tracker": arrays.measure_tracker,
    "images": arrays.measure_images,
    "points": arrays.measure_points,
    "start-up": files.measure_startup,
    "video": files.measure_video,
    "filling": projects.measure_filling,
    "masks": projects.measure_masks,
    "hour": projects.measure_long_project,
    "short-tracks": projects.measure_short_tracks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    for name in parser.parse_args().parts or PARTS:
        print_table([name, "ms", "baseline", "ms", "ratio"], [result.format_cells() for result in PARTS[name]()])


if __name__ == "__main__":
    main()
