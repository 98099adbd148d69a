"""The report, as headless Chromium shows it."""

import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import ingot
from tests.support import random_array, save_model

NAMES = ["</script><b>", "\"'><img src=x onerror=alert(1)>{{fps}}&amp;", "</title></svg><!--"]
WIDTH = 1160


class Page(HTMLParser):
    """Each element as (tag, attributes, the text directly after its start, its section's classes)."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.section, self.open = [], [], False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag == "section":
            self.section = dict(attrs)["class"].split()
        self.elements.append([tag, dict(attrs), "", self.section])
        self.open = True

    def handle_endtag(self, _tag):
        self.open = False

    def handle_data(self, data):
        if self.open:
            self.elements[-1][2] += data

    def find(self, wanted, section=None):
        return [
            attributes | {"text": text.strip()}
            for tag, attributes, text, classes in self.elements
            if tag == wanted and (section is None or section in classes)
        ]


@pytest.fixture
def model(tmp_path):
    nodes = [
        make_node("Conv", ["x", "w"], ["a"], NAMES[0], pads=[1] * 4),
        make_node("Conv", ["a", "v"], ["b"], NAMES[1]),
        make_node("CumSum", ["b", "axis"], ["y"], NAMES[2]),  # it has only a reference kernel
    ]
    weights = {"w": random_array(32, 32, 3, 3), "v": random_array(8, 32, 1, 1), "axis": np.int64(1)}
    return save_model(tmp_path / "<i>m.onnx", nodes, {"x": [1, 32, 24, 24]}, ["y"], weights)


def open_in_chromium(path):
    """The page's DOM, and a picture of it."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    picture = path.with_suffix(".png")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={path.parent}/profile", f"--window-size={WIDTH},2400"]
    line = [program, *flags, "--dump-dom", f"--screenshot={picture}", path.as_uri()]
    dom = subprocess.run(line, capture_output=True, text=True, check=True, timeout=300).stdout
    return Page(dom), np.asarray(Image.open(picture).convert("RGB"))


def test_the_page_shows_the_results_and_names_stay_text(model, tmp_path):
    results = ingot.bench(
        model, threads=2, streams=[1, 2], iterations=30, layers=True, report=tmp_path / "r.html"
    )
    [best] = [result for result in results if result["best"]]
    page, picture = open_in_chromium(tmp_path / "r.html")

    assert not page.find("script") + page.find("img") + page.find("iframe")
    links = [
        value
        for _, attributes, *_ in page.elements
        for key, value in attributes.items()
        if key in ("src", "href")
    ]
    assert links == ["data:,"]
    assert not any(word in page.find("style")[0]["text"] for word in ("url(", "@import"))
    assert page.find("h1")[0]["text"] == model.name
    cells = [cell for cell in page.find("td", "layers") if "name" in cell.get("class", "")]
    assert {cell["title"] for cell in cells} >= set(NAMES)
    assert {name["text"] for name in page.find("bdi", "layers")} >= set(NAMES)
    assert [name["text"] for name in page.find("bdi", "fallbacks")] == [NAMES[2]]

    shown = {tile["data-key"]: float(tile["text"]) for tile in page.find("b", "tiles")}
    figures = best | best["latency_ms"]
    assert len(shown) == 5
    assert best["noisy"] == (best["noise_percent"] > 20)
    assert best["noisy"] == any("do not rely" in paragraph["text"] for paragraph in page.find("p"))
    assert shown == pytest.approx({key: figures[key] for key in shown}, rel=0.01, abs=0.006)
    assert len(page.find("tr", "comparison")) == 3
    assert sum(int(title["text"].split()[0]) for title in page.find("title", "latency")) == 30
    assert len(page.find("circle", "roofline")) == 2
    assert len(page.find("polyline", "memory")[0]["points"].split()) > 2
    for section, values in [
        ("streams", [r["fps"] for r in results]),
        ("layers", [x["time_ms"] for x in best["layers"]]),
    ]:
        heights = np.array([float(bar["height"]) for bar in page.find("rect", section)])
        np.testing.assert_allclose(heights, heights.max() * np.array(values) / max(values), atol=1.1)

    for colour in [(0x2F, 0x6F, 0xDB), (0xD6, 0x45, 0x45)]:  # of the bars, and of a fallback
        assert (picture == colour).all(axis=-1).sum() > 50


@pytest.mark.slow
def test_build_reports_on_the_new_engine_and_times_other_streams_for_it(command, model, tmp_path):
    line = ["build", model, "-o", tmp_path / "e.ingot", "--effort", 0, "--threads", 3, "--json"]
    assert len(command(*line, "--report", tmp_path / "new/r.html").stdout.splitlines()) == 1
    page = Page((tmp_path / "new/r.html").read_text())
    assert page.find("h1")[0]["text"] == "e.ingot"
    assert sorted(count["text"] for count in page.find("tspan", "streams")) == ["1", "2", "3"]
    assert "report" not in ingot.inspect(tmp_path / "e.ingot")["config"]
    assert "which this command also uses" in command(*line, "--report", tmp_path / "e.ingot", status=2).stderr


def test_a_single_call_without_arithmetic_still_makes_a_page(tmp_path):
    model = save_model(tmp_path / "m.onnx", [make_node("Identity", ["x"], ["y"])], {"x": [1]}, ["y"])
    ingot.bench(model, iterations=1, warmup=0, threads=1, report=tmp_path / "r.html")
    page = Page((tmp_path / "r.html").read_text())
    assert len(page.find("rect", "latency")) == 1
    values = [value for _, attributes, *_ in page.elements for value in attributes.values()]
    assert not [value for value in values if "–" in value or "nan" in value]  # noqa: RUF001


def test_a_quantized_engine_shows_its_advice(model, tmp_path):
    np.save(tmp_path / "calib.npy", random_array(80, 32, 24, 24))
    built = ingot.build(
        model, tmp_path / "e.ingot", precision="int8", calib=tmp_path / "calib.npy", effort=0, min_snr=0
    )
    [result] = ingot.bench(
        tmp_path / "e.ingot", iterations=3, threads=1, layers=True, report=tmp_path / "r.html"
    )
    page = Page((tmp_path / "r.html").read_text())
    assert [item["text"] for item in page.find("li", "quantization")] == built["int8"]["advice"]
    assert {name["text"] for name in page.find("bdi", "quantization")} == set(NAMES[:2])
    assert page.find("b", "quantization")[0]["text"] == f"{built['int8']['gate']['value']:.1f} dB"
    [layer, *_] = [layer for layer in result["layers"] if layer["precision"] == "int8" and layer["mflop"]]
    assert layer["peak_percent"] == pytest.approx(
        100 * layer["gflop_per_s"] / result["peak_int8_gop_per_s"], rel=1e-4
    )
    assert len([path for path in page.find("path", "roofline") if "roof" in path["class"]]) == 2
