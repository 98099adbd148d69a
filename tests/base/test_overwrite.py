"""No command replaces a file that Ingot did not write unless it is forced to, and none replaces its input."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest

import ingot
from tests.support import ROOT
from tests.support.programs import output_of
from tests.support.results import as_a_copy, contents, film, gauge_model, labelled_width, paint, width_for

KEPT = ROOT / "tests/compatibility/format-1"

# Each writer, and a file that it writes.
WRITERS = {
    "build m.onnx --effort 0 -o e.ingot": "e.ingot",
    "build other.onnx --effort 0": "other.ingot",
    "export m.ingot -o e.onnx": "e.onnx",
    "bench m.ingot --iterations 1 --trace t.json": "t.json",
    "run m.ingot x.npy --save y.npy": "y.npy",
    "run m.ingot in/1.png --save y.npz": "y.npz",
    "run m.ingot in --output-dir out": "out/Result_1/y.raw",
    "run m.ingot in --save-coco c.json": "c.json",
    "run m.ingot in --save-labels labels": "labels/2.txt",
    "run m.ingot in --draw out": "out/2.png",
    "run m.ingot v.mp4 --draw out": "out/v.mp4",
    "run m.ingot v.mp4 --save-labels labels": "labels/v/000001.txt",
}
REPORTS = [
    "bench m.ingot --iterations 1 --report r.html",
    "build m.onnx --effort 0 -o e.ingot --report r.html",
]


@pytest.fixture(scope="module")
def sources(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    shutil.copy(gauge_model(folder / "m.onnx"), folder / "other.onnx")
    command("build", "m.onnx", "--effort", 0, cwd=folder)
    paint(folder / "in/1.png", 50), paint(folder / "in/2.png", 200), film(folder / "v.mp4", 3)
    np.save(folder / "x.npy", np.ones((1, 3, 32, 32), np.float32))
    return folder


@pytest.fixture
def here(sources, tmp_path):
    return shutil.copytree(sources, tmp_path / "here")


@pytest.fixture(scope="module")
def has_video(command):
    return json.loads(command("doctor", "--json").stdout)["video"]


@pytest.fixture
def call(command, here, has_video):
    def run(line, **options):
        if "v.mp4" in line and not has_video:
            pytest.skip("this build has no video")
        return command(*line.split(), cwd=here, **options)

    return run


@pytest.fixture
def refused(call, here):
    """refused(line) checks that the command changes and prints nothing, and returns its complaint."""

    def run(line, **options):
        before = contents(here)
        process = call(line, status=2, **options)
        assert (process.stdout, contents(here)) == ("", before)
        return process.stderr

    return run


def plant(path, data=b"the user's own"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@pytest.mark.parametrize(("line", "name"), WRITERS.items())
def test_only_ingots_own_unchanged_file_is_replaced_without_force(call, refused, here, line, name):
    plant(here / name)
    complaint = refused(line)
    assert name in complaint
    assert "--force" in complaint

    call(line + " --force")
    assert (here / name).read_bytes() != b"the user's own"
    paint(here / "in/2.png", 10)
    call(line)

    data = bytearray((here / name).read_bytes())
    data[-1] ^= 1
    plant(here / name, data)
    assert f"{name} has been changed" in refused(line)


@pytest.mark.parametrize("line", REPORTS)
def test_a_page_in_the_way_stops_the_work_from_starting(refused, here, line):
    plant(here / "r.html")
    assert "--force" in refused(line)


def test_a_label_that_was_saved_anew_or_emptied_is_the_users(call, refused, here):
    line = "run m.ingot in --save-labels labels"
    call(line)
    for text in (b"0 0.5 0.5 0.1 0.1\n", b""):
        (here / "labels/2.txt").unlink()
        plant(here / "labels/2.txt", text)
        assert "labels/2.txt" in refused(line)


@pytest.mark.parametrize(
    "line",
    [
        "run m.ingot --save-coco in/1.png in/2.png",
        "run m.ingot in --save-coco in/1.png",
        "run m.ingot x.npy --save link.npy",
        "run m.ingot --input-list list.txt --save x.npy",
        "build m.onnx -o m.onnx",
        "export m.ingot -o link.onnx",
        "run m.onnx in/1.png --names 1.txt --save-labels .",
        "run m.ingot in --save-labels linked",
    ],
)
def test_not_even_force_replaces_an_input_or_a_photograph(refused, here, line):
    (here / "link.npy").symlink_to("x.npy")
    (here / "link.onnx").hardlink_to(here / "m.ingot")
    plant(here / "list.txt", b"x.npy\n")
    plant(here / "1.txt", b"bar\n")
    (here / "linked").mkdir()
    (here / "linked/1.txt").symlink_to("../in/2.png")
    assert "would replace" in refused(line + " --force")


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("run m.ingot in/1.png --save depth.png", ".npz"),
        ("run m.ingot in/1.png --save out.RAW", ".npz"),
        ("run m.ingot in --save-coco x.jpg", ".json"),
        ("build m.onnx -o new.onnx", ".ingot"),
        ("build m.onnx -o new.hef", ".ingot"),
        ("build m.onnx -o e.ingot --timing-cache t.npy", ".json"),
        ("build m.onnx --target hailo:hailo8 -o new.onnx", ".hef"),
        ("export m.ingot -o new.tflite", ".onnx"),
        ("bench m.ingot --report x.json", ".html"),
        ("bench m.ingot --trace x.html", ".json"),
    ],
)
def test_a_name_that_says_another_format_is_refused(refused, line, ending):
    assert f"end the name in {ending}" in refused(line + " --force")


def test_places_where_nothing_is_lost(call, here):
    call("run m.ingot in --save-coco /dev/null")
    assert '"image_id": 2' in call("run m.ingot in --save-coco /dev/stdout").stdout
    (here / "tmp.Xa81bQ").touch()
    call("run m.ingot in --save-coco tmp.Xa81bQ")
    assert len(json.loads((here / "tmp.Xa81bQ").read_text())) == 2
    plant(here / "log", b"earlier lines\n")
    with (here / "log").open("ab") as log:
        call(f"run m.ingot in --save-coco /dev/fd/{log.fileno()}", pass_fds=[log.fileno()])
    assert (here / "log").read_bytes() == b"earlier lines\n" + (here / "tmp.Xa81bQ").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "run m.ingot in v.mp4 --save-labels out",
        "run m.ingot in --save-coco out/c.json",  # a video's rows would fall among these by chance
        "run m.ingot in --draw out --output-dir out",
        "run m.ingot x.npy --save out/y.npz",
    ],
)
def test_copied_results_are_no_obstacle_while_a_run_gives_the_same_bytes(call, refused, here, line):
    printed = call(line).stdout
    results = contents(here / "out")
    as_a_copy(*(here / "out" / name for name in results))
    assert len(call(line).stdout.splitlines()) == len(printed.splitlines())
    assert contents(here / "out") == results

    paint(here / "in/0.png"), paint(here / "in/2.png", 10)
    np.save(here / "x.npy", np.zeros((1, 3, 32, 32), np.float32))
    assert "--force" in refused(line)


def test_copies_of_engines_exports_and_traces_and_those_of_an_older_release_are_ingots(call, here):
    shutil.copyfile(KEPT / "fp32.ingot", here / "e.ingot")
    call("build m.onnx --effort 0 -o e.ingot")
    assert ingot.inspect(here / "e.ingot")["task"] == "detect"
    call("export m.ingot -o e.onnx")
    call("bench m.ingot --iterations 1 --trace t.json")
    as_a_copy(here / "e.onnx", here / "t.json")
    ingot.export(KEPT / "fp32.ingot", here / "e.onnx")
    assert onnx.load(here / "e.onnx").graph.input[0].type.tensor_type.shape.dim[2].dim_value != 32
    call("bench m.ingot --iterations 1 --trace t.json")


@pytest.mark.slow
def test_a_copied_report_is_ingots(call, here):
    call(REPORTS[0])
    as_a_copy(here / "r.html")
    call(REPORTS[0])


WITHOUT_ATTRIBUTES = """
#include <errno.h>
long fgetxattr(void) { errno = ENOTSUP; return -1; }
int fsetxattr(void) { errno = ENOTSUP; return -1; }
"""


def test_a_file_system_without_extended_attributes(call, refused, here, tmp_path):
    (tmp_path / "shim.c").write_text(WITHOUT_ATTRIBUTES)
    output_of(os.environ.get("CC", "cc"), "-shared", "-fPIC", tmp_path / "shim.c", "-o", tmp_path / "shim.so")
    env = {**os.environ, "LD_PRELOAD": str(tmp_path / "shim.so"), "XDG_STATE_HOME": str(tmp_path / "state")}
    env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    line = "run m.ingot in --save-labels labels"
    for level in (20, 120):
        paint(here / "in/2.png", level)
        call(line, env=env)
        assert labelled_width(here / "labels/2.txt") == pytest.approx(width_for(level), abs=1e-3)
    assert (tmp_path / "state/ingot/written").exists()
    assert set(contents(here / "labels")) == {"1.txt", "2.txt"}
    plant(here / "labels/2.txt", b"0 0.5 0.5 0.1 0.1\n")
    assert "labels/2.txt" in refused(line, env=env)


def test_force_as_a_key_and_a_keyword_and_never_recorded(call, here):
    plant(here / "e.ingot")
    plant(here / "config.json", b'{"force": true, "effort": 0}')
    call("build m.onnx -o e.ingot --config config.json")
    assert "force" not in ingot.inspect(here / "e.ingot")["config"]

    with ingot.load(here / "m.ingot") as engine:
        for write in (
            engine.save,
            lambda path, **force: ingot.build(here / "m.onnx", path, effort=0, **force),
        ):
            plant(here / "e.ingot")
            with pytest.raises(ingot.IngotError, match="force"):
                write(here / "e.ingot")
            assert (here / "e.ingot").read_bytes() == b"the user's own"
            write(here / "e.ingot", force=True)
            write(here / "e.ingot")
        with pytest.raises(ingot.IngotError, match=r"end the name in \.ingot"):
            engine.save(here / "new.onnx")


def test_a_file_that_appears_during_the_run_is_kept(here):
    os.mkfifo(here / "pipe")
    line = [os.path.realpath(os.environ["INGOT_COMMAND"]), "run", "m.ingot", "pipe", "--save-coco", "c.json"]
    with subprocess.Popen(line, cwd=here, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        with (here / "pipe").open("wb") as pipe:  # which opens once the checks are over
            plant(here / "c.json")
            pipe.write((here / "in/1.png").read_bytes())
        assert b"--force" in process.communicate()[1]
    assert (process.returncode, (here / "c.json").read_bytes()) == (2, b"the user's own")
