"""The first promise: every example in the docs of release 0.1 runs as it was written, on stand-in models.

test_NAME gets the code blocks under the heading NAME in docs-0.1/examples.md. `make` only has to know
its targets here.
"""

import functools
import http.server
import json
import re
import shutil
import threading
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import ingot
from tests.compatibility.stand_ins import NAMES, SIZE, STREET, backbone, pair
from tests.support import ROOT, onnx_runtime, random_array
from tests.support.cuda_double import needs_double, with_double
from tests.support.gpu import needs_gpu
from tests.support.int8 import Net
from tests.support.npus import make_toolchain
from tests.support.programs import BUILD
from tests.support.ray_cluster import local_ray
from tests.support.vendors import QAIRT_SYSTEM, as_tensor

DOCS = Path(__file__).with_name("docs-0.1")
_, *_PARTS = re.split(r"^## (\w+)$", (DOCS / "examples.md").read_text(), flags=re.MULTILINE)
EXAMPLES = {
    name: re.findall(r"^```\w*\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    for name, text in zip(_PARTS[::2], _PARTS[1::2], strict=True)
}

EXAMPLES_NOT_RUN = {"gpu_tensors": "needs PyTorch on an NVIDIA GPU; cuda_double_cases.py has the same calls"}
LINES_NOT_RUN = {
    "pip install": "scripts/check-install.sh runs it",
    "python3 -m venv qnn": "`make vendor-test` installs that package; here qnn/ holds a stand-in",
    "make && sudo cmake --install": "it changes the system; the tests install into a folder",
    "make && scripts/setup.sh": "the tests' own environment is the result",
    "build-fuzz/fuzz_model": "it needs a crash to replay",
}


@pytest.fixture
def blocks(request):
    return EXAMPLES[request.function.__name__.removeprefix("test_")]


@pytest.fixture
def follow(shell):
    """Runs each command of these blocks, and returns what each printed."""

    def run(*blocks):
        lines = (line for block in blocks for line in block.replace("\\\n", "").splitlines())
        return [shell(line) for line in lines if not line.startswith(("#", *LINES_NOT_RUN))]

    return run


def execute(*blocks, **given):
    """Runs Python blocks in turn, and returns their variables. `given` is what they take for granted."""
    variables = {"ingot": ingot, **given}
    for block in blocks:
        exec(block, variables)
    return variables


def upgraded(block, words, addition, attempt):
    """An example that assumed a normalization is refused. This returns it with the changelog's step taken."""
    with pytest.raises((AssertionError, ingot.OptionError), match="--scale 255 alone gives 0 to 1"):
        attempt(next(line for line in block.splitlines() if words in line))
    return block.replace(words, words + addition)


def assert_sees_the_street(text):
    assert sorted(re.findall("|".join(NAMES), text)) == sorted(STREET)


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def names_of(ports):
    return [port["name"] for port in ports]


def street():
    return cv2.imread("street.jpg")


def street_tensor():
    return as_tensor(cv2.resize(street(), (SIZE, SIZE)))


def test_every_example_has_a_test_or_a_reason():
    assert {name for name in EXAMPLES if f"test_{name}" not in globals()} == set(EXAMPLES_NOT_RUN)


# ---- First steps ----


@pytest.mark.slow
def test_readme(blocks, follow, capsys):
    Path("yolo11n.ingot").unlink()
    follow(blocks[0])
    assert_sees_the_street(follow(blocks[1])[1])
    assert Path("out/street.jpg").is_file()
    assert ingot.inspect("int8.ingot")["int8"]["float_percent"] < 50
    execute(blocks[2])
    assert_sees_the_street(capsys.readouterr().out)


@pytest.mark.slow
def test_examples(blocks, follow):
    """The C programs get that release's headers, and today's library."""
    for folder in ("examples", "include"):
        Path(folder).symlink_to(DOCS / folder)
    _, detect, cameras, six, transformer, cost = (follow(block) for block in blocks)
    boxes = dict(re.findall(r"(\w+) [\d.]+ at (.*)", detect[1]))
    assert boxes == {"red": "32 32 64 64", "blue": "160 160 192 192"}
    seen = re.findall(r"(\w+)\.mp4 frame \d: (.*) \(", cameras[0])
    assert sorted(seen) == [("gate", "red")] * 8 + [("yard", "green")] * 8
    counts = re.findall(r"(\d+) objects in (\d+) frames", cameras[2])
    assert [int(objects) / int(frames) for objects, frames in counts] == [2, 3]
    assert "heatmap (1, 4, 32, 32)" in six[0]
    assert "predicted_action matches" in transformer[0]
    assert [line.split()[0] for line in cost[0].splitlines()[1:]] == ["ingot", "onnxruntime"]


# ---- Installing, and C ----


@pytest.fixture
def prefix(shell):
    shell(f'cmake --install "{BUILD}" --prefix PREFIX')
    prefix = Path("PREFIX").resolve()
    libraries = next(prefix.glob("**/libingot.so")).parent
    shell.environment |= {
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
        "ingot_ROOT": str(prefix),
    }
    return prefix


def test_c_installed(blocks, follow, prefix):
    Path("examples").symlink_to(DOCS / "examples")
    assert_sees_the_street(follow(*blocks)[1])


def test_c_fragments(blocks, shell, prefix):
    for name, block in zip(["frames", "tensors", "tools"], blocks, strict=True):
        Path(f"{name}.inc").write_text(block)
    cv2.cvtColor(cv2.resize(street(), (1920, 1080)), cv2.COLOR_BGR2YUV_I420).tofile("street.i420")
    ingot.build("yolo11n.onnx", "stretched.ingot", resize="stretch", effort=0)
    shutil.copy("yolo11n.onnx", "m.onnx")
    shell(f'cc -I. "{DOCS.parent / "fragments.c"}" $(pkg-config --cflags --libs ingot)')
    *labels, logit = shell("./a.out").split()
    assert (set(labels), float(logit)) == (set(STREET), 50)
    assert ingot.inspect("m.ingot")["tuned_threads"] == 4


@pytest.mark.slow
def test_linking(blocks, follow, shell, prefix):
    load = 'ingot_engine *e; return ingot_engine_load("yolo11n.ingot", NULL, &e);'
    Path("main.c").write_text(f"#include <ingot.h>\nint main(void) {{ {load} }}\n")
    for line in blocks[0].splitlines():
        follow(line, "./a.out")
    project = "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nadd_executable(app main.c)\n"
    Path("CMakeLists.txt").write_text(project + blocks[1])
    shell("cmake -S . -B app -G Ninja && cmake --build app && app/app")


def test_completion(blocks, shell, prefix):
    assert shell(blocks[0] + "complete -p ingot").split()[-1] == "ingot"
    assert (prefix / "share/zsh/site-functions/_ingot").is_file()
    assert (prefix / "share/fish/vendor_completions.d/ingot.fish").is_file()


@pytest.mark.slow
def test_arm(blocks, follow, shell):
    """The board is a folder, and its command is this machine's. test_arm.py runs the real one."""
    Path("build-arm").symlink_to("build")
    shell.define("scp", 'mkdir board && cp -P "$1" "$2" board')
    shell.define("ssh", 'cd board && sh -c "$2"')
    assert "model.ingot" in follow(*blocks)[-1]


# ---- The command ----


@pytest.mark.slow
def test_command_overview(blocks, follow):
    _, found, timed = follow(*blocks)
    assert_sees_the_street(found)
    assert "Conv" in timed


def test_config_file(blocks, shell):
    Path("config.json").write_text(blocks[0])
    [port] = json.loads(shell("ingot build --config config.json --json"))["inputs"]
    assert (port["opt_shape"], port["max_shape"]) == ([1, 3, 32, 320], [8, 3, 32, 1280])
    assert port["recipe"]["mean"] == [0.5] * 3


@pytest.mark.slow
def test_pt_file(blocks, follow):
    pytest.importorskip("ultralytics").YOLO("yolo11n.yaml").save("yolo11n.pt")
    follow(*blocks)
    assert ingot.inspect("yolo11n.ingot")["inputs"][0]["opt_shape"] == [4, 3, 480, 480]
    assert Path("yolo11n-2.onnx").is_file()


def test_command_reference(blocks, follow):
    found, _, _, scored, *_ = follow(*blocks)
    assert [{each["label"] for each in row["detections"]} for row in rows(found)] == [{"person", "car"}] * 32
    np.testing.assert_array_equal(np.load("out.npz")["boxes"], np.load("x.npy") + np.load("m.npy"))
    assert "100.0" in scored
    assert ingot.inspect("again.ingot")["inputs"] == ingot.inspect("yolo11n.ingot")["inputs"]
    nv12 = np.full((1620, 1920), 128, np.uint8)
    assert onnx_runtime(Path("camera.onnx"))({"images": nv12})["output0"].shape == (1, 7, 336)


def test_editing(blocks, follow, shell):
    Path("bev.onnx").unlink()  # another page's model, which the export here would not replace
    follow(*blocks)
    inputs = [value.name for value in onnx.load("bev.onnx").graph.input]
    assert (
        inputs == names_of(ingot.inspect("bev.ingot")["inputs"]) == [*(f"img_{i}" for i in range(6)), "grid"]
    )
    assert len(ingot.inspect("yolo11n.ingot")["outputs"]) == 6
    assert_sees_the_street(shell("ingot run yolo11n.ingot street.jpg"))


def test_images(blocks, follow, shell):
    follow(blocks[0])
    assert rows(shell("ingot run m.ingot imagenet/val/2.png --json"))[0]["classes"][0]["class"] == 2
    assert re.findall("|".join(NAMES), shell("ingot run x.ingot street.jpg")) == ["car"]

    head = np.zeros((1, 7, 8400), np.uint8)
    head[0, :, 0] = [80, 80, 10, 10, 0, 0, 1]
    found = execute(blocks[1], outputs=[head], names=NAMES, scales=[(1.0, 0)])["result"].detections
    assert [each.label for each in found] == ["dog"]


def test_int8(blocks, follow, shell):
    *others, raw = blocks
    assert "int8" in follow(*others, upgraded(raw, "--pixel-format nv12", " --scale 255", follow))[1]
    assert_sees_the_street(shell("ingot run y8.ingot street.jpg"))
    scores = onnx_runtime(Path("qdq.onnx"))({"images": street_tensor()})["output0"][0, 4:]
    assert (scores > 0.25).sum(axis=1).tolist() == [1, 0, 1]
    assert ingot.inspect("bev.ingot")["outputs"][0]["type"] == "uint8"


def test_accuracy(blocks, follow):
    """`verify` fails by its exit status."""
    *_, top1, mean_precision = follow(*blocks)
    assert "100.0" in top1
    assert "100.0" in mean_precision


@pytest.fixture
def with_camera(shell):
    """Swaps the examples' camera for a clip that is served on the loopback address."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/camera.avi"
        yield lambda block: re.sub(r"rtsp://\S+", url, block)
        server.shutdown()


def test_sources(blocks, follow, with_camera):
    pair(Path("model.onnx"), "left", "right")
    ingot.build("model.onnx", "model.ingot", effort=0)
    Path("list.txt").write_text(blocks[1])
    Path("frames").mkdir()
    for side, value in {"left": 2, "right": 3}.items():
        np.full((1, 4), value, np.float32).tofile(f"frames/0 {side}.raw")
        np.save(f"frames/1 {side}.npy", np.full((1, 4), 2 * value, np.float32))

    follow(with_camera(blocks[0]))
    assert len(Path("labels/0.txt").read_text().splitlines()) == 3
    assert (
        len(rows(Path("boxes.jsonl").read_text())) == len(json.loads(Path("out/boxes.json").read_text())) == 4
    )
    assert {path.name for path in Path("out").iterdir()} == {"drive.mp4", "stream.mp4", "boxes.json"}
    results = {str(path): np.fromfile(path, np.float32)[0] for path in Path("results").glob("*/*")}
    assert results == {
        "results/Result_0/boxes.raw": 5,
        "results/Result_0/scores.raw": 6,
        "results/Result_1/boxes.raw": 10,
        "results/Result_1/scores.raw": 24,
    }


# ---- Python and streams ----


def test_python(blocks, follow, capsys):
    follow(blocks[0])
    text_engine = execute(blocks[1], blocks[2])["engine"]
    assert_sees_the_street(capsys.readouterr().out)
    assert text_engine.inputs[0].shape == (1, 3, 32, 200)
    assert ingot.inspect("resnet50.ingot")["inputs"][0]["opt_shape"] == [4, 3, 224, 224]

    outputs = execute(blocks[3], engine=ingot.load("yolo11n.ingot"), x=street_tensor())["outputs"]
    assert outputs["output0"].shape == (1, 7, 336)
    frames = [np.full((72, 64), 20 * i, np.uint8) for i in range(6)]
    cameras = upgraded(blocks[4], 'pixel_format={"img": "nv12"}', ", scale=255", execute)
    assert execute(cameras, frames=frames, grid=np.load("grid.npy"))["outputs"]["y"].shape == (1, 4, 8, 8)


def test_streams(blocks, follow, with_camera, capsys):
    [found] = follow(with_camera(blocks[0]))
    assert [[each["label"] for each in row["detections"]] for row in rows(found)] == [["car"]] * 12
    execute(blocks[1], frame=street())
    assert_sees_the_street(capsys.readouterr().out)


@pytest.mark.slow
def test_ray(blocks, shell):
    parquet = pytest.importorskip("pyarrow.parquet")
    with local_ray(cpus=9):  # one more than the example's actors, to read with
        execute(*blocks)
    assert [len(found) for found in parquet.read_table("boxes").to_pydict()["detections"]] == [3] * 32


# ---- Measuring ----


@pytest.mark.slow
def test_measuring(blocks, follow):
    Path("detect.py").write_text("import sys; open(sys.argv[1]).close()")
    assert all(follow(*blocks))
    assert "<svg" in Path("report.html").read_text()


@pytest.mark.slow
def test_regressions(blocks, shell):
    """A busy machine would be a true regression, so the old run is made a hundred times slower."""
    record, compare = blocks[0].splitlines()
    shell(record)
    old = json.loads(Path("old.json").read_text())
    old |= {"fps": old["fps"] / 100, "cpu_ms_per_frame": old["cpu_ms_per_frame"] * 100}
    old["latency_ms"]["p50"] *= 100
    Path("old.json").write_text(json.dumps(old))
    shell(compare)


def test_other_programs(blocks, follow, shell):
    shell.define("runner", 'for list; do :; done; wc -l <"$list" >>lengths.txt')
    follow(blocks[0])
    Path("scenario.json").write_text(blocks[1])
    results = rows(
        shell("ingot measure --scenario scenario.json --input-list list.txt --idle-seconds 0 --json")
    )
    assert [(each["name"], each["frames"]) for each in results] == [("cpu", 100), ("npu", 2000)]
    assert Path("lengths.txt").read_text().split() == ["1", "1", "1", "1000", "100", "2000"]


@pytest.mark.slow
def test_streams_benchmark(blocks, follow, shell):
    Path("bench").symlink_to(ROOT / "bench")
    Path(".venv").mkdir()
    Path(".venv/bin").symlink_to(shell.programs)
    briefly = r"\g<0> --rounds 1 --seconds 0.4"  # the last of an option holds
    throughput, paced, idle = follow(*(re.sub(r"streams\.py .*", briefly, block) for block in blocks))
    assert all("| ingot" in table.lower() for table in (throughput, paced))
    assert "of a core" in idle


def test_race(blocks, follow):
    follow(*blocks)


def test_fuzzing(blocks, follow):
    follow(*blocks)


# ---- GPUs and vendors ----


@pytest.mark.slow
@needs_gpu
@needs_double
def test_gpu(blocks, follow, shell):
    """On the test double. That is slow and small, so the model has one kernel and one channel."""
    net = Net()
    net.add("MaxPool", "images", kernel_shape=[1, 1], strides=[32, 32], output="y")
    net.save(Path("yolo11n.onnx"), {"images": ["batch", 1, "height", "width"]})
    shell.environment["LD_LIBRARY_PATH"] = with_double(shell.programs)["LD_LIBRARY_PATH"]
    assert "cuda:0" in follow(*blocks)[0]
    assert json.loads(shell("ingot inspect y.ingot --json"))["device"].endswith("cuda")


def test_gpu_check(blocks, follow):
    follow(*blocks)


@pytest.fixture
def npu_tools(shell, tmp_path):
    (tmp_path / "npus").mkdir()
    shell.add_to_path(make_toolchain(tmp_path / "npus"))
    shell.add_to_path(Path("qnn/bin", QAIRT_SYSTEM).resolve())


@pytest.mark.slow
def test_qualcomm(blocks, follow):
    follow(blocks[0])
    on_device = onnx_runtime(Path("yolo11n.bin"))  # which the stand-in leaves as ONNX
    for number in range(32):
        Path(f"device_output/Result_{number}").mkdir(parents=True)
        picture = cv2.resize(cv2.imread(f"photos/{number}.jpg"), (SIZE, SIZE))
        for name, array in on_device({"images": as_tensor(picture)}).items():
            array.tofile(f"device_output/Result_{number}/{name}.raw")
    follow(blocks[1])


def test_sidecar(blocks, shell):
    shell("ingot build yolo11n.onnx --target qnn:sm8650 --toolchain qnn --precision fp16 -o yolo11n.bin")
    letterboxed = np.full((SIZE, SIZE, 3), 114, np.uint8)
    letterboxed[28:100] = cv2.resize(street(), (SIZE, SIZE))[28:100]  # 1080 of 1920 rows
    outputs = onnx_runtime(Path("yolo11n.bin"))({"images": as_tensor(letterboxed)})
    [dog] = execute(*blocks, outputs=list(outputs.values()))["result"].detections
    assert (dog.label, dog.box) == ("dog", pytest.approx((1200, 780, 1440, 1020), abs=5))


@pytest.mark.slow
def test_hailo(blocks, follow, npu_tools):
    assert "100" in follow(*blocks)[1]
    assert json.loads(Path("yolo11n.hef.json").read_text())["inputs"][0]["pixel_format"] == "nv12"


@pytest.mark.slow
def test_horizon(blocks, follow, shell, npu_tools):
    follow(blocks[0])
    assert all(Path(name).exists() for name in ("yolo11n.bin", "six_camera_bev.hbm.bundle/run.sh", "qat.hbm"))
    Path("script.yaml").write_text(blocks[1])
    options = "--target horizon:bayes-e --calib photos/ --vendor-script script.yaml --prepare-only"
    shell(f"ingot build yolo11n.onnx -o m.bin {options}")
    assert "set_all_nodes_int16" in Path("m.bin.bundle/config.yaml").read_text()


@pytest.mark.slow
def test_switching_from_trtexec(blocks, follow):
    backbone(Path("m.onnx"), "images")
    follow(upgraded(blocks[0], "--resize stretch", " --scale 255", follow))
    ingot.build(backbone(Path("m.onnx"), shape=(1, 3, 8, 8)), "m.ingot", effort=0)
    random_array(1, 3, 8, 8).tofile("x.raw")
    follow(blocks[1])
    assert np.load("out.npz")["y"].shape == (1, 8, 2, 2)


@pytest.mark.slow
def test_switching_from_npu_tools(blocks, follow, npu_tools):
    shutil.copy("yolo11n.onnx", "m.onnx")
    shutil.copy("yolo11n.ingot", "m.ingot")
    follow(*blocks)
    assert all(Path(f"m.{kind}").is_file() for kind in ("hef", "hbm", "bin"))
