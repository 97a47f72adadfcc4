import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pgm.pictures.formats import FORMATS

# No deadline, since a first example may compile a kernel. HYPOTHESIS_PROFILE=long searches afresh.
_patient = settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("quick", _patient, derandomize=True, max_examples=40)
settings.register_profile("long", _patient, derandomize=False, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# Hypothesis mixes in constants from the modules that are loaded. Load those that pgm imports on
# demand, or the examples would depend on which tests a worker had run before.
for each in FORMATS:
    each.codec()

# A shell's background jobs ignore Ctrl-C, and processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Workers fill every core already, so BLAS's idle threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of reference data."""
    if "PGM_DATA" not in os.environ:
        pytest.skip("PGM_DATA does not name the folder of reference data")
    return Path(os.environ["PGM_DATA"])
