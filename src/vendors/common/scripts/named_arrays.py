"""Writes .npz files with any keys. numpy.savez would take "file" for an argument of its own."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import numpy as np


def save_arrays(path: str | Path, arrays: dict[str, Any]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
