"""Puts the test double of tests/backend/gpu/cuda in the place of NVIDIA's libraries, for a child process."""

import os

import pytest

from tests.support.programs import BUILD

DOUBLE = BUILD / "tests/libcuda_double.so"
DRIVER, COMPILER, LIBRARIES = "libcuda.so.1", "libnvrtc.so.13", ("libcudnn.so.9", "libcublasLt.so.13")

needs_double = pytest.mark.skipif(not DOUBLE.exists(), reason="this build has no CUDA: install its toolkit")


def with_double(folder):
    for name in (DRIVER, COMPILER, *LIBRARIES):
        (folder / name).symlink_to(DOUBLE)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "INGOT_TEST_DEVICE": "cuda"}
