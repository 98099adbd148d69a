"""--target horizon, against stand-ins. test_real_horizon.py has the cases for the real hb_mapper."""

import json

import numpy as np
import pytest
import yaml

from tests.support import assert_matches, onnx_runtime, random_array
from tests.support.npus import (
    RECIPE,
    Build,
    make_toolchain,
    read_pictures,
    shapes_of,
    write_camera_model,
    write_model,
    write_pictures,
)

CHIPS = ["bayes-e", "nash-m"]


@pytest.fixture(scope="module")
def toolchain(tmp_path_factory):
    return make_toolchain(tmp_path_factory.mktemp("horizon"))


@pytest.fixture
def build(command, toolchain, tmp_path):
    pictures = write_pictures(tmp_path / "pictures")

    def run(chip, *options, model=None, calib=pictures, status=0):
        model = model or write_camera_model(tmp_path / "camera.onnx")
        given = [
            "--target",
            f"horizon:{chip}",
            "--toolchain",
            toolchain,
            *(["--calib", calib] if calib else []),
        ]
        return Build(command, tmp_path / "out/net", model, *given, *options, status=status)

    return run


def config_of(made):
    return yaml.safe_load((made.bundle / "config.yaml").read_text())


# ---- From ONNX ----


@pytest.mark.parametrize(
    ("chip", "kept"), [("bayes-e", [".quantized.onnx"]), ("nash-m", [".quantized.bc", ".perf.html"])]
)
def test_cameras_are_split_and_take_nv12(build, tmp_path, chip, kept):
    made = build(
        chip, *RECIPE, "--pixel-format", "nv12", model=write_camera_model(tmp_path / "two.onnx", batch=2)
    )
    made.assert_simulates_the_model()
    planes = {"_y": [1, 16, 24, 1], "_uv": [1, 8, 12, 2]} if chip == "nash-m" else {"": [1, 24, 24]}
    keys = ("name", "device_name", "shape", "pixel_format")
    assert [[port[key] for key in keys] for port in made.result["inputs"]] == [
        [name, name + plane, shape, "nv12"]
        for name in ("image_0", "image_1")
        for plane, shape in planes.items()
    ]
    assert made.result["estimate"] == {"fps": 250, "latency_ms": 4}
    assert config_of(made)["compiler_parameters"]["optimize_level"] == "O2"
    assert all(made.beside(suffix).is_file() for suffix in kept)
    assert ("only a stand-in" in made.errors) == (chip == "nash-m")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "options"),
    [
        ("bayes", "--pixel-format yuv444 --color bt601-full --model-color bgr"),
        ("nash-e", "--pixel-format bgr"),
    ],
)
def test_other_formats(build, chip, options):
    build(chip, *RECIPE, *options.split()).assert_simulates_the_model()


def test_an_output_may_be_named_like_an_argument_of_numpys(build, tmp_path):
    text = "(float[1,3,16,24] image) => (float[1,4,16,24] file) { file = Conv(image, w) }"
    model = write_model(tmp_path / "m.onnx", text, w=(4, 3, 1, 1))
    build("bayes", *RECIPE, model=model).assert_simulates_the_model()


def test_each_tool_gets_its_own_kind_of_calibration_data(build, tmp_path):
    pixels = read_pictures(tmp_path / "pictures")[0]
    old = build("bernoulli2", *RECIPE, "--prepare-only", "--effort", "3")
    np.testing.assert_allclose(
        np.fromfile(old.bundle / "calibration/0/000000.f32", np.float32),
        pixels.transpose(2, 0, 1).ravel(),
        atol=1e-3,
    )
    assert config_of(old)["input_parameters"]["norm_type"] == "data_mean_and_scale"
    assert config_of(old)["calibration_parameters"]["cal_data_type"] == "float32"
    assert config_of(old)["compiler_parameters"]["optimize_level"] == "O3"
    new = build("nash-p", *RECIPE, "--prepare-only", "--effort", "3", "--debug", "--jobs", "7")
    normalized = (pixels / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.25]
    np.testing.assert_allclose(
        np.load(new.bundle / "calibration/0/000000.npy"), normalized.transpose(2, 0, 1)[None], atol=1e-5
    )
    settings = {
        "optimize_level": "O2",
        "debug": True,
        "jobs": 7,
        "extra_params": {"input_no_padding": True, "output_no_padding": True},
    }
    assert settings.items() <= config_of(new)["compiler_parameters"].items()


