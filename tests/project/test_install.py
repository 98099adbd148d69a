"""What `cmake --install` and CPack give. scripts/check-install.sh does the same for pip."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from tests.support import ROOT, save_model
from tests.support.programs import BUILD, declared_functions


def output_of(*line, **options):
    process = subprocess.run(list(map(str, line)), capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved, so that nothing can depend on its path."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.glob("**/libingot.so")).parent


@pytest.fixture(scope="module")
def engine(prefix):
    """A classifier whose outputs are the means of red, green and blue, plus 2."""
    nodes = [make_node("GlobalAveragePool", ["x"], ["p"]), make_node("Flatten", ["p"], ["f"])]
    nodes += [make_node("Add", ["f", "two"], ["y"])]
    model = save_model(prefix.parent / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y"], {"two": np.float32([2])})
    (prefix.parent / "names.txt").write_text("red\ngreen\nblue\n")
    options = ["--task", "classify", "--scale", "255", "--names", "names.txt"]
    output_of(prefix / "bin/ingot", "build", model, *options, cwd=prefix.parent)
    return prefix.parent / "m.ingot"


@pytest.fixture(scope="module")
def flags(prefix):
    """For each command, the flags that its help lists."""
    names = re.findall(r"^  (\w+)  ", output_of(prefix / "bin/ingot", "--help"), re.MULTILINE)
    assert {"build", "run", "doctor"} < set(names)
    helps = {name: output_of(prefix / "bin/ingot", name, "--help") for name in names}
    return {name: set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", helps[name], re.MULTILINE)) for name in names}


@pytest.mark.parametrize("name", ["ingot", "ingot_runtime"])
def test_libraries_define_their_headers_names_and_no_others(libraries, name):
    declared = declared_functions("ingot.h") | (
        declared_functions("ingot_tools.h") if name == "ingot" else set()
    )
    for kind, file in {"--dynamic": f"lib{name}.so", "--extern-only": f"lib{name}.a"}.items():
        listing = output_of("nm", "--defined-only", kind, libraries / file)
        assert set(re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)) == declared
    assert re.search(rf"SONAME +lib{name}\.so\.1\n", output_of("objdump", "-p", libraries / f"lib{name}.so"))


@pytest.mark.parametrize("static", [False, True])
def test_a_c_program_builds_with_pkg_config(libraries, engine, tmp_path, static):
    search = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    words = shlex.split(
        output_of("pkg-config", "--cflags", "--libs", *["--static"] * static, "ingot", env=search)
    )
    words[words.index("-lingot")] = "-l:libingot.a" if static else "-lingot"
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    output_of("cc", *strict, ROOT / "examples/detect.c", *words, "-o", tmp_path / "detect")
    Image.new("RGB", (20, 20), (0, 255, 0)).save(tmp_path / "x.png")
    loader = {} if static else {"LD_LIBRARY_PATH": str(libraries)}
    assert output_of(tmp_path / "detect", engine, tmp_path / "x.png", env=loader).startswith("green")


def test_a_cpp_program_builds_with_cmake(prefix, engine, tmp_path):
    output_of(
        "cmake",
        "-S",
        ROOT / "tests/project/installed",
        "-B",
        tmp_path,
        "-G",
        "Ninja",
        f"-Dingot_ROOT={prefix}",
    )
    output_of("cmake", "--build", tmp_path)
    for library in ["ingot", "ingot_static", "runtime", "runtime_static"]:
        program = tmp_path / f"with_{library}"
        assert output_of(program, engine) == "3\n"
        assert bool(re.search("NEEDED +libingot", output_of("objdump", "-p", program))) != (
            "static" in library
        )


def test_the_manual_page_has_every_option(prefix, flags):
    page = prefix / "share/man/man1/ingot.1"
    assert output_of("mandoc", "-T", "lint", "-W", "error", page) == ""
    text = re.sub(".\b", "", output_of("mandoc", "-T", "ascii", page))
    sections = dict(re.findall(r"^ingot (\w+)\n(.*?)^   Examples", text, re.MULTILINE | re.DOTALL))
    assert sections.keys() == flags.keys()
    for name, section in sections.items():
        assert set(re.findall(r"--[\w-]+", section)) >= flags[name] - {"--json", "--help"}
    assert "--resize crop \\\n" in text


def test_completion_knows_every_command_and_option(prefix, flags):
    assert output_of(prefix / "bin/ingot", "--complete", "").split() == list(flags)
    for name in flags:
        assert set(output_of(prefix / "bin/ingot", "--complete", name, "-").split()) == flags[name]


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        (["bu"], "build"),
        (["help", "d"], "doctor"),
        (["--v"], "--version"),
        (["build", "m.onnx", "--timing"], "--timing-cache"),
        (["build", "--precision", "fp"], "fp32 fp16"),
        (["build", "--precision", "="], "fp32 fp16 int8"),
        (["build", "--precision", "=", "i"], "int8"),
        (["run", "--device", "c"], "cpu cuda"),
        (["build", "--raw-io", "--eff"], "--effort"),
        (["build", "--batch", ""], ""),
        (["build", "--tactics", "-"], ""),
        (["run", ""], ""),
        (["measure", "--", "python3", "--"], ""),
    ],
)
def test_completion_in_bash(prefix, words, offers):
    script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ingot "$1"; echo "${COMPREPLY[@]}"'
    line = ["bash", "-c", script, prefix / "share/bash-completion/completions/ingot", prefix / "bin/ingot"]
    assert output_of(*line, *words).split() == offers.split()


@pytest.mark.slow
@pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="not a system with .deb packages")
def test_the_debian_package(prefix, engine, tmp_path):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("ingot_*.deb")
    assert "libjansson" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    assert "ldconfig" in (tmp_path / "root/DEBIAN/postinst").read_text()
    usr = tmp_path / "root/usr"
    assert {path.relative_to(usr) for path in usr.rglob("*")} == {
        p.relative_to(prefix) for p in prefix.rglob("*")
    }
    assert "green" in output_of(usr / "bin/ingot", "inspect", engine, "--json")
