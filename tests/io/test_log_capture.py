"""Capturing the package's warnings."""

import logging
import threading

import pytest

from mstrack.io.log_capture import collect_warnings


@pytest.mark.parametrize(("all_threads", "expected"), [(False, ["7 frames"]), (True, ["other thread", "7 frames"])])
def test_distinct_warnings_are_collected_during_the_block(all_threads, expected, caplog):
    caplog.set_level(logging.INFO, "mstrack")
    logger = logging.getLogger("mstrack.annotation")
    with collect_warnings(all_threads=all_threads) as warnings:
        thread = threading.Thread(target=logger.warning, args=["other thread"])
        thread.start()
        thread.join()
        logger.warning("%d frames", 7)
        logger.warning("7 frames")
        logger.info("not a warning")
    logger.warning("after the block")
    assert warnings == expected
