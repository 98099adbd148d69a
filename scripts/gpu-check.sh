#!/bin/sh
# gpu-check.sh BUILD [MODEL...]: checks the CUDA path on an NVIDIA GPU, then races the models. It installs
# nothing and needs no network. BUILD is a build folder, or a kit from gpu-kit.sh. See docs/gpu.md.
set -u
cd "$(dirname "$0")/.."
build=$(realpath "$1")
shift
python=${GPU_PYTHON:-python3}
data=${INGOT_TEST_DATA:-../shared/data}
export INGOT_LIBRARY="$build/libingot.so" INGOT_COMMAND="$build/ingot" PYTHONPATH="$PWD/python"
export INGOT_TEST_DEVICE=cuda INGOT_GPU_TESTS=all
PATH="$PATH:${CUDA_HOME:-/usr/local/cuda}/bin" # for compute-sanitizer

# NVRTC, cuDNN and cuBLASLt may be only in the toolkit's folder, or in PyTorch's packages.
packaged=$("$python" -c 'import glob, sysconfig
print(":".join(glob.glob(sysconfig.get_path("purelib") + "/nvidia/*/lib")))')
export LD_LIBRARY_PATH="$build/lib${packaged:+:$packaged}:${CUDA_HOME:-/usr/local/cuda}/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
"$INGOT_COMMAND" doctor --json | grep -q '"cuda:0"' || {
    "$INGOT_COMMAND" doctor
    echo "There is no NVIDIA GPU to check." >&2
    exit 1
}
"$python" -c 'import huggingface_hub, onnx, onnxruntime, pytest, safetensors, skimage, torch, xdist' || {
    echo "Install that package for $python, or set GPU_PYTHON to an interpreter that has it." >&2
    exit 1
}

failed=
stage() {
    title=$1
    shift
    echo "==== $title, after $(($(date +%s) - start)) s"
    "$@" || failed="$failed, $title"
}

start=$(date +%s)
stage "kernels and models" "$python" -m pytest -q -n 4 tests/backend/gpu/test_gpu_kernels.py tests/backend/gpu/test_gpu_models.py
if command -v compute-sanitizer >/dev/null; then
    for tool in memcheck racecheck; do
        stage "$tool" env INGOT_GPU_TESTS=quick compute-sanitizer --tool "$tool" --error-exitcode 1 \
            "$python" -m pytest -q tests/backend/gpu/test_gpu_kernels.py -k "not libraries"
    done
else
    echo "==== compute-sanitizer is not on the PATH, so it is skipped"
fi
if [ $# -gt 0 ]; then
    stage race "$python" bench/gpu_race.py "$@"
elif [ -f "$data/models/yolo11n_640.onnx" ]; then
    stage race "$python" bench/gpu_race.py "$data/models/yolo11n_640.onnx" --min-ratio 1.5
else
    "$python" scripts/resnet50.py "$build/resnet50_random.onnx" --random
    stage race "$python" bench/gpu_race.py "$build/resnet50_random.onnx"
fi
[ -z "$failed" ] || { echo "Failed: ${failed#, }" >&2; exit 1; }
echo "Passed, in $(($(date +%s) - start)) s"
