"""The folders of src/ stay in order, and its names stay unambiguous."""

import os
import re
import subprocess
from collections import Counter

import pytest

from tests.support import ROOT

SOURCE = ROOT / "src"

# A file may include those of its own entry and of earlier lines; entries on one line do not include each
# other. An entry is a folder without its subfolders, or one module that has a place of its own.
ORDER = """
base
base/os
simd
graph
ops
onnx
vision
vision/decode vision/preprocess
vision/identify vision/preprocess/kernels
passes/rewrite
passes/canonical passes/fuse passes/int8
passes
edit
backend
backend/cpu/kernels backend/gpu/kernels
backend/cpu/kernels/dot backend/gpu/drivers
backend/cpu/queue backend/gpu
backend/cpu/methods backend/gpu/passes
backend/gpu/methods
backend/cpu backend/gpu/device
runtime/file
runtime/io
runtime/plan
runtime/streams
runtime
media/ffmpeg
media/image
media/video media/draw
media
data
data/labels data/recipes data/samples
accuracy
quant
build
vendors/common
vendors/hailo vendors/horizon vendors/qnn vendors/tensorrt
vendors
tools/options
tools
tools/bench tools/doctor tools/eval tools/export tools/inspect tools/measure tools/run tools/verify
tools/bench/report
tools/bench/bench
tools/build
cli
"""
RANKS = {entry: rank for rank, line in enumerate(ORDER.split("\n")) for entry in line.split()}


def entry_of(path):
    module = os.path.splitext(path)[0]  # noqa: PTH122
    return module if module in RANKS and not (SOURCE / module).is_dir() else path.rpartition("/")[0]


def may_include(source, header):
    """Both are paths under src/."""
    ours, theirs = entry_of(source), entry_of(header)
    if ours == theirs:
        return True
    if ours == "cli" or theirs not in RANKS:  # the command has only the public headers
        return False
    back_ends = {"/".join(entry.split("/")[:2]) for entry in (ours, theirs)}
    return RANKS[theirs] < RANKS[ours] and back_ends != {"backend/cpu", "backend/gpu"}


def sources():
    return {str(path.relative_to(SOURCE)): path.read_text() for path in sorted(SOURCE.rglob("*.[ch]"))}


def internal_includes():
    for source, text in sources().items():
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            for header in ((SOURCE / source).parent / name, SOURCE / name):
                if header.is_file():
                    yield source, str(header.resolve().relative_to(SOURCE.resolve()))
                    break


def test_the_order_names_every_folder_and_no_other():
    assert {entry_of(source) for source in sources()} == set(RANKS)


def test_each_folder_includes_only_those_before_it():
    includes = list(internal_includes())
    assert len(includes) > 500
    assert [pair for pair in includes if not may_include(*pair)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("graph/graph.c", "ops/op.h"),
        ("base/list.c", "base/os/file.h"),
        ("passes/fuse/affine.c", "passes/int8/qdq.h"),
        ("backend/gpu/methods/gemm.c", "backend/cpu/methods/conv.h"),
        ("build/shapes.c", "tools/options/options.h"),
        ("vendors/hailo/hailo.c", "vendors/qnn/qnn.h"),
        ("cli/main.c", "base/status.h"),
        ("tools/tool.c", "cli/table.h"),
    ],
)
def test_the_order_refuses(source, header):
    assert not may_include(source, header)


def test_no_two_types_share_a_name():
    pattern = re.compile(r"^(?:typedef )?(?:struct|enum|union) (\w+) \{", re.MULTILINE)
    names = Counter(name for text in sources().values() for name in set(pattern.findall(text)))
    assert len(names) > 300
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("member", "compiles"), [("build.effort", True), ("build.efort", False), ("run", False)]
)
def test_an_option_needs_a_member_of_a_known_type(member, compiles):
    table = (SOURCE / "tools/options/table.c").read_text().replace("AT(build.effort)", f"AT({member})")
    line = [
        os.environ.get("CC", "cc"),
        "-fsyntax-only",
        "-D_GNU_SOURCE",
        "-I",
        SOURCE,
        "-I",
        ROOT / "include",
    ]
    process = subprocess.run(
        [*line, "-x", "c", "-"], input=table, capture_output=True, text=True, check=False
    )
    assert (process.returncode == 0) == compiles, process.stderr
