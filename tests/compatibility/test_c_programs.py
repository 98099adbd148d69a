"""The first promise, for C: a program written for the headers of release 0.1 works, recompiled or not."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.programs import BUILD

HEADERS = {"old": Path(__file__).with_name("docs-0.1") / "include", "new": ROOT / "include"}

# Programs keep arrays of these, or pass them without a size. Any other struct may grow at its end.
FIXED_SIZE = ["ingot_shape", "ingot_tensor", "ingot_frame", "ingot_quantization", "ingot_keypoint"]


def old_declarations(*headers):
    text = "".join((HEADERS["old"] / header).read_text() for header in headers)
    return re.sub(r"/\*.*?\*/|#.*?\n", "", text, flags=re.DOTALL)


def run_program(shell, source, headers, library="ingot"):
    link = f'-L"{BUILD}" -Wl,-rpath,"{BUILD}" -l{library} -lm'
    return shell(f'cc -Werror -I"{HEADERS[headers]}" "{source}" {link} && ./a.out')


@pytest.mark.parametrize("headers", HEADERS)
def test_a_program_that_uses_every_struct(shell, headers):
    assert run_program(shell, Path(__file__).with_name("client.c"), headers) == "done\n"


def test_members_keep_their_places_and_constants_their_values(shell):
    code = old_declarations("ingot.h", "ingot_tools.h")
    values = [*re.findall(r"(INGOT_\w+) = \d", code), "INGOT_MAX_RANK", "INGOT_NO_CLASS", "INGOT_ALL_STREAMS"]
    values += [f"sizeof({struct})" for struct in FIXED_SIZE]
    for struct, body in re.findall(r"struct (\w+) \{(.*?)\}", code, re.DOTALL):
        bare = re.sub(r"\)\(.*?\)|\[\w+\]", "", body)  # without a callback's parameters, or an array's length
        for member in set(re.findall(r"(\w+)[,;]", bare)) - {"reserved"}:
            values += [f"offsetof({struct}, {member})", f"sizeof((({struct} *)0)->{member})"]
    assert {"offsetof(ingot_monitor, cancelled)", "offsetof(ingot_stats, p50_ms)"} < set(values)

    lines = "".join(f'printf("{value} %ld\\n", (long)({value}));\n' for value in values)
    Path("layout.c").write_text(
        f"#include <stdio.h>\n#include <ingot_tools.h>\nint main(void) {{\n{lines}}}\n"
    )
    assert (
        run_program(shell, "layout.c", "new").splitlines()
        == run_program(shell, "layout.c", "old").splitlines()
    )


@pytest.mark.parametrize(
    ("header", "library"), [("ingot.h", "ingot_runtime"), ("ingot.h", "ingot"), ("ingot_tools.h", "ingot")]
)
def test_functions_keep_their_types_and_libraries(shell, header, library):
    """The compiler refuses an old declaration that contradicts today's, and the linker a lost function."""
    found = dict(re.findall(r"INGOT_API ([^(]*?(\w+)\(.*?\);)", old_declarations(header), re.DOTALL))
    table = f"void *volatile functions[] = {{{', '.join(found.values())}}};"
    main = 'int main(void) { printf("%zu", sizeof functions / sizeof *functions); }'
    Path("functions.c").write_text(
        "\n".join(["#include <stdio.h>", f"#include <{header}>", *found, table, main])
    )
    assert (
        int(run_program(shell, "functions.c", "new", library)) == {"ingot.h": 35, "ingot_tools.h": 14}[header]
    )