def test_data_of_the_wrong_range_does_not_reach_the_tool(build, tmp_path):
    np.save(
        tmp_path / "pixels.npy", read_pictures(tmp_path / "pictures").transpose(0, 3, 1, 2).astype(np.float32)
    )
    made = build("nash-m", *RECIPE, "--prepare-only", calib=tmp_path / "pixels.npy")
    assert np.abs(np.load(made.bundle / "calibration/0/000000.npy")).max() < 3
    np.save(tmp_path / "unit.npy", np.load(tmp_path / "pixels.npy") / 255)
    assert (
        "0-1"
        in build("bayes-e", "--scale", "1", "--prepare-only", calib=tmp_path / "unit.npy", status=None).errors
    )


@pytest.mark.slow
@pytest.mark.parametrize("chip", CHIPS)
def test_a_fallback_in_the_log_is_reported(build, monkeypatch, chip):
    monkeypatch.setenv("STAND_IN_FAULT", "cpu")
    made = build(chip, *RECIPE, "--samples", "0")
    assert [(found["node"], found["op"], found["fate"]) for found in made.result["findings"]] == [
        ("act", "Relu", "cpu")
    ]
    assert "--strict forbids" in build(chip, *RECIPE, "--samples", "0", "--strict", status=1).errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("chip", "fault", "status", "message"),
    [
        ("bayes-e", "too_large", 3, "255 times the expected magnitude"),
        ("bayes-e", "low_cosine", 3, "output 'near' has a cosine of 0.512"),
        ("nash-m", "low_cosine", 3, "output 'near' has a cosine of 0.512"),
        ("bayes-e", "setuptools", 1, "setuptools<81"),
    ],
)
def test_failures_are_caught(build, monkeypatch, chip, fault, status, message):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    made = build(chip, *RECIPE, "--samples", int(fault == "too_large"), status=status)
    assert message in made.errors
    assert not made.output.exists()


def test_raw_outputs_come_with_their_scales(build):
    made = build("nash-m", *RECIPE, "--raw-io", "--samples", "0")
    assert config_of(made)["model_parameters"]["remove_node_type"] == "Quantize;Dequantize"
    assert made.result["outputs"][0]["quantization"] == {"scale": 0.25, "zero_point": 0}
    assert json.loads(made.beside(".scales.json").read_text())["outputs"][1]["scales"] == [0.25]


def test_a_number_with_an_exponent_stays_a_number(build, tmp_path):
    (tmp_path / "mine.yaml").write_text("compiler_parameters: {small: -1.0e-5, large: 2.5e+20}")
    made = build("bayes-e", *RECIPE, "--prepare-only", "--vendor-script", tmp_path / "mine.yaml")
    assert {"small": -1e-5, "large": 2.5e20}.items() <= config_of(made)["compiler_parameters"].items()


