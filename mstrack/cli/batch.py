"""mstrack batch"""

import itertools
import logging
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from mstrack.cli.export import FORMAT_HELP, Every, Images, MinConfidence, ValidationFraction, describe_contact_sheet
from mstrack.cli.terminal import INTERRUPTED, catch_interrupt, print_message
lazy from mstrack.batch.runner import run_batch
lazy from mstrack.batch.workers import Outcome


def batch(
    manifest: Annotated[
        Path, typer.Argument(metavar="JOBS", help="A CSV table: video, keyframes, and optionally project, format, out.")
    ],
    workers: Annotated[int | None, typer.Option(help="Jobs to run at once. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="One dataset, for all rows that have no out of their own.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"For the rows that have none: {FORMAT_HELP}")
    ] = None,
    images: Images = False,
    masks: Annotated[bool, typer.Option("--masks", help="Fill masks too, and export them if the format can.")] = False,
    every: Every = 1,
    min_confidence: MinConfidence = None,
    val: ValidationFraction = None,
) -> None:
    """Fill and export many videos, each on its own or to one dataset. A rerun skips the finished jobs."""
    job_counter = itertools.count(1)

    def print_outcome(outcome: Outcome, job_count: int) -> None:
        job = outcome.job
        prefix = f"[{next(job_counter)}/{job_count}] row {job.line}, {job.video.name}"
        for warning in outcome.warnings:
            print_message(f"{prefix}: warning: {warning}")
        if outcome.state == "failed":
            print_message(f"{prefix}: error: {outcome.error}")
        elif outcome.state == "done":
            print_message(f"{prefix}: wrote {job.out}")

    logging.getLogger("distributed.client").disabled = True  # it logs tracebacks for failures that are reported here
    with catch_interrupt() as stop:
        outcomes = run_batch(
            manifest,
            format=format,
            out=out,
            images=images,
            masks=masks,
            every=every,
            min_confidence=min_confidence,
            val=val,
            workers=workers,
            scheduler=scheduler,
            report=print_outcome,
            stop=stop,
        )
    counts = Counter(outcome.state for outcome in outcomes)
    datasets = sorted({outcome.job.out for outcome in outcomes if outcome.job.is_shared and outcome.state == "done"})
    print_message(
        f"{counts['done']} done, {counts['skipped']} already finished, {counts['failed']} failed."
        + "".join(map(describe_contact_sheet, datasets))
    )
    if counts["stopped"]:
        print_message(f"Stopped with {counts['stopped']} left. Run the same command to resume.")
        raise typer.Exit(INTERRUPTED)
    if counts["failed"]:
        raise typer.Exit(1)
