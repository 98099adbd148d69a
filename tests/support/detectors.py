"""Small detectors with the tails that exporters write, and their right answers by NumPy and OpenCV."""

from dataclasses import dataclass

import cv2
import numpy as np
import onnx

from tests.support.int8 import Net

BOX_WORDS = {"centre": "cx,cy,w,h", "corners": "x1,y1,x2,y2", "origin": "x1,y1,w,h"}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def constant_model(path, *outputs, size=(64, 64), metadata=None):
    """Gives these for any picture, so its graph says nothing of what they mean."""
    net = Net()
    nothing = net.add("Mul", net.add("ReduceMean", "x", keepdims=0), np.float32(0))
    names = [
        net.add("Cast", net.add("Add", np.float32(y), nothing), to=7 if y.dtype == np.int64 else 1)
        for y in map(np.asarray, outputs)
    ]
    return with_metadata(net.save(path, {"x": [1, 3, *size]}, names), metadata)


def with_metadata(path, metadata):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    onnx.save(model, path)
    return path


def ultralytics_metadata(size, names, **others):
    stock = {"author": "Ultralytics", "task": "detect", "stride": 32, "imgsz": list(size)}
    return {**stock, "names": dict(enumerate(names)), **others}


@dataclass
class Detector:
    """Each level is 1x1 convolutions of the picture's cells."""

    family: str = "dfl"  # or distances (YOLO26), anchors (YOLOv5), yolox, yolox-raw, yolov6
    size: tuple = (64, 96)
    strides: tuple = (8, 16, 32)
    classes: int = 3
    form: str = "centre"
    normalized: bool = False
    logits: bool = False
    best_class: bool = False  # a score and a class in place of all scores
    class_first: bool = False
    top: int = 0  # keeps so many rows, which then need no suppression
    transposed: bool = True
    keypoints: tuple = (0, 0)

    @property
    def has_objectness(self):
        return self.family not in ("dfl", "distances")

    @property
    def rows_text(self):
        """The words for --head."""
        if self.family == "yolox-raw":
            return "yolox"
        box = [word + "n" * self.normalized for word in BOX_WORDS[self.form].split(",")]
        if not self.best_class:
            return "rows:" + ",".join([*box, *["objectness"] * self.has_objectness, "scores"])
        words = ["class", "score", *box] if self.class_first else [*box, "score", "class"]
        return "rows:" + ",".join([*words, "no-nms" if self.top else "nms"])

    def weights(self, level, part, channels):
        random = np.random.default_rng([level, len(part), channels])
        gain = {"box": 2, "objectness": 8, "scores": 12, "keypoints": 2}[part]
        weights = np.float32(random.standard_normal((channels, 3)) * gain)
        shift = {"box": 1.5 * (self.family in ("distances", "yolov6")), "scores": -1}.get(part, 0)
        return weights / (4 if part == "box" else 1), np.float32(
            shift - weights.sum(1) / (8 if part == "box" else 2)
        )

    def layers(self):
        """The name and channels of each level's layers."""
        parts = {"box": 64 if self.family == "dfl" else 4}
        if self.family in ("anchors", "yolox", "yolox-raw"):
            parts["objectness"] = 1
        parts["scores"] = self.classes
        if self.keypoints[0]:
            parts["keypoints"] = self.keypoints[0] * self.keypoints[1]
        return parts

    def grid(self, stride):
        return np.float32(np.indices((self.size[0] // stride, self.size[1] // stride)).reshape(2, -1)[::-1])

    # ---- The model ----

    def level_nodes(self, net, level, stride):
        """Corners or centres, and the other columns, each of 1 x K x cells."""
        cells = net.add("AveragePool", "x", kernel_shape=[stride] * 2, strides=[stride] * 2)
        parts = {name: self.weights(level, name, count) for name, count in self.layers().items()}
        if self.family == "anchors":
            parts = {"all": tuple(np.concatenate(each) for each in zip(*parts.values(), strict=True))}
        out = {
            name: net.add("Reshape", net.add("Conv", cells, w[..., None, None], b), np.int64([1, len(b), -1]))
            for name, (w, b) in parts.items()
        }
        if self.family == "anchors":
            bounds = np.cumsum([0, *self.layers().values()])
            out = {name: part(net, out["all"], *bounds[i : i + 2]) for i, name in enumerate(self.layers())}
        if self.family == "yolov6":
            out["objectness"] = np.ones((1, 1, self.grid(stride).shape[1]), np.float32)
        for name in ("objectness", "scores"):
            if isinstance(out.get(name), str) and not self.logits:
                out[name] = net.add("Sigmoid", out[name])
        out["box"] = self.box_nodes(net, out["box"], stride)
        if self.keypoints[0]:
            out["keypoints"] = self.keypoint_nodes(net, out["keypoints"], stride)
        return out

    def box_nodes(self, net, box, stride):
        grid, two = self.grid(stride), np.float32(2)
        if self.family == "yolox-raw":
            return box
        if self.family == "dfl":
            bins = net.add("Transpose", net.add("Reshape", box, np.int64([1, 4, 16, -1])), perm=[0, 2, 1, 3])
            places = np.arange(16, dtype=np.float32).reshape(1, 16, 1, 1) / 4
            box = net.add(
                "Reshape", net.add("Conv", net.add("Softmax", bins, axis=1), places), np.int64([1, 4, -1])
            )
        first, second = part(net, box, 0, 2), part(net, box, 2, 4)
        if self.family in ("dfl", "distances", "yolov6"):
            start, end = net.add("Sub", grid + 0.5, first), net.add("Add", grid + 0.5, second)
            centre, size = net.add("Div", net.add("Add", start, end), two), net.add("Sub", end, start)
        else:
            if self.family == "anchors":
                centre = net.add("Add", net.add("Mul", net.add("Sigmoid", first), two), grid - 0.5)
                size = net.add(
                    "Mul", net.add("Pow", net.add("Mul", net.add("Sigmoid", second), two), two), two
                )
            else:
                centre, size = net.add("Add", first, grid), net.add("Exp", second)
            half = net.add("Div", size, two)
            start, end = net.add("Sub", centre, half), net.add("Add", centre, half)
        pair = {"centre": (centre, size), "corners": (start, end), "origin": (start, size)}[self.form]
        return net.add("Mul", net.add("Concat", *pair, axis=1), np.tile(self.unit(stride), (2, 1)))

    def unit(self, stride):
        return np.float32(stride / np.array(self.size[::-1] if self.normalized else (1, 1)))[:, None]

    def keypoint_nodes(self, net, values, stride):
        points = net.add("Reshape", values, np.int64([1, *self.keypoints, -1]))
        xy = net.add(
            "Mul", net.add("Add", part(net, points, 0, 2, axis=2), self.grid(stride)), self.unit(stride)
        )
        if self.keypoints[1] == 3:
            xy = net.add("Concat", xy, net.add("Sigmoid", part(net, points, 2, 3, axis=2)), axis=2)
        return net.add("Reshape", xy, np.int64([1, self.keypoints[0] * self.keypoints[1], -1]))

    def best_class_nodes(self, net, out):
        scores = net.add("Mul", out["scores"], out["objectness"]) if self.has_objectness else out["scores"]
        best = [
            net.add("ReduceMax", scores, axes=[1]),
            net.add("Cast", net.add("ArgMax", scores, axis=1), to=1),
        ]
        columns = [*best[::-1], out["box"]] if self.class_first else [out["box"], *best]
        table = net.add("Concat", *columns, axis=1)
        if not self.top:
            return table
        net.add("TopK", net.add("Reshape", best[0], np.int64([-1])), np.int64([self.top]))
        net.nodes[-1].output.append("chosen")
        return net.add("Gather", table, "chosen", axis=2)

    def save(self, path, metadata=None, edit=None):
        net = Net()
        levels = [self.level_nodes(net, *each) for each in enumerate(self.strides)]
        order = [name for name in ("box", "objectness", "scores", "keypoints") if name in levels[0]]
        out = {name: net.add("Concat", *(level[name] for level in levels), axis=2) for name in order}
        table = (
            self.best_class_nodes(net, out) if self.best_class else net.add("Concat", *out.values(), axis=1)
        )
        table = net.add("Transpose", table, perm=[0, 1, 2] if self.transposed else [0, 2, 1])
        net.add("Identity", edit(net, table) if edit else table, output="y")
        return with_metadata(net.save(path, {"x": [1, 3, *self.size]}), metadata)

    # ---- Its right answers ----

    def picture(self, seed=0):
        cells = np.random.default_rng(seed).integers(
            0, 256, (self.size[0] // 4, self.size[1] // 4, 3), np.uint8
        )
        return cv2.resize(cells, self.size[::-1], interpolation=cv2.INTER_NEAREST)

    def anchors(self, picture):
        """For each: centre and size in pixels, the scores, and the keypoints."""
        for level, stride in enumerate(self.strides):
            height, width = (side // stride for side in self.size)
            cells = picture.reshape(height, stride, width, stride, 3).mean((1, 3)).reshape(-1, 3) / 255
            out = {
                name: cells @ w.T + b
                for name, count in self.layers().items()
                for w, b in [self.weights(level, name, count)]
            }
            grid, box = self.grid(stride).T, out["box"]
            if self.family == "dfl":
                bins = np.exp(box.reshape(-1, 4, 16))
                box = bins @ np.arange(16) / bins.sum(2) / 4
            if self.family == "anchors":
                box = np.hstack([grid + 2 * sigmoid(box[:, :2]) - 0.5, 8 * sigmoid(box[:, 2:]) ** 2])
            elif "yolox" in self.family:
                box = np.hstack([grid + box[:, :2], np.exp(box[:, 2:])])
            else:
                box = np.hstack([grid + 0.5 + (box[:, 2:] - box[:, :2]) / 2, box[:, :2] + box[:, 2:]])
            scores = sigmoid(out["scores"]) * (sigmoid(out["objectness"]) if "objectness" in out else 1)
            points = out.get("keypoints", np.zeros((len(grid), 0))).reshape(len(grid), *self.keypoints)[
                ..., :2
            ]
            yield box * stride, scores, (points + grid[:, None, : points.shape[2]]) * stride

    def expected(self, picture, conf=0.25, iou=0.7):
        """Rows of corners, score, class and the keypoints' coordinates."""
        boxes, scores, points = (np.concatenate(each) for each in zip(*self.anchors(picture), strict=True))
        best, classes, starts = scores.max(1), scores.argmax(1), boxes[:, :2] - boxes[:, 2:] / 2
        if self.top:
            kept = [i for i in np.argsort(-best)[: self.top] if best[i] > conf]
        else:
            apart = np.hstack([starts + 1e4 * classes[:, None], boxes[:, 2:]])
            kept = list(cv2.dnn.NMSBoxes(apart.tolist(), best.tolist(), conf, iou))
        corners = np.hstack([starts, starts + boxes[:, 2:]]).clip(0, self.size[::-1] * 2)
        points = points.clip(0, self.size[::-1][: points.shape[2]]).reshape(len(best), -1)
        return np.column_stack([corners, best, classes, points])[kept]


def part(net, tensor, start, end, axis=1):
    return net.add("Slice", tensor, *np.int64([[start], [end], [axis]]))


def rows_of(detections):
    return [
        [*d.box, d.score, d.class_id, *(value for point in d.keypoints for value in point[:2])]
        for d in detections
    ]


def assert_same_objects(found, expected):
    """Whatever the order among scores that all but tie."""
    assert len(found) == len(expected) > 0
    found = np.array(rows_of(found))
    limits = np.full(expected.shape[1], 0.02)
    limits[4:6] = 1e-4
    close = (np.abs(found[:, None] - expected[None]) <= limits).all(2)
    assert close.any(0).all()
    assert close.any(1).all()
