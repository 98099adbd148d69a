#include "base/file_format.h"

#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/path.h"

const FileFormat engine_format = {"an engine", ".ingot .engine .bin"};
const FileFormat onnx_format = {"an ONNX model", ".onnx"};
const FileFormat json_format = {"JSON", ".json"};
const FileFormat html_format = {"a web page", ".html .htm"};
const FileFormat array_format = {"NumPy's arrays", ".npz .npy"};
const FileFormat cache_format = {"a timing cache", ".json .bin .dat"};

/* The endings by which people and programs choose how to open a file. */
static const char telling_endings[] =
    /* models */
    ".ingot .onnx .ort .pt .pth .ckpt .safetensors .pb .tflite .keras .mlmodel .gguf .param "
    ".engine .plan .trt .hef .har .hbm .dlc .rknn "
    /* arrays */
    ".npy .npz .raw .bin .dat .mat .h5 .hdf5 .pkl .pickle .parquet .ply .pcd .nii .db .sqlite "
    /* pictures */
    ".jpg .jpeg .jfif .png .bmp .gif .webp .tif .tiff .ppm .pgm .pbm .pnm .pfm .exr .hdr "
    ".avif .heic .heif .jxl .jp2 .dng .dcm .svg "
    /* video */
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .flv .wmv .asf .ogv .3gp "
    ".h264 .h265 .mjpeg .y4m .yuv "
    /* text and documents */
    ".txt .csv .tsv .json .jsonl .ndjson .yaml .yml .toml .xml .html .htm .md "
    ".pdf .doc .docx .xls .xlsx .py .sh "
    /* archives */
    ".zip .tar .gz .tgz .bz2 .xz .zst .7z";

static bool is_among(const char *ending, const char *endings) {
    size_t length = strlen(ending);
    for (const char *at = endings; length && (at = strchr(at, '.')); at++)
        if (strcspn(at, " ") == length && !strncasecmp(at, ending, length)) return true;
    return false;
}

Status file_format_check_name(const FileFormat *format, const char *path) {
    const char *ending = path_name(path) + path_stem_length(path);
    if (is_among(ending, format->endings) || !is_among(ending, telling_endings)) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s would hold %s, which is not what %s stands for; end the name in %.*s",
                path, format->noun, ending, (int)strcspn(format->endings, " "), format->endings);
}

/* Every release has written these, and files that are copied keep them. */
static const struct {
    const char *text;
    size_t latest_start;
} marks[] = {
    {ENGINE_MAGIC, 0},
    {"\"ingot_timing_cache\":", 8},
    {"\"ingot_sidecar\":", 8},
    {"\x12\x05ingot\x1a", 2}, /* ONNX's producer_name, after the IR version */
    {"<span class=\"brand\">Ingot <span>performance report", MARKED_HEAD_BYTES},
    {"{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n{\"", 0},
};

bool file_format_has_mark(const void *head, size_t size) {
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t length = strlen(marks[i].text), reach = marks[i].latest_start + length;
        if (memmem(head, size < reach ? size : reach, marks[i].text, length)) return true;
    }
    return false;
}
