"""The real TensorRT-RTX, which builds without a GPU but runs nothing. `make vendor-test` runs these."""

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import ingot
from tests.support import assert_matches, onnx_runtime
from tests.support.vendors import (
    IMAGENET_OPTIONS,
    assert_obeys_tensorrt_qdq,
    clamped_qdq,
    half_weight_share,
    imagenet_input,
    letterboxed,
    result_of,
    save_samples,
    small_network,
)


@pytest.fixture
def build(command, vendor_tools, tmp_path):
    def run(model, *options, target="tensorrt-rtx"):
        line = ["build", model, "--target", target, "--toolchain", vendor_tools("tensorrt-rtx"), "--json"]
        return command(*line, "-o", tmp_path / "m.engine", *options, timeout=3000)

    return run


def handed_model(folder, precision):
    """The ONNX that the builder got, once it has been checked for that precision."""
    path = folder / ("m.engine.qdq.onnx" if precision == "int8" else "m.engine.fp16.onnx")
    if precision == "int8":
        assert_obeys_tensorrt_qdq(path)
    else:
        assert half_weight_share(path) > 0.95
    return path


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_small_network_builds_with_a_profile(command, build, tmp_path, precision):
    model, samples = small_network(tmp_path / "m.onnx", batch="n"), save_samples(tmp_path / "x.npy")
    calibration = ["--calib", samples] if precision == "int8" else []
    result = result_of(build(model, "--precision", precision, "--batch", "1,4,8", *calibration))
    plan = result_of(command("inspect", tmp_path / "m.engine", "--json"))
    assert (plan["format"], plan["version"]) == ("tensorrt-rtx", result["tool"]["version"])
    x = {"x": np.load(samples)[:3]}
    tolerance = 0.1 if precision == "int8" else 2e-2
    assert_matches(onnx_runtime(handed_model(tmp_path, precision))(x), onnx_runtime(model)(x), tolerance)

    (tmp_path / "m.engine").write_bytes((tmp_path / "m.engine").read_bytes()[:-1])
    assert "cut short" in command("inspect", tmp_path / "m.engine", status=1).stderr


def test_a_mended_qdq_model_builds_for_one_card_without_what_the_release_lacks(build, tmp_path):
    options = ["--tactics", "+7,-JIT_CONVOLUTIONS", "--workspace", "1G", "--dla-core", 0, "--no-tf32"]
    options += ["--preview", "+runtimeActivationResize"]
    process = build(clamped_qdq(tmp_path / "m.onnx", np.uint8(128)), *options, target="tensorrt-rtx:sm89")
    assert process.stderr.count("dropped") == 4
    handed_model(tmp_path, "int8")


def calibration(precision, folder):
    return ["--precision", precision, *(["--calib", folder] if precision == "int8" else [])]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_mobilenet_builds_and_keeps_its_top1(build, data, tmp_path, precision):
    model = data / "models/mobilenetv2.onnx"
    build(model, *IMAGENET_OPTIONS, *calibration(precision, data / "imagenet/calib"))
    runners = [onnx_runtime(path, optimize=True) for path in (model, handed_model(tmp_path, precision))]
    samples = [{"input": imagenet_input(path)} for path in sorted((data / "imagenet/val").iterdir())[:50]]
    same = [len({run(x)["output"].argmax() for run in runners}) == 1 for x in samples]
    print(f"{precision}: {sum(same)} of {len(same)} top-1 answers")
    assert np.mean(same) >= 0.9


def coco_map(model, data, side):
    """mAP50-95 in ONNX Runtime, by COCO's own evaluator, with several classes a box as in `ingot eval`."""
    run, truth, found = onnx_runtime(model, optimize=True), COCO(), []
    truth.dataset = {
        "info": {},
        "images": [],
        "annotations": [],
        "categories": [{"id": i} for i in range(80)],
    }
    for number, path in enumerate(sorted((data / "coco/images/val").iterdir())):
        width, height = Image.open(path).size
        truth.dataset["images"].append({"id": number})
        labels, objects = data / f"coco/labels/val/{path.stem}.txt", truth.dataset["annotations"]
        for kind, *box in map(str.split, labels.read_text().splitlines() if labels.exists() else []):
            x, y, w, h = np.float64(box) * [width, height, width, height]
            place = {"bbox": [x - w / 2, y - h / 2, w, h], "area": w * h, "iscrowd": 0}
            objects.append({"id": len(objects) + 1, "image_id": number, "category_id": int(kind), **place})
        outputs = [run({"images": letterboxed(path, side)})["output0"]]
        for each in ingot.decode(
            outputs, (height, width), task="detect", imgsz=side, conf=0.001, multi_label=True
        ).detections:
            x1, y1, x2, y2 = each.box
            found.append(
                {
                    "image_id": number,
                    "category_id": each.class_id,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "score": each.score,
                }
            )
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * evaluation.stats[0]


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_yolo_builds_with_a_profile_and_keeps_its_map(build, data, tmp_path, precision):
    model = data / "models/yolo11n_dynamic.onnx"
    result = result_of(build(model, "--batch", "1,4,8", *calibration(precision, data / "coco/images/calib")))
    assert [result["inputs"][0][f"{bound}_shape"] for bound in ("min", "opt", "max")] == [
        [n, 3, 480, 480] for n in (1, 4, 8)
    ]
    before, after = (coco_map(path, data, 480) for path in (model, handed_model(tmp_path, precision)))
    print(f"{precision}: mAP {before:.2f} in float and {after:.2f} as built")
    assert before > 30
    assert after >= before - 1
