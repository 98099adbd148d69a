"""Writes the demo's photographs from those that come with scikit-image: two to classify, and crops of
others to calibrate with. The cat is by Stefan van der Walt and the coffee by Rachel Michetti, both CC0."""

import argparse
import random
from pathlib import Path

import skimage.data
from PIL import Image, ImageOps

SUBJECTS = {"cat.png": "chelsea.png", "coffee.png": "coffee.png"}
OTHERS = ["astronaut.png", "camera.png", "coins.png", "grass.png", "ihc.png"]
OTHERS += ["motorcycle_left.png", "motorcycle_right.png", "retina.jpg", "rocket.jpg"]
SUBJECT_SIZE = (450, 300)
CROP_COUNT = 64


def random_crop(picture: Image.Image, generator: random.Random) -> Image.Image:
    side = round(min(picture.size) * generator.uniform(0.4, 1))
    left, top = (generator.randint(0, size - side) for size in picture.size)
    return picture.resize((256, 256), box=(left, top, left + side, top + side))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, source = parser.parse_args().folder, Path(skimage.data.data_dir)
    (folder / "calib").mkdir(parents=True, exist_ok=True)
    for name, original in SUBJECTS.items():
        ImageOps.fit(Image.open(source / original), SUBJECT_SIZE).save(folder / name)
    others, generator = [Image.open(source / name).convert("RGB") for name in OTHERS], random.Random(0)
    for number in range(CROP_COUNT):
        random_crop(others[number % len(others)], generator).save(folder / f"calib/{number}.jpg", quality=90)


if __name__ == "__main__":
    main()
