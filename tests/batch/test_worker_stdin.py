"""The standard input of a batch worker process."""

import pickle
import subprocess
import sys


def test_a_batch_worker_does_not_read_requests_from_standard_input():
    program = """
import os, sys
from mstrack.batch import workers
workers.run_job = lambda *_: print(os.path.samestat(os.fstat(0), os.stat(os.devnull)), file=sys.stderr)
workers.serve()
"""
    result = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps("job"), capture_output=True, timeout=60, check=True
    )
    assert (result.stderr, pickle.loads(result.stdout).state) == (b"True\n", "done")
