"""The `mstrack` command. Each subcommand parses, calls the library, and prints."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from typing import Annotated
lazy from importlib import metadata

import typer

from mstrack.cli.annotate import annotate
from mstrack.cli.batch import batch
from mstrack.cli.export import export
from mstrack.cli.live import live
from mstrack.cli.render import render
from mstrack.cli.segment import segment
from mstrack.cli.terminal import StderrLogHandler, print_message, show_compilation
from mstrack.cli.track import track
from mstrack.jit import monitor

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(track)
app.command()(live)
app.command()(segment)
app.command()(annotate)
app.command()(export)
app.command()(render)
app.command()(batch)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print("mstrack", metadata.version("mstrack"))
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Track objects in video, and segment images into regions, with mean shift."""


def main() -> None:
    atexit.register(gc.freeze)  # or the interpreter traverses all of numba's objects before it exits
    log = logging.getLogger("mstrack")
    log.setLevel(logging.INFO)
    log.addHandler(StderrLogHandler())
    if sys.stderr.isatty():
        monitor.status.show_indicator = show_compilation
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # mstrack reports these failures itself
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # BLAS is barely used, and its idle threads busy-wait
    warnings.filterwarnings("ignore", module="PIL")  # mstrack checks image sizes and metadata itself
    signal.signal(signal.SIGTERM, lambda signum, _: sys.exit(128 + signum))  # unwind, to remove staged files
    try:
        app(prog_name="mstrack")
    except ValueError as error:
        print_message(f"error: {error}")
        sys.exit(1)
    except ImportError as error:
        if error.name != "cv2":
            raise
        print_message(
            f"error: OpenCV does not load ({error}). Uninstall every opencv package, then install opencv-python, "
            "or opencv-python-headless on a machine with no desktop"
        )
        sys.exit(1)
    except MemoryError:
        print_message("error: there is not enough memory: close other programs, or use a smaller input")
        sys.exit(1)
    except OSError as error:
        print_message(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        sys.exit(1)