def test_the_users_settings_are_merged(build, tmp_path):
    script = tmp_path / "mine.yaml"
    script.write_bytes(
        b"\xef\xbb\xbf---\r\n# mine\r\ncalibration_parameters: {calibration_type: 'max', "
        b"max_percentile: 0.99995, per_channel: True}\r\n"
        b"model_parameters:\r\n  node_info:\r\n    'a: \"b\"': {'ON': BPU}\r\ncompiler_parameters:\r\n"
    )
    made = build("bayes-e", *RECIPE, "--prepare-only", "--vendor-script", script)
    assert {"calibration_type": "max", "max_percentile": 0.99995, "per_channel": True}.items() <= config_of(
        made
    )["calibration_parameters"].items()
    assert config_of(made)["model_parameters"]["node_info"] == {'a: "b"': {"ON": "BPU"}}
    assert "calibration_type=max" in made.result["accuracy_options"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input_parameters: {norm_type: no_preprocess}", "Ingot sets norm_type"),
        ("calibration_parameters: {calibration_type: skip}", "Ingot sets calibration_type"),
        ("calibration_parameters: {cal_data_dir: ''}", "Ingot sets cal_data_dir"),
        ("compiler_parameter: {jobs: 1}", "is not a section"),
        ("compiler_parameters: {jobs: 1}\ncompiler_parameters: {}", "a key twice"),
        ("a: [", "is not YAML"),
        ("compiler_parameters: &a {x: *a}", "nested too deeply"),
    ],
)
def test_settings_that_would_go_wrong_are_refused(build, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    made = build("nash-m", *RECIPE, "--prepare-only", "--vendor-script", tmp_path / "mine.yaml", status=None)
    assert made.process.returncode in (1, 2)
    assert message in made.errors
    assert "mine.yaml" in made.errors


def test_options_that_would_go_wrong_are_refused(build, tmp_path):
    odd = write_camera_model(tmp_path / "odd.onnx", size="15,24")
    assert (
        "even height"
        in build("bayes-e", *RECIPE, "--pixel-format", "nv12", "--prepare-only", model=odd, status=2).errors
    )
    for options, message in [
        ("--pixel-format yuv444", "only with --color bt601-full"),
        ("--pixel-format nv12 --color bt709-full", "--color may be"),
        ("--pixel-format yuyv", "does not convert yuyv"),
        ("--pixel-format nv12 --source-size 32x48", "leave out --source-size"),
        ("--no-vpu", "is for .bc files"),
    ]:
        assert message in build("nash-m", *RECIPE, *options.split(), status=2).errors
    assert "give --calib" in build("nash-m", *RECIPE, calib=None, status=2).errors


def test_data_for_a_split_input_goes_to_its_parts(build, tmp_path):
    text = "(float[3,3,4,6] image, float[1,1,4,6] gain) => (float[3,3,4,6] y) { y = Mul(image, gain) }"
    model, images = write_model(tmp_path / "model.onnx", text), random_array(2, 3, 3, 4, 6)
    np.save(tmp_path / "gain.npy", random_array(2, 1, 4, 6))

    def prepare(array, status=0):
        np.save(tmp_path / "all.npy", array)
        calib = ["--calib", f"image={tmp_path}/all.npy", "--calib", f"gain={tmp_path}/gain.npy"]
        return build("nash-m", *calib, "--prepare-only", model=model, calib=None, status=status)

    for array in (images, images.reshape(6, 3, 4, 6)):
        np.testing.assert_array_equal(
            np.load(prepare(array).bundle / "calibration/2/000001.npy")[0], images[1, 2]
        )
    assert "the 3 parts of input 'image'" in prepare(images.reshape(3, 2, 3, 4, 6), status=1).errors


def test_six_cameras_become_a_nash_bundle(build, data, tmp_path):
    model, grid = data / "models/six_camera_bev.onnx", np.tanh(random_array(6, 64, 64, 2))
    np.save(tmp_path / "grid.npy", grid)
    made = build(
        "nash-m",
        *RECIPE,
        "--pixel-format",
        "nv12",
        "--calib",
        f"grid={tmp_path}/grid.npy",
        "--samples",
        "0",
        model=model,
    )
    assert shapes_of(made.model().graph.input) == {f"img_{i}": [1, 3, 256, 704] for i in range(6)} | {
        "grid": [6, 64, 64, 2]
    }
    assert config_of(made)["input_parameters"]["input_type_rt"] == "nv12;" * 6 + "featuremap"
    cameras = random_array(6, 3, 256, 704, seed=1)
    feed = {f"img_{i}": cameras[i : i + 1] for i in range(6)} | {"grid": grid}
    assert_matches(onnx_runtime(made.model())(feed), onnx_runtime(model)({"img": cameras, "grid": grid}))


# ---- From quantization-aware training ----


@pytest.fixture
def build_qat(build, tmp_path):
    inputs = [
        {"name": "grid", "shape": [6, 64, 64, 2]},
        {"name": "img", "shape": [6, 3, 256, 704]},
        {"name": "rear", "shape": [1, 3, 64, 64]},
    ]
    (tmp_path / "qat.bc").write_text(
        json.dumps({"inputs": inputs, "outputs": [{"name": "heat", "shape": [1, 10, 64, 64]}]})
    )

    def run(options, chip="nash-m", status=0):
        made = build(chip, *options.split(), model=tmp_path / "qat.bc", calib=None, status=status)
        return made, json.loads(made.output.read_text()) if status == 0 else None

    return run


def test_a_bc_file_goes_through_hbdk4(build_qat):
    made, record = build_qat(
        "--split 1:0 --pixel-format img=nv12 --color 1=bt601-full --mean img=0.5,0.4,0.3 "
        "--std img=0.2 --raw-io --no-vpu --debug --jobs 3 --effort 3"
    )
    steps = [
        ["split", 0],
        ["transpose", [0, 3, 1, 2]],
        ["preprocess", "yuvbt601full2rgb", 255, [0.5, 0.4, 0.3], [0.2] * 3],
        ["convert", "nv12"],
    ]
    cameras = {f"img_{i}_{plane}": steps for i in range(6) for plane in ("y", "uv")}
    assert record.pop("steps") == {"grid": [], **cameras, "rear": []}
    assert record == {
        "march": "nash-m",
        "opt": 2,
        "jobs": 3,
        "debug": True,
        "padded": False,
        "enable_vpu": False,
    }
    assert (made.result["inputs"][2]["name"], made.result["inputs"][2]["shape"]) == (
        "img_0_uv",
        [1, 128, 352, 2],
    )
    assert made.result["outputs"][0]["quantization"]["scale"] == 0.25
    assert (made.result["estimate"]["fps"], made.result["findings"]) == (40, [])
    assert all(
        made.beside(suffix).is_file()
        for suffix in (".quantized.bc", ".advice.json", ".perf.html", ".scales.json")
    )


def test_a_yuv_mode_is_only_for_yuv_frames(build_qat):
    made, record = build_qat(
        "--pixel-format bgr --scale 255 --pixel-format rear=yuv444 --scale rear=127.5 --mean rear=1 "
        "--raw-io=heat"
    )
    assert record["steps"]["img_5"][-1] == ["preprocess", "bgr2rgb", 255, [0] * 3, [1] * 3]
    assert record["steps"]["rear"][-1] == ["preprocess", "yuvbt601video2rgb", 1, [127.5] * 3, [127.5] * 3]
    assert [port["type"] for port in made.result["inputs"]] == ["float32"] + ["int8"] * 7
    assert "minus 128" in made.errors
    _, record = build_qat("--pixel-format nv12 --scale 255 --vendor-arg compile=--yuv-model")
    assert record["steps"]["rear_y"][-2][1] == "skip"


def test_hbdk4s_fallback_and_wrong_options_are_reported(build_qat, monkeypatch):
    assert (
        "it has 0 'grid', 1 'img', 2 'rear'"
        in build_qat("--pixel-format 3=nv12 --scale 255", status=1)[0].errors
    )
    assert "which is no image" in build_qat("--mean grid=0.5", status=1)[0].errors
    assert "does not apply to a .bc file" in build_qat("--end heat", status=2)[0].errors
    assert "no tool for horizon:bayes-e" in build_qat("", chip="bayes-e", status=2)[0].errors
    monkeypatch.setenv("STAND_IN_FAULT", "cpu")
    assert "native::GridSample" in build_qat("--strict", status=1)[0].errors
