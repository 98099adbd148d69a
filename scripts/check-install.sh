#!/bin/sh
# Proves that pip gives a module and a command that work away from the checkout: from a wheel of the working tree,
# and from the last commit by its git URL. tests/project/test_install.py does the same for CMake.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset INGOT_LIBRARY PYTHONPATH

# Where ccache is in use, these give the compiler the same relative paths as in `make`.
export SKBUILD_BUILD_DIR=build-wheel TMPDIR="$scratch"

"$checkout/.venv/bin/python" "$checkout/scripts/resnet50.py" model.onnx --random
"$checkout/.venv/bin/python" -c 'from PIL import Image; Image.radial_gradient("L").save("photo.jpg")'

install_and_use() {
    venv/bin/pip install --quiet --no-compile "$1"
    test -s venv/share/man/man1/ingot.1
    venv/bin/ingot build model.onnx -o model.ingot --effort 0 --task classify --resize crop --scale 255 >/dev/null
    venv/bin/ingot run model.ingot photo.jpg --json >command.json
    venv/bin/python - "$1" <<'PYTHON'
import importlib.metadata
import importlib.resources
import json
import sys

import ingot

assert ingot.__file__.startswith(sys.prefix)
assert ingot.__version__ == importlib.metadata.version("libingot")
assert importlib.resources.files(ingot).joinpath("py.typed").is_file()
ingot.build("model.onnx", "python.ingot", effort=0, task="classify", resize="crop", scale=255)
ours = [found.label for found in ingot.load("python.ingot").predict("photo.jpg").classes]
assert len(set(ours)) == 5 and ours == [found["label"] for found in json.load(open("command.json"))["classes"]]
print(f"libingot {ingot.__version__} works when installed from {sys.argv[1]}")
PYTHON
    venv/bin/pip uninstall --quiet --yes libingot
    test ! -e venv/bin/ingot
}

python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps "$checkout"
install_and_use libingot-*.whl
export CCACHE_BASEDIR="$scratch"
install_and_use "git+file://$checkout"
