"""One detector for several videos or cameras: python cameras.py ENGINE SOURCE...

OpenCV reads the sources, each on a thread of its own, so a dead one holds up nothing but that thread.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import cv2

import ingot


def watch(engine: ingot.Engine, source: str) -> None:
    title = ingot.redact(source)  # a camera's URL often holds its password
    capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
    if not capture.isOpened():
        raise OSError(f"cannot open {title}")
    number = 0
    while (frame := capture.read()[1]) is not None:
        result = engine.predict(frame, pixel_format="bgr", conf=0.4)
        labels = ", ".join(found.label for found in result.detections) or "nothing"
        sys.stdout.write(f"{title} frame {number}: {labels} (stream {result.stream_id})\n")
        number += 1


def main(path: str, *sources: str) -> None:
    # Ctrl-C closes the engine first, which ends the threads at their next frame.
    with ThreadPoolExecutor(len(sources)) as pool, ingot.load(path, streams=len(sources)) as engine:
        for watching in [pool.submit(watch, engine, source) for source in sources]:
            if error := watching.exception():
                print(error, file=sys.stderr)
    stats = engine.stats()
    print(f"{stats['frames']} frames, {stats['fps']:.1f} a second, p99 {stats['latency_ms']['p99']:.1f} ms")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
