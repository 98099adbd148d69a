"""Times JPEG files' way to boxes, in Ingot and through Ultralytics with ONNX Runtime.

Each side reads, decodes, resizes, runs and suppresses one file after another, with its default threads. The
two take turns over the whole set, and the ratio is the median over the turns. The exit status is 1 if their
boxes differ.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ingot
from oracle import Array
from records import Report, parser_for
from tables import spread

CONFIDENCE = 0.25
TOLERANCES = [2, 2, 2, 2, 0.02, 0]  # of corners in pixels, score and class
PAUSE_S = 0.3  # for one side's spinning threads to fall asleep

Detector = Callable[[Path], Array]  # gives a row for each box, in the order of TOLERANCES


def by_ingot(model: Path) -> Detector:
    with tempfile.TemporaryDirectory() as folder:
        ingot.build(model, Path(folder) / "model.ingot")
        engine = ingot.load(Path(folder) / "model.ingot")

    def detect(path: Path) -> Array:
        found = engine.predict(path, conf=CONFIDENCE).detections
        return np.array([[*d.box, d.score, d.class_id] for d in found]).reshape(-1, len(TOLERANCES))

    return detect


def by_ultralytics(model: Path) -> Detector:
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}  # read on import
    import ultralytics

    yolo = ultralytics.YOLO(model, task="detect")
    return lambda path: np.asarray(yolo.predict(path, conf=CONFIDENCE, verbose=False)[0].boxes.data)


def unmatched(boxes: Array, others: Array) -> int:
    """How many boxes are clear of the threshold and have no counterpart."""
    clear = boxes[boxes[:, 4] > CONFIDENCE + TOLERANCES[4]]
    return sum(not (np.abs(others - box) <= TOLERANCES).all(1).any() for box in clear)


def time_each_ms(detect: Detector, paths: list[Path]) -> float:
    time.sleep(PAUSE_S)
    detect(paths[0])
    start = time.perf_counter()
    for path in paths:
        detect(path)
    return (time.perf_counter() - start) * 1000 / len(paths)


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path, help="an Ultralytics detector, exported to ONNX at a fixed size")
    parser.add_argument("folder", type=Path, help="of JPEG files")
    parser.add_argument("--files", type=int, default=32, help="how many of them to take (default: 32)")
    parser.add_argument("--turns", type=int, default=5, help="default: 5")
    options = parser.parse_args()
    paths = sorted(p for p in options.folder.glob("*") if p.suffix.lower() in {".jpg", ".jpeg"})
    paths = paths[: options.files]
    if not paths:
        parser.error(f"there are no JPEG files in {options.folder}")

    detectors = by_ingot(options.model), by_ultralytics(options.model)
    for path in paths:
        ours, theirs = (detect(path) for detect in detectors)
        if unmatched(ours, theirs) or unmatched(theirs, ours):
            print(f"the boxes differ for {path}", file=sys.stderr)
            return 1
    times = np.array([[time_each_ms(detect, paths) for detect in detectors] for _ in range(options.turns)])
    ours_ms, theirs_ms = np.median(times, axis=0)
    report, speedup = Report(), spread(times[:, 1] / times[:, 0])
    report.add({"Files": len(paths), "Ingot, ms": ours_ms, "Ultralytics, ms": theirs_ms, "Speed-up": speedup})
    report.finish(options.record, "ultralytics", "onnxruntime")
    return 0


if __name__ == "__main__":
    sys.exit(main())
