"""find_module.py MODULE [DISTRIBUTION]: prints the module's version, or fails if this Python lacks it."""

import sys
from importlib import import_module, metadata, util


def version(module: str, distribution: str = "") -> str:
    if util.find_spec(module) is None:
        raise ModuleNotFoundError(module)
    try:
        return metadata.version(distribution or module)
    except metadata.PackageNotFoundError:
        return str(getattr(import_module(module), "__version__", ""))


if __name__ == "__main__":
    print("module version:", version(*sys.argv[1:]))
