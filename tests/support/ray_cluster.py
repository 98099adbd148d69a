"""A real Ray that keeps to this machine's loopback address. Start Ray in no other way."""

import contextlib
import functools
import os
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT

# Ray reads these as it is imported. Despite its name, the first keeps it to loopback on Linux too.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")


@functools.cache
def _home():
    """One for the process, since a second cluster does not start in another. It is short, for sockets."""
    return tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)


@contextlib.contextmanager
def local_ray(cpus):
    ray, home = pytest.importorskip("ray"), _home().name
    with pytest.MonkeyPatch.context() as patch:
        # Without this file, Ray queries the clouds' metadata addresses, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_worker_niceness", "0")  # or other tests starve its workers
        patch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=os.pathsep)
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=200 << 20,
            _temp_dir=home,
        )
        try:
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield
        finally:
            ray.shutdown()
