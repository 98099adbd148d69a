"""The layers stay in order, the runtime stands alone, and the binding agrees with the headers."""

import ctypes
import os
import re

import pytest

from ingot import _abi, _errors
from tests.support import ROOT
from tests.support.programs import BUILD, declared_functions, output_of

# A folder may include only itself and those before it.
LAYERS = ["base", "simd", "graph", "vision", "ops", "onnx", "passes", "backend", "runtime"]
LAYERS += ["media", "compiler", "tools"]
BACK_ENDS = {"backend/cpu", "backend/gpu"}


def may_include(source, header):
    """Both are paths under src/."""
    ours, theirs = source.split("/"), header.split("/")
    if ".." in theirs:
        return False
    if "cli" in (ours[0], theirs[0]):  # the command has only the public headers
        return ours[0] == theirs[0]
    if {"/".join(ours[:2]), "/".join(theirs[:2])} == BACK_ENDS:
        return False
    return LAYERS.index(theirs[0]) <= LAYERS.index(ours[0])


def internal_includes():
    root = ROOT / "src"
    for source in sorted(root.rglob("*.[ch]")):
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
            for header in (source.parent / name, root / name):
                if header.is_file():
                    yield str(source.relative_to(root)), str(header.relative_to(root))
                    break


def test_each_layer_includes_only_those_below_it():
    includes = list(internal_includes())
    assert len(includes) > 50
    assert [pair for pair in includes if not may_include(*pair)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("graph/graph.c", "ops/op.h"),
        ("graph/graph.c", "graph/../ops/op.h"),
        ("cli/main.c", "base/status.h"),
        ("tools/run.c", "cli/print.h"),
        ("backend/gpu/conv.c", "backend/cpu/methods/conv.h"),
    ],
)
def test_the_layer_rule_refuses(source, header):
    assert not may_include(source, header)


def compile_and_run(folder, body, *link_options):
    source = folder / "program.c"
    source.write_text(f'#include <stdio.h>\n#include "ingot_tools.h"\nint main(void) {{\n{body}\n}}\n')
    output_of(
        os.environ.get("CC", "cc"), "-I", ROOT / "include", source, "-o", folder / "program", *link_options
    )
    return output_of(folder / "program")


def exported_functions(library):
    return set(re.findall(r" T (\w+)$", output_of("nm", "--dynamic", library), re.MULTILINE))


def test_the_runtime_is_small_and_links_alone(tmp_path):
    stripped = tmp_path / "libingot_runtime.so.1"
    output_of("strip", "-o", stripped, BUILD / stripped.name)
    assert stripped.stat().st_size < 3_000_000

    needed = re.findall(r"NEEDED\s+(\w+)", output_of("objdump", "-p", stripped))
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "libjansson", "ld"}

    body = 'ingot_engine *e; return ingot_engine_load("absent", NULL, &e) != INGOT_IO_ERROR;'
    compile_and_run(tmp_path, body, stripped, f"-Wl,--no-allow-shlib-undefined,-rpath,{tmp_path}")


def test_the_libraries_export_their_headers_and_nothing_else():
    runtime = declared_functions("ingot.h")
    assert exported_functions(BUILD / "libingot_runtime.so") == runtime
    assert exported_functions(BUILD / "libingot.so") == runtime | declared_functions("ingot_tools.h")
    assert set(_abi.SIGNATURES) <= exported_functions(BUILD / "libingot.so")


def test_the_binding_has_the_compilers_layouts_and_constants(tmp_path):
    expected = {"INGOT_MAX_RANK": _abi.MAX_RANK, "INGOT_LOG_WARNING": _abi.LOG_WARNING}
    for struct in ctypes.Structure.__subclasses__():
        if struct.__module__ != _abi.__name__:
            continue
        name = "ingot" + re.sub("[A-Z]", r"_\g<0>", struct.__name__).lower()
        expected[f"sizeof({name})"] = ctypes.sizeof(struct)
        for member, _ in struct._fields_:
            expected[f"offsetof({name}, {member})"] = getattr(struct, member).offset
            expected[f"sizeof((({name} *)0)->{member})"] = getattr(struct, member).size
    for prefix, words in {"PIXELS": _abi.PIXEL_FORMATS, "COLOR": _abi.COLORS, "TASK": _abi.TASKS}.items():
        expected |= {f"INGOT_{prefix}_{w.upper().replace('-', '_')}": words.index(w) for w in words if w}
    expected["INGOT_QUEUE_FULL"] = len(_errors.ERROR_OF_STATUS)
    defaults = "((ingot_predict_options)INGOT_PREDICT_OPTIONS)"
    for member in ("confidence", "iou", "max_detections", "top_k"):
        expected[f"{defaults}.{member} * 1000.0 + 0.5"] = round(getattr(_abi, member.upper()) * 1000)
    assert "sizeof(ingot_frame)" in expected

    body = "\n".join(f'printf("%zu\\n", (size_t)({expression}));' for expression in expected)
    assert dict(zip(expected, map(int, compile_and_run(tmp_path, body).split()), strict=True)) == expected
