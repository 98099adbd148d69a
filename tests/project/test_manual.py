"""The manual is true: its commands run as written, its options exist and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from onnx.helper import make_node

from tests.support import COMMANDS, ROOT, flags_of, save_model

BUILD = Path(os.environ["INGOT_LIBRARY"]).resolve().parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands_of(page):
    """The words of each line of the page's `sh` blocks, and each `python` block as a command."""
    for language, code in CODE_BLOCK.findall(page.read_text()):
        if language == "python":
            yield ["python", "-c", code]
        elif language == "sh":
            lines = code.replace("\\\n", "").splitlines()
            yield from filter(None, (shlex.split(line, comments=True) for line in lines))


@pytest.fixture
def run(tmp_path):
    """Runs a command as a user would, in a folder that looks like a checkout after `make`."""
    (tmp_path / "build").mkdir()
    for built in [BUILD / "ingot", *BUILD.glob("libingot.so*")]:
        (tmp_path / "build" / built.name).symlink_to(built)
    for name in ["examples", "include"]:
        (tmp_path / name).symlink_to(ROOT / name)
    programs = {"python": sys.executable, "ingot": BUILD / "ingot"}
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "python"),
        "INGOT_LIBRARY": str(BUILD / "libingot.so"),
    }

    def run(program, *arguments):
        if program == "make":  # .ci/run and the workflow run these, so here they only have to exist
            arguments = ["--dry-run", "--directory", ROOT, *arguments]
        line = [programs.get(program, program), *arguments]
        process = subprocess.run(
            line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert process.returncode == 0, f"{line}: {process.stderr}"
        return process.stdout

    return run


def follow(page, run):
    """What each command printed. `pip install` is left to scripts/check-install.sh."""
    return {" ".join(words): run(*words) for words in commands_of(page) if words[0] != "pip"}


def printed_by(words, transcript):
    return next(text for line, text in transcript.items() if words in line)


def stand_in_for_the_demo(run, folder):
    """What `make demo` leaves, with a classifier of three colours for ResNet-50."""
    run("python", ROOT / "scripts/demo_photos.py", folder)
    nodes = [make_node("GlobalAveragePool", ["x"], ["mean"]), make_node("Flatten", ["mean"], ["y"])]
    model = save_model(folder / "colours.onnx", nodes, {"x": (1, 3, 8, 8)}, ["y"])
    run("ingot", "build", model, "-o", folder / "int8.ingot", "--task=classify", "--scale=255")
    assert '-o "$folder/int8.ingot"' in (ROOT / "scripts/demo.sh").read_text()


def test_the_readme(run, tmp_path):
    run("python", "examples/stand_ins.py", ".")
    (tmp_path / "detector.onnx").rename(tmp_path / "yolo11n.onnx")
    stand_in_for_the_demo(run, tmp_path / "build/demo")
    transcript = follow(ROOT / "README.md", run)
    assert {"cat.png", "coffee.png"} <= {path.name for path in (tmp_path / "out").iterdir()}
    for words in ("ingot run yolo11n", "engine.predict"):
        assert sorted(re.findall("red|green|blue", printed_by(words, transcript))) == ["blue", "red"]
    assert (tmp_path / "out/street.jpg").is_file()
    assert '"precision":"int8"' in run("ingot", "inspect", "int8.ingot", "--json").replace(" ", "")


@pytest.mark.slow
def test_the_examples(run):
    transcript = follow(ROOT / "examples/README.md", run)
    for example in (ROOT / "examples").glob("*.[cp]*"):
        assert any(f"examples/{example.name}" in line for line in transcript)

    boxes = dict(re.findall(r"(\w+) [\d.]+ at (.*)", printed_by("build/detect detector", transcript)))
    assert boxes == {"red": "32 32 64 64", "blue": "160 160 192 192"}
    seen = re.findall(r"(\w+)\.mp4 frame \d: (.*) \(", printed_by("cameras.py", transcript))
    assert sorted(seen) == [("gate", "red")] * 8 + [("yard", "green")] * 8
    cameras = re.findall(r"(\d+) objects in (\d+) frames", printed_by("build/cameras detector", transcript))
    assert [int(objects) / int(frames) for objects, frames in cameras] == [2, 3]
    assert "heatmap (1, 4, 32, 32)" in printed_by("six_cameras.py", transcript)
    assert "predicted_action matches" in printed_by("transformer.py", transcript)
    rows = [line.split() for line in printed_by("cpu_cost.py", transcript).splitlines()[1:]]
    assert [(row[0], len(row)) for row in rows] == [("ingot", 4), ("onnxruntime", 4)]


@pytest.fixture(scope="module")
def flags(command):
    return {name: flags_of(command(name, "--help").stdout) for name in COMMANDS}


@each_page
def test_quoted_commands_have_their_options(flags, page):
    """Up to the end of the line or the quotation, or to the next command."""
    text = page.read_text().replace("\\\n", "")
    for name, rest in re.findall(rf"\bingot ({'|'.join(COMMANDS)})\b(.*?)(?=[`;|&#\n]| -- )", text):
        assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= flags[name], f"ingot {name}{rest}"


def test_the_reference_and_the_table_of_habits_invent_no_option(flags):
    habits = [line.split("|") for line in (ROOT / "docs/switching.md").read_text().splitlines()]
    text = (ROOT / "docs/command.md").read_text() + " ".join(row[2] for row in habits if len(row) > 2)
    quoted = set(re.findall(r"`(--[\w-]+)", text))
    assert quoted <= {"--version", "--manual"}.union(*flags.values())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each link within the checkout, as a file and an anchor."""
    for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", CODE_BLOCK.sub("", page.read_text())):
        yield (page.parent / name).resolve() if name else page, anchor


@each_page
def test_links_lead_somewhere(page):
    links = list(links_of(page))
    assert [target.name for target, _ in links if not target.exists()] == []
    assert [anchor for target, anchor in links if anchor and anchor not in anchors_of(target)] == []


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links_of(ROOT / "README.md")}
