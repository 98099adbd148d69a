"""Work of any size. Each function writes `count` of something and gives Ingot's arguments for it."""

import json
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from hostile import Arguments, build, parse, run

PICTURE = b"P6 2 2 255 " + bytes(range(12))


def graph(folder: Path, lines: Iterable[str], results: Iterable[str]) -> Arguments:
    """Reading, planning and one run."""
    weights = f"float[4,4,1,1] w = {{{', '.join(['0.25'] * 16)}}}, float k = {{0.5}}"
    outputs = ", ".join(f"float {name}" for name in results)
    model = parse(f"g (float[1,4,2,2] v0) => ({outputs}) <{weights}> {{ {' '.join(lines)} }}")
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return ["bench", build(folder, model)[1], "--threads=1", "--iterations=1", "--warmup=0", "--json"]


def chain(*steps: str, order: int = 1) -> Callable[[Path, int], Arguments]:
    """The steps in turn, with @ for the result of the last one."""

    def write(folder: Path, count: int) -> Arguments:
        lines = [f"v{i + 1} = {steps[i % len(steps)].replace('@', f'v{i}')}" for i in range(count)]
        return graph(folder, lines[::order], [f"v{count}"])

    return write


def branches(count: int) -> tuple[list[str], list[str]]:
    return [f"b{i} = Elu<alpha = {i}.5>(v0)" for i in range(count)], [f"b{i}" for i in range(count)]


def wide_concat(folder: Path, count: int) -> Arguments:
    lines, names = branches(count)
    return graph(folder, [*lines, f"y = Concat<axis = 1>({', '.join(names)})"], ["y"])


def many_outputs(folder: Path, count: int) -> Arguments:
    lines, names = branches(count // 2)
    lines += [f"{name}_out = Identity({name})" for name in names]
    return graph(folder, lines, [f"{name}_out" for name in names])


def long_lived_values(folder: Path, count: int) -> Arguments:
    """All branches exist at once, and every other one ends first, which leaves the arena full of gaps."""
    lines, names = branches(count // 2)
    lines += [f"v{i + 1} = Sub({name}, v{i})" for i, name in enumerate(names[::2] + names[1::2])]
    return graph(folder, lines, [f"v{len(names)}"])


def distinct_weights(folder: Path, count: int) -> Arguments:
    lines = (
        f"k{i} = Constant<value_float = {i}.5>() w{i} = Mul(w, k{i}) "
        f"c{i} = Conv(v{i}, w{i}) v{i + 1} = Tanh(c{i})"
        for i in range(count // 4)
    )
    return graph(folder, lines, [f"v{count // 4}"])


# ---- Pictures and labels ----


def write_pictures(folder: Path, count: int) -> list[str]:
    (folder / "images").mkdir()
    names = [f"{i}.ppm" for i in range(count)]
    for name in names:
        (folder / "images" / name).write_bytes(PICTURE)
    return names


def images(folder: Path, count: int) -> Arguments:
    write_pictures(folder, count)
    return run(folder, folder / "images", "--threads=1", "--json")


def frames(folder: Path, count: int) -> Arguments:
    line = f"ffmpeg -v error -f lavfi -i color=size=32x32 -c:v mpeg4 -frames:v {count} clip.mp4"
    subprocess.run(line.split(), cwd=folder, check=True)
    return run(folder, folder / "clip.mp4", "--threads=1", "--json")


def class_labels(folder: Path, count: int) -> Arguments:
    (folder / "labels.txt").write_text("".join(f"{name} 1\n" for name in write_pictures(folder, count)))
    return ["eval", *run(folder, "--images", folder / "images", "--labels", folder / "labels.txt")[1:]]


def coco_labels(folder: Path, count: int) -> Arguments:
    """Ten boxes in each picture."""
    names = write_pictures(folder, count // 10)
    labels = {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(names)],
        "categories": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}],
        "annotations": [
            {"image_id": i % len(names), "category_id": 1 + i % 2, "bbox": [0, 0, 1, 1]} for i in range(count)
        ],
    }
    (folder / "labels.json").write_text(json.dumps(labels))
    text = "g (float[1,3,32,32] x) => (float[1,6,8] y) <int64[3] s = {1,6,8}>"
    model = build(folder, parse(text + "{ m = ReduceMean<keepdims = 0>(x)  y = Expand(m, s) }"))[1]
    (folder / "names.txt").write_text("a\nb\n")
    return [
        "eval",
        model,
        "--head=yolov8",
        "--scale=255",
        "--names",
        folder / "names.txt",
        "--images",
        folder / "images",
        "--labels",
        folder / "labels.json",
    ]


CASES: dict[str, Callable[[Path, int], Arguments]] = {
    "convolutions": chain("Conv(@, w)", "Relu(@)", "Add(@, v0)"),
    "nodes_in_reverse": chain("Sin(@)", order=-1),
    "arithmetic": chain("Mul(@, k)", "Add(@, k)"),
    "linear_layers": chain("Conv(@, w)", "Mul(@, k)"),
    "views": chain("Transpose<perm = [0,1,3,2]>(@)", "Identity(@)"),
    **{case.__name__: case for case in (distinct_weights, wide_concat, many_outputs)},
    **{case.__name__: case for case in (long_lived_values, images, frames, class_labels, coco_labels)},
}
