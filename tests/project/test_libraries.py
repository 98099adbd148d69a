"""The runtime stands alone, and the binding agrees with the headers."""

import ctypes
import os
import re

from ingot import _abi, _errors
from tests.support import ROOT
from tests.support.programs import BUILD, declared_functions, output_of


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
