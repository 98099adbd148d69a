"""What a vendor's build does to the files that are already beside its output, and in its bundle."""

import os

import pytest

from tests.support.results import as_a_copy, contents
from tests.support.vendors import environment, install_qairt, save_samples, small_network


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return install_qairt(tmp_path_factory.mktemp("qairt"))


@pytest.fixture
def build(command, sdk, tmp_path):
    model = small_network(tmp_path / "m.onnx")
    (tmp_path / "out").mkdir()

    def run(options="--precision fp16", status=0):
        line = [
            "build",
            model,
            "--target",
            "qnn:sm8650",
            "--toolchain",
            sdk,
            "--samples",
            0,
            "-o",
            "out/m.bin",
        ]
        return command(*line, *options.split(), status=status, cwd=tmp_path, env=environment(tmp_path))

    return run


@pytest.mark.parametrize("suffix", ["", ".json", ".log", ".reference.ingot", ".dlc"])
def test_a_file_in_the_way_is_refused_before_the_compiler_runs(build, tmp_path, suffix):
    mine = tmp_path / f"out/m.bin{suffix}"
    mine.write_text("mine")
    assert f"out/m.bin{suffix} exists" in build(status=2).stderr
    assert mine.read_text() == "mine"
    assert not (tmp_path / "calls.jsonl").exists()


@pytest.mark.slow
def test_a_sidecar_vouches_for_files_without_stamps_and_none_stays_behind(build, tmp_path):
    out = tmp_path / "out"
    build(f"--calib {save_samples(tmp_path / 'samples.npy')}")
    assert "m.bin.qdq.onnx" in contents(out)
    as_a_copy(*out.iterdir(), out / "m.bin.json")
    build()
    assert set(contents(out)) == {"m.bin" + end for end in ("", ".json", ".log", ".dlc", ".reference.ingot")}

    (out / "m.bin").unlink()
    (out / "m.bin").write_text("compiled by hand")
    os.utime(out / "m.bin.json", (0, 0))
    assert "--force" in build(status=2).stderr
    build("--precision fp16 --force")


def test_work_in_a_bundle_is_the_users(build, tmp_path):
    line, bundle = "--precision fp16 --prepare-only", tmp_path / "out/m.bin.bundle"
    build(line)
    build(line)
    with (bundle / "run.sh").open("a") as script:
        script.write("# my own flags\n")
    later = (bundle / "run.sh").stat().st_mtime + 1
    os.utime(bundle / "run.sh", (later, later))
    before = contents(bundle)
    assert "run.sh has been changed" in build(line, status=2).stderr
    assert contents(bundle) == before
    build(line + " --force")
    assert "my own" not in (bundle / "run.sh").read_text()
