"""What INT8 with default settings costs in accuracy, on images that calibration has not seen.

With --labels the models are detectors, scored by mAP. Otherwise they are classifiers, scored by how often
their top class is the float model's. Each build after the first takes the calibration images in another
order, which shows how much of a difference is chance. NAME.json beside NAME.onnx holds further build options.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import ingot
from harness import config_beside, positive
from records import Report, parser_for
from tables import Row


def build(model: Path, engine: Path, options: argparse.Namespace, calib: list[Path] | None = None) -> Path:
    task, precision = None if options.labels else "classify", "int8" if calib else "fp32"
    ingot.build(
        model, engine, config=config_beside(model), task=task, effort=0, precision=precision, calib=calib
    )
    return engine


def int8_engines(model: Path, engine: Path, options: argparse.Namespace) -> Iterator[Path]:
    images = sorted(options.calib.iterdir())
    for seed in range(options.builds):
        yield build(model, engine, options, images)
        random.Random(seed).shuffle(images)


def detector_scores(exact: Path, quantized: Iterator[Path], options: argparse.Namespace) -> Row:
    before = ingot.eval(exact, options.images, options.labels)
    after = [ingot.eval(engine, options.images, options.labels) for engine in quantized]
    maps, boxes = ([scores[key] for scores in after] for key in ("map50_95_percent", "boxes_over_25"))
    return {
        "Float mAP": before["map50_95_percent"],
        "INT8 mAP": f"{fmean(maps):.1f} ({min(maps):.1f} to {max(maps):.1f})",
        "Float boxes": before["boxes_over_25"],
        "INT8 boxes": f"{fmean(boxes):.0f} ({min(boxes)} to {max(boxes)})",
    }


def classifier_scores(exact: Path, quantized: Iterator[Path], options: argparse.Namespace) -> Row:
    def answers(path: Path) -> list[int]:
        with ingot.load(path) as engine:
            return [engine.predict(image).classes[0].class_id for image in sorted(options.images.iterdir())]

    before = answers(exact)
    same = [a == b for engine in quantized for a, b in zip(before, answers(engine), strict=True)]
    return {"Same top-1, %": 100 * fmean(same)}


def main() -> None:
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL.onnx")
    add("--calib", type=Path, required=True, metavar="FOLDER", help="of calibration images")
    add("--images", type=Path, required=True, metavar="FOLDER", help="of test images")
    add("--labels", type=Path, metavar="PATH", help="their boxes, as for ingot eval")
    add("--builds", type=positive, default=1, help="default: 1")
    options, report = parser.parse_args(), Report()
    scores_of = detector_scores if options.labels else classifier_scores
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder:
            exact, engine = build(model, Path(folder, "float.ingot"), options), Path(folder, "int8.ingot")
            row: Row = {
                "Model": model.stem,
                "Calibration images": len(list(options.calib.iterdir())),
                "Test images": len(list(options.images.iterdir())),
                "Builds": options.builds,
                **scores_of(exact, int8_engines(model, engine, options), options),
                "Size over the ONNX file's": engine.stat().st_size / model.stat().st_size,
            }
        report.add(row)
    report.finish(options.record)


if __name__ == "__main__":
    main()
