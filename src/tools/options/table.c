#include "tools/options/table.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/pool.h"

enum {
    /* The tools that take a model, and so all the options that describe one. */
    COMPILING =
        TOOL_BUILD | TOOL_RUN | TOOL_VERIFY | TOOL_EVAL | TOOL_BENCH | TOOL_INSPECT | TOOL_EXPORT | TOOL_OPEN,
    REPEATS = 1
};

#define LARGEST 1e30

static const char files[] = "Files", decoding[] = "Decoding", video[] = "Video", comparing[] = "Comparing",
                  timing[] = "Timing", load[] = "Load", shapes[] = "Shapes",
                  expects[] = "What the model expects: (pixel / scale - mean) / std",
                  returns[] = "What the model returns", tuning[] = "Tuning", general[] = "General";

static const char precision[] = "Precision", edits[] = "Edits", supplied[] = "What the caller supplies",
                  vendors[] = "Vendors' compilers (docs/vendors.md)";

/* clang-format off */
static const OptionSpec table[] = {
    {{"model", "MODEL", "An ONNX file, or an Ultralytics .pt file or model name"}, TOOL_BUILD, STAGE_BOTH},
    {{"engine", "ENGINE", "An engine file, or an ONNX model"}, TOOL_RUN | TOOL_VERIFY | TOOL_EVAL | TOOL_INSPECT | TOOL_EXPORT},
    {{"model", "MODEL", "The ONNX model that it was built from (default: ENGINE, if that is one)"}, TOOL_VERIFY},
    {{"engines", "ENGINE", "Engine files or ONNX models", NULL, 0, REPEATS}, TOOL_BENCH},
    {{"command", "COMMAND", "The program and its arguments, after --. No shell is involved", NULL, 0, REPEATS},
     TOOL_MEASURE, STAGE_CALL, OPTION_ARGUMENT},
    {{"sources", "SOURCE", "Images, videos, folders of them, stream URLs, or the inputs as .npy, .npz or .raw", NULL, 0, REPEATS}, TOOL_RUN},

    {{"output", "FILE", "The engine to write (default: the model's name with .ingot or the vendor's ending, here)", files, 'o'}, TOOL_BUILD},
    {{"output", "FILE.onnx", "The model to write", files, 'o'}, TOOL_EXPORT},
    {{"with_recipe", NULL, "Put each recipe into the model as ordinary operators, so that it takes uint8 frames", files},
     TOOL_EXPORT, STAGE_CALL, OPTION_FLAG},
    {{"input", "[INPUT=]FILE", "A .npy or .raw file for one input, or a .npz file keyed by input name", files, 0, REPEATS},
     TOOL_RUN},
    {{"input", "[INPUT=]FILE", "Time these in place of samples: images, folders or video, or tensors as for run", files, 0, REPEATS},
     TOOL_BENCH},
    {{"report", "FILE.html", "Write a page with latency, throughput, layers, roofline and memory", files}, TOOL_BUILD | TOOL_BENCH},
    {{"trace", "FILE.json", "Write a timeline of the calls and layers, for Perfetto", files}, TOOL_BENCH},
    {{"input_list", "FILE", "One inference on each line: a file, or INPUT:=FILE for each input", files}, TOOL_RUN},
    {{"output_dir", "DIR", "Write each inference's outputs there as float32, in Result_N/NAME.raw", files}, TOOL_RUN},
    {{"save", "FILE.npz", "Write the output tensors, keyed by name", files}, TOOL_RUN},
    {{"save_labels", "DIR", "Write a YOLO label file there for each image or frame", files}, TOOL_RUN},
    {{"save_coco", "FILE.json", "Write all detections as a COCO results file", files}, TOOL_RUN},
    {{"draw", "DIR", "Write each image or video there with its results drawn on it", files}, TOOL_RUN},
    {{"data", "PATH", "Images, a video, a folder, an input list, or [INPUT=]FILE as .npy or .npz", files, 0, REPEATS}, TOOL_VERIFY},
    {{"outputs", "PATH", "A device's outputs, to check in place of the engine's: Result_N/NAME.raw, .npy or .npz", files},
     TOOL_VERIFY},
    {{"reference", "PATH", "The training code's outputs, to check against in place of the model's", files}, TOOL_VERIFY},
    {{"images", "DIR", "The labelled images, there or in folders below", files}, TOOL_EVAL},
    {{"labels", "PATH", "A list of images and classes, a folder of YOLO text files, or COCO JSON (default: a folder for each class)",
      files}, TOOL_EVAL},
    {{"python", "PROGRAM", "The Python that has Ultralytics (default: that of Ingot's virtual environment, or python3)", files}, TOOL_BUILD | TOOL_DOCTOR},

    {{"conf", "SCORE", "Keep detections that score above this (default: 0.25; eval: 0.001)", decoding},
     TOOL_RUN | TOOL_EVAL | TOOL_BENCH, STAGE_CALL, OPTION_REAL, 0, 1},
    {{"iou", "SHARE", "Drop a box that overlaps a better one by more than this (default: 0.7)", decoding},
     TOOL_RUN | TOOL_EVAL | TOOL_BENCH, STAGE_CALL, OPTION_REAL, 0, 1},
    {{"max_det", "N", "The most detections in an image (default: 300)", decoding},
     TOOL_RUN | TOOL_EVAL | TOOL_BENCH, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"classes", "A,B,...", "Keep only these classes, by number or name", decoding, 0, REPEATS}, TOOL_RUN},
    {{"top_k", "N", "How many classes a classifier reports (default: 5)", decoding},
     TOOL_RUN, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},

    {{"max_frames", "N", "Stop each video after this many frames", video}, TOOL_RUN, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"timeout", "S", "How long a URL may give no frame (default: 10)", video}, TOOL_RUN, STAGE_CALL, OPTION_REAL, 0.001, 1e6},
    {{"reconnects", "N", "How many times in a row a lost live source is tried again (default: 5)", video},
     TOOL_RUN, STAGE_CALL, OPTION_INTEGER, 0, INT32_MAX},

    {{"min_cosine", "X", "The lowest cosine that passes (default: 0.9999 in float32; the result says)", comparing},
     TOOL_VERIFY, STAGE_CALL, OPTION_REAL, -1, 1},
    {{"max_error", "SHARE", "The largest error that passes, as a share of its channel's range (default: 0.001, likewise)",
      comparing}, TOOL_VERIFY, STAGE_CALL, OPTION_REAL, 0, LARGEST},
    {{"max_noise", "SHARE", "The largest norm of an output's error over its own (default: 0.2 if quantized and without a task)",
      comparing}, TOOL_VERIFY, STAGE_CALL, OPTION_REAL, 0, LARGEST},
    {{"max_drift", "POINTS", "The most that classes, boxes and scores may drift (default: 4 if quantized)", comparing},
     TOOL_VERIFY, STAGE_CALL, OPTION_REAL, 0, 100},
    {{"min_agreement", "PERCENT", "The fewest answers that both sides must share (default: 80 if quantized)", comparing},
     TOOL_VERIFY, STAGE_CALL, OPTION_REAL, 0, 100},
    {{"samples", "N", "Stop after this many samples", comparing}, TOOL_VERIFY, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"layers", NULL, "Show every layer's error, even if the outputs match", comparing}, TOOL_VERIFY, STAGE_CALL, OPTION_FLAG},

    {{"iterations", "N", "Stop after this many timed calls", timing},
     TOOL_BENCH, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"seconds", "S", "Stop after this long (default: 3, unless --iterations is given)", timing},
     TOOL_BENCH, STAGE_CALL, OPTION_REAL, 0.001, 1e6},
    {{"warmup", "N", "Untimed calls on each stream (default: up to 10, for at most a second)", timing},
     TOOL_BENCH, STAGE_CALL, OPTION_INTEGER, 0, INT32_MAX},
    {{"layers", NULL, "Also time each layer", timing}, TOOL_BENCH, STAGE_CALL, OPTION_FLAG},
    {{"stages", NULL, "Time whole sample frames of --source-size (default: 720x1280): recipe, inference and decoding", timing},
     TOOL_BENCH, STAGE_CALL, OPTION_FLAG},
    {{"fps", "RATE", "Feed frames at this rate in all, as cameras do; latency counts from when each was due", timing},
     TOOL_BENCH, STAGE_CALL, OPTION_REAL, 0.001, 1e6},
    {{"baseline", "FILE.json", "Exit with status 3 if slower than this earlier --json output, beyond the noise", timing}, TOOL_BENCH},
    {{"max_slowdown", "PERCENT", "The slowdown that passes even without noise (default: 5)", timing},
     TOOL_BENCH, STAGE_CALL, OPTION_REAL, 0, 100000},
    {{"estimate", NULL, "Predict each layer's time from this machine's peak and bandwidth, without a run", timing},
     TOOL_INSPECT, STAGE_CALL, OPTION_FLAG},

    {{"frames", "N", "How many frames the program processes; it also replaces {frames} in the command", timing},
     TOOL_MEASURE, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"input_list", "FILE", "Make this list absolute, repeat it up to N frames and put it where {input_list} stands", timing},
     TOOL_MEASURE},
    {{"separate_startup", NULL, "Also run on one frame, to tell start-up from the cost of a frame", timing},
     TOOL_MEASURE, STAGE_CALL, OPTION_FLAG},
    {{"scenario", "FILE.json", "Measure a list of commands, each with argv and optionally name, note, env and frames", timing},
     TOOL_MEASURE},
    {{"env", "NAME=VALUE", "Set a variable for the program", timing, 0, REPEATS}, TOOL_MEASURE},
    {{"timeout", "S", "End a program, and all that it started, after this long", timing},
     TOOL_MEASURE, STAGE_CALL, OPTION_REAL, 0.001, 1e6},
    {{"idle_seconds", "S", "How long to watch the idle machine first (default: 1)", timing},
     TOOL_MEASURE, STAGE_CALL, OPTION_REAL, 0, 3600},

    {{"threads", "N", "Threads over all streams (default: one for each core granted)", load},
     COMPILING & ~TOOL_BENCH, STAGE_BOTH, OPTION_INTEGER, 0, POOL_MAX_THREADS},
    {{"streams", "N", "How many calls run at once (default: 1)", load},
     COMPILING & ~TOOL_BENCH, STAGE_BOTH, OPTION_INTEGER, 0, POOL_MAX_THREADS},
    {{"threads", "N,...", "Threads over all streams; each of up to 8 numbers is tried (default: one for each core granted)", load},
     TOOL_BENCH, STAGE_CALL, OPTION_INTEGERS, 0, POOL_MAX_THREADS, INGOT_MAX_RANK},
    {{"streams", "N,...", "How many calls run at once, likewise (default: 1)", load},
     TOOL_BENCH, STAGE_CALL, OPTION_INTEGERS, 0, POOL_MAX_THREADS, INGOT_MAX_RANK},
    {{"batches", "N,...", "Frames in a call, likewise (default: what the engine was tuned for)", load},
     TOOL_BENCH, STAGE_CALL, OPTION_INTEGERS, 1, INT32_MAX - 1, INGOT_MAX_RANK},
    {{"device", "cpu|cuda[:N]|opencl[:N]", "Where the engine runs (default: where it was built for, or the CPU)", load},
     COMPILING, STAGE_BOTH},
    {{"strict", NULL, "For a GPU or a vendor's chip: fail rather than leave a layer to the CPU", load}, COMPILING, STAGE_BUILD, OPTION_FLAG},
    {{"queue_size", "N", "How many submitted calls can wait (default: two batches for each stream)", load},
     TOOL_OPEN, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"when_full", "block|fail|drop-oldest", "What submitting to a full queue does (default: block)", load},
     TOOL_OPEN, STAGE_CALL, OPTION_CHOICE},
    {{"max_batch", "N", "Run up to this many waiting frames as one batch (default: 1, or the engine's most with the next)", load},
     TOOL_RUN | TOOL_OPEN, STAGE_CALL, OPTION_INTEGER, 1, INT32_MAX},
    {{"batch_wait_ms", "MS", "How long a frame waits for others to join its batch (default: 0)", load},
     TOOL_RUN | TOOL_OPEN, STAGE_CALL, OPTION_REAL, 0, 1e9},
    {{"max_memory", "SIZE", "Fail rather than use more (default: what the machine or cgroup has)", load},
     COMPILING, STAGE_CALL, OPTION_BYTES},

    {{"shape", "[INPUT=]1x3xHxW", "Fix an input's shape or, with the next two, tune for it", shapes, 0, REPEATS},
     COMPILING, STAGE_BOTH, OPTION_SHAPE, .per_input = true},
    {{"min_shape", "[INPUT=]SHAPE", "The smallest shape to accept", shapes, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_SHAPE, .per_input = true},
    {{"max_shape", "[INPUT=]SHAPE", "The largest shape to accept", shapes, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_SHAPE, .per_input = true},
    {{"imgsz", "N|HxW", "The height and width of the image inputs", shapes},
     COMPILING, STAGE_BOTH, OPTION_INTEGERS, 1, INT32_MAX - 1, 2},
    {{"batch", "N|MIN,MAX|MIN,OPT,MAX", "A fixed batch size, or a range that is tuned for OPT or else MAX", shapes},
     COMPILING, STAGE_BOTH, OPTION_INTEGERS, 0, INT32_MAX - 1, 3},

    {{"start", "NAME,...", "Cut the model so that these tensors, or these nodes' inputs, are its inputs", edits, 0, REPEATS},
     COMPILING, STAGE_BUILD},
    {{"end", "NAME,...", "Cut the model so that these tensors, or these nodes' outputs, are its outputs", edits, 0, REPEATS},
     COMPILING, STAGE_BUILD},
    {{"split", "INPUT:AXIS", "Take INPUT_0, INPUT_1, ... in place of an input, one for each position on the axis", edits, 0, REPEATS},
     COMPILING, STAGE_BUILD},
    {{"raw_io", "[=NAME,...]", "Take and return a quantized model's own integers, at every input and output that has them or at these", edits, 0, REPEATS},
     COMPILING, STAGE_BUILD},

    {{"pixel_format", "rgb|bgr|rgba|gray|nv12|nv21|i420|yuyv|yuv444",
      "Take uint8 frames as tensors, and apply the recipe to them", supplied, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},
    {{"color", "bt601-limited|bt601-full|bt709-limited|bt709-full",
      "The matrix and range of YUV frames that do not say (default: the first)", supplied, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},
    {{"source_size", "[INPUT=]HxW", "Fix the size of those frames (default: any; in an export, the model's)", supplied, 0, REPEATS},
     COMPILING, STAGE_BOTH, OPTION_INTEGERS, 1, INT32_MAX - 1, 2, true},
    {{"layout", "nchw|nhwc", "The axes of the caller's tensors (default: the model's)", supplied, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},

    {{"resize", "stretch|letterbox|crop", "How an image is fitted to the input (default: stretch)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},
    {{"interpolation", "bilinear|antialias|bicubic|nearest",
      "OpenCV's bilinear (the default), Pillow's bilinear (the default for crop), or Pillow's bicubic", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},
    {{"crop_ratio", "SHARE", "How much of the shorter side a crop keeps (default: 1)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_REAL, 0.01, 1, .per_input = true},
    {{"pad_value", "PIXEL", "What a letterbox pads with (default: 114)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_REAL, 0, 255, .per_input = true},
    {{"pad_align", "center|top-left", "Where a letterbox puts the image (default: center)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},
    {{"scale", "X", "What pixels are divided by (default: 255, or 1 for an integer input)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_REAL, 1 / LARGEST, LARGEST, .per_input = true},
    {{"mean", "A,B,C", "One value, or one for each of the model's channels (default: 0)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_REALS, -LARGEST, LARGEST, 3, true},
    {{"std", "A,B,C", "One value, or one for each of the model's channels (default: 1)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_REALS, 1 / LARGEST, LARGEST, 3, true},
    {{"model_color", "rgb|bgr|gray", "The model's channels (default: rgb, or gray for one)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},
    {{"model_layout", "nchw|nhwc", "The model's axes (default: told from its shape)", expects, 0, REPEATS},
     COMPILING, STAGE_BUILD, OPTION_CHOICE, .per_input = true},

    {{"task", "classify|detect|segment|pose|obb|semantic|none", "How the outputs are decoded", returns},
     COMPILING, STAGE_BUILD, OPTION_CHOICE},
    {{"names", "FILE", "Class names: one on each line, or JSON, or a data set's YAML", returns},
     COMPILING, STAGE_BUILD, OPTION_NAMES},

    {{"precision", "fp32|fp16|int8", "The arithmetic (default: fp16 on a GPU; fp32 on a CPU, where fp16 only stores weights in half)", precision},
     COMPILING, STAGE_BUILD, OPTION_CHOICE},
    {{"no_tf32", NULL, "On CUDA, keep float32 products off the tensor cores, which round their factors to 11 bits", precision},
     COMPILING, STAGE_BUILD, OPTION_FLAG},
    {{"calib", "[INPUT=]PATH", "Typical samples for int8: images, a video, .npy, .npz, a folder of those or for each input, or an input list",
      precision, 0, REPEATS}, COMPILING, STAGE_BUILD},
    {{"calib_method", "auto|minmax|percentile|mse|entropy", "How each tensor's range is chosen (default: auto)", precision},
     COMPILING, STAGE_BUILD, OPTION_CHOICE},
    {{"keep_float", "PATTERN", "Leave layers in float: a node's name, a part of it, or a pattern with * and ?", precision, 0, REPEATS},
     COMPILING, STAGE_BUILD},
    {{"labels", "PATH", "Ground truth as for eval, so that the build measures true top-1 or mAP", precision}, TOOL_BUILD, STAGE_BOTH},
    {{"images", "DIR", "The labelled images (default: those that are held out of --calib)", precision}, TOOL_BUILD, STAGE_BOTH},
    {{"max_loss", "POINTS", "The most top-1 or mAP to lose (default: 1) or, without labels, the most drift (default: 2)", precision},
     COMPILING, STAGE_BUILD, OPTION_REAL, 0, 100},
    {{"min_snr", "DB", "The least signal-to-noise ratio of the outputs (default: 20, and only without a task)", precision},
     COMPILING, STAGE_BUILD, OPTION_REAL, -200, 1000},

    {{"effort", "0..3", "How hard kernels are timed; 0 times nothing (default: 2 for build, else 0)", tuning},
     COMPILING, STAGE_BUILD, OPTION_INTEGER, 0, 3},
    {{"tactics", "+A,-B", "Allow or forbid kernels by name; -all leaves the plain ones", tuning},
     COMPILING, STAGE_BUILD},
    {{"workspace", "SIZE", "The most scratch memory that a layer may use on one thread", tuning},
     COMPILING, STAGE_BUILD, OPTION_BYTES},
    {{"timing_cache", "FILE", "Take timings from this file, and add new ones to it", tuning}, COMPILING, STAGE_BUILD},

    {{"target", "VENDOR[:CHIP]", "Compile with a vendor's tools: tensorrt, tensorrt-rtx, qnn:sm8650, hailo:hailo8, horizon:bayes-e, ...",
      vendors}, TOOL_BUILD, STAGE_BOTH},
    {{"target", "VENDOR[:CHIP]", "List the nodes that this chip would reject or leave to its CPU", vendors}, TOOL_INSPECT},
    {{"target", "VENDOR[:CHIP]", "Time a vendor's file with that vendor's runner", vendors}, TOOL_BENCH},
    {{"toolchain", "DIR", "Where the vendor's tools are: a Python environment, an SDK or a folder of programs (default: PATH)",
      vendors, 0, REPEATS}, TOOL_BUILD | TOOL_BENCH | TOOL_DOCTOR},
    {{"route", "NAME", "Which of the vendor's tools to use (default: the first that is installed)", vendors}, TOOL_BUILD, STAGE_BOTH},
    {{"prepare_only", NULL, "Stop once the bundle is written, to compile it on another machine", vendors},
     TOOL_BUILD, STAGE_CALL, OPTION_FLAG},
    {{"keep_work", NULL, "Keep the bundle, with all that the tools wrote there, after a success too", vendors},
     TOOL_BUILD, STAGE_CALL, OPTION_FLAG},
    {{"jobs", "N", "How many processes the vendor's compiler may use (default: one for each core granted)", vendors},
     TOOL_BUILD, STAGE_CALL, OPTION_INTEGER, 1, POOL_MAX_THREADS},
    {{"vendor_arg", "STAGE=ARG", "Add one argument to a stage's command; the bundle's run.sh shows the stages", vendors, 0, REPEATS},
     TOOL_BUILD | TOOL_BENCH, STAGE_BOTH},
    {{"vendor_script", "FILE", "Settings in the vendor's own format, added to Ingot's", vendors}, TOOL_BUILD, STAGE_BOTH},
    {{"drop_scales", NULL, "Discard a quantized model's scales, so that it can be calibrated again", vendors},
     TOOL_BUILD | TOOL_INSPECT, STAGE_BUILD, OPTION_FLAG},
    {{"samples", "N", "How many samples go through the vendor's simulator; 0 skips it (default: 2)", vendors},
     TOOL_BUILD, STAGE_CALL, OPTION_INTEGER, 0, INT32_MAX},
    {{"min_cosine", "X", "The lowest cosine between the simulator and the float model that passes (default: 0.9)", vendors},
     TOOL_BUILD, STAGE_CALL, OPTION_REAL, -1, 1},
    {{"preview", "+A,-B", "TensorRT: turn preview features on or off", vendors}, TOOL_BUILD, STAGE_BUILD},
    {{"dla_core", "N", "TensorRT: run on this DLA core", vendors}, TOOL_BUILD | TOOL_BENCH, STAGE_BOTH, OPTION_INTEGER, 0, 63},
    {{"no_gpu_fallback", NULL, "TensorRT: fail rather than move a layer from the DLA to the GPU", vendors},
     TOOL_BUILD, STAGE_BUILD, OPTION_FLAG},
    {{"no_vpu", NULL, "Horizon nash: keep operators off the vector unit", vendors}, TOOL_BUILD, STAGE_BUILD, OPTION_FLAG},
    {{"debug", NULL, "Horizon: compile with the information that a report for each layer needs", vendors},
     TOOL_BUILD, STAGE_BUILD, OPTION_FLAG},

    {{"config", "FILE.json", "Take options from a JSON object; those given here win", general},
     COMPILING | TOOL_DOCTOR | TOOL_MEASURE},
};
/* clang-format on */

static const struct {
    const char *name;
    Tool tool;
} tools_by_name[] = {{"build", TOOL_BUILD},   {"run", TOOL_RUN},       {"verify", TOOL_VERIFY},
                     {"eval", TOOL_EVAL},     {"bench", TOOL_BENCH},   {"inspect", TOOL_INSPECT},
                     {"export", TOOL_EXPORT}, {"doctor", TOOL_DOCTOR}, {"measure", TOOL_MEASURE}};

const OptionSpec *option_spec_at(size_t index) {
    return index < COUNT_OF(table) ? &table[index] : NULL;
}

static bool same_name(const char *name, const char *typed) {
    while (*name && *name == (*typed == '-' ? '_' : *typed))
        name++, typed++;
    return !*name && !*typed;
}

const OptionSpec *option_spec_find(unsigned tools, const char *name) {
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].tools & tools && same_name(table[i].about.name, name)) return &table[i];
    return NULL;
}

FlagText option_flag_text(const char *name) {
    FlagText flag;
    snprintf(flag.text, sizeof flag.text, "--%s", name);
    for (char *letter = flag.text; (letter = strchr(letter, '_'));)
        *letter = '-';
    return flag;
}

const ingot_option *ingot_tool_option(const char *tool, size_t index) {
    unsigned wanted = 0;
    for (size_t i = 0; tool && i < COUNT_OF(tools_by_name); i++)
        if (!strcmp(tools_by_name[i].name, tool)) wanted = tools_by_name[i].tool;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].tools & wanted && index-- == 0) return &table[i].about;
    return NULL;
}
