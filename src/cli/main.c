/* The `ingot` command: it turns arguments into a tool's options, and the tool's results into text. */
#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/results.h"
#include "cli/vendors.h"

enum {
    EXIT_WRONG_USAGE = 2,
    EXIT_LIMIT_MISSED = 3
};

/* clang-format off */
static const Subcommand commands[] = {
    {"build", "Compile a model into an engine that is tuned for this machine", print_build,
     {"ingot build yolo11n.onnx -o yolo11n.ingot",
      "ingot build yolo11n.pt --imgsz 480 --batch 1,4,8",
      "ingot build yolo11n.onnx --target qnn:sm8650 --calib photos/ -o yolo11n.bin",
      "ingot build ocr.onnx --shape 1x3x32x320 --min-shape 1x3x32x32 --max-shape 8x3x32x1280",
      "ingot build vit.onnx --task classify --recipe preprocessor_config.json",
      "ingot build resnet50.onnx --task classify --names classes.txt --resize crop \\",
      "    --crop-ratio 0.875 --recipe imagenet"}},
    {"run", "Run an engine on images, video, live streams or tensors", print_run,
     {"ingot run yolo11n.ingot street.jpg --draw out/",
      "ingot run yolo11n.ingot photos/ --conf 0.5 --classes person,car --json",
      "ingot run yolo11n.ingot rtsp://camera.local/main --draw out/ --save-coco out/boxes.json",
      "ingot run model.ingot --input-list list.txt --output-dir results/",
      "ingot run model.onnx --input image=x.npy --input mask=m.npy --save out.npz"}},
    {"verify", "Compare an engine, or a device's outputs, with the source model or the training code",
     print_verify,
     {"ingot verify yolo11n.ingot yolo11n.onnx --data photos/ --samples 8",
      "ingot verify resnet50.ingot --data photos/ --reference from_training.npz",
      "ingot verify model.onnx --data input_list.txt --outputs device_output/ --max-error 0.1"}},
    {"eval", "Measure top-1 and top-5, or COCO mAP, on labelled images", print_eval,
     {"ingot eval yolo11n.ingot --images coco/images/val --labels coco/labels/val",
      "ingot eval yolo11n.ingot --images val2017 --labels instances_val2017.json",
      "ingot eval resnet50.ingot --images imagenet/val --labels imagenet/val.txt",
      "ingot eval flowers.ingot --images a-folder-for-each-class/"}},
    {"bench", "Measure latency, throughput, and processor and memory cost", print_bench,
     {"ingot bench yolo11n.ingot",
      "ingot bench yolo11n.ingot --threads 2,4 --streams 1,2,4 --report report.html",
      "ingot bench small.ingot large.ingot --input clip.mp4 --fps 30",
      "ingot bench yolo11n.ingot --threads 1 --layers --trace trace.json",
      "ingot bench yolo11n.ingot --json > old.json; ingot bench yolo11n.ingot --baseline old.json"}, summarize_bench},
    {"measure", "Measure the same costs for any other program", print_measure,
     {"ingot measure --frames 500 -- python3 detect.py clip.mp4",
      "ingot measure --frames 1000 --input-list list.txt --separate-startup -- \\",
      "    qnn-net-run --retrieve_context model.bin --backend libQnnHtp.so --input_list {input_list}",
      "ingot measure --scenario runners.json --timeout 120"}, summarize_measure, .wraps_program = true},
    {"inspect", "Show inputs, outputs, recipe, layers and the config that rebuilds an engine",
     print_inspect,
     {"ingot inspect yolo11n.ingot",
      "ingot inspect yolo11n.ingot --json | jq .config > config.json",
      "ingot inspect model.onnx --imgsz 352x640",
      "ingot inspect model.onnx --target hailo:hailo8"}},
    {"export", "Write the edited model as standard ONNX", print_export,
     {"ingot export yolo11n.ingot -o yolo11n_edited.onnx",
      "ingot export model.onnx --end boxes,scores --layout nhwc -o cut.onnx",
      "ingot export yolo11n.onnx --pixel-format nv12 --source-size 1080x1920 --with-recipe -o camera.onnx"}},
    {"doctor", "Show what this machine and this build have, and what to install", print_doctor,
     {"ingot doctor",
      "INGOT_ISA=avx2 ingot doctor --json"}},
    {NULL},
};
/* clang-format on */

static int print_overview(void) {
    print_line("Ingot compiles vision models and runs them fast.");
    print_gap();
    print_line("Usage: ingot COMMAND [ARGUMENT...]");
    print_gap();
    Table table = {"ll", 2};
    for (const Subcommand *command = commands; command->name; command++) {
        table_row(&table, command->name, "%s", command->summary);
    }
    table_print(&table);
    print_gap();
    print_line("Examples:");
    for (const Subcommand *command = commands; command->name; command++)
        print_line("  %s", command->examples[0]);
    print_gap();
    print_line("`ingot COMMAND --help` lists a command's options, and `ingot --version` prints the version.");
    print_line("Exit status: 0 done, 1 failed, 2 wrong usage, 3 a limit was missed.");
    return EXIT_SUCCESS;
}

static int print_help(const Subcommand *command) {
    print_line("%s.", command->summary);
    print_gap();
    print_line("Usage: %s", usage_of(command->name).text);
    print_gap();
    print_line("Examples:");
    for (const char *const *example = command->examples; *example; example++)
        print_line("  %s", *example);
    arguments_print_options(command->name);
    return EXIT_SUCCESS;
}

static void show_as_json(void *context, const char *json) {
    (void)context;
    print_json(json);
}

typedef struct ResultPrinter {
    const Subcommand *command;
    json_t *results; /* kept only for a summary */
} ResultPrinter;

static void show_as_text(void *context, const char *json) {
    const ResultPrinter *printer = context;
    json_auto_t *result = or_exit(json_loads(json, 0, NULL));
    if (json_array_size(printer->results)) print_gap();
    if (print_vendor_result(printer->command->name, result)) return;
    printer->command->print(result);
    if (printer->command->summarize && json_array_append(printer->results, result) != 0) or_exit(NULL);
}

static int call_tool(const Subcommand *command, const Arguments *arguments) {
    json_auto_t *results = or_exit(json_array());
    ResultPrinter printer = {command, results};
    ingot_monitor monitor = {sizeof monitor, &printer, arguments->json ? show_as_json : show_as_text,
                             terminal_progress, terminal_cancelled};
    ingot_status status = ingot_tool_call(command->name, arguments->items, arguments->count, &monitor);
    if (json_array_size(results) > 1) {
        print_gap();
        command->summarize(results);
    }
    if (status == INGOT_OK) return EXIT_SUCCESS;
    if (terminal_cancelled(NULL)) return EXIT_FAILURE;
    print_message("%s", ingot_error_message());
    return status == INGOT_BAD_OPTION     ? EXIT_WRONG_USAGE
           : status == INGOT_LIMIT_MISSED ? EXIT_LIMIT_MISSED
                                          : EXIT_FAILURE;
}

static int dispatch(int count, const char **words) {
    if (count == 0) {
        print_message("name a command; `ingot --help` lists them");
        return EXIT_WRONG_USAGE;
    }
    if (!strcmp(words[0], "--version")) {
        print_line("ingot %s", ingot_version());
        return EXIT_SUCCESS;
    }
    if (!strcmp(words[0], "--manual")) {
        print_manual(commands);
        return EXIT_SUCCESS;
    }
    if (!strcmp(words[0], "--complete")) {
        print_completions(commands, count - 1, words + 1);
        return EXIT_SUCCESS;
    }
    bool help = !strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help");
    if (help && count == 1) return print_overview();
    const Subcommand *command = commands;
    while (command->name && strcmp(command->name, words[help]) != 0)
        command++;
    if (!command->name) {
        print_message("there is no command '%s'; `ingot --help` lists them", words[help]);
        return EXIT_WRONG_USAGE;
    }
    if (help) return print_help(command);

    Arguments arguments;
    int status = !arguments_parse(command, count, words, &arguments) ? EXIT_WRONG_USAGE
                 : arguments.help                                    ? print_help(command)
                                                                     : call_tool(command, &arguments);
    arguments_free(&arguments);
    return status;
}

int main(int count, char **words) {
    terminal_start();
    return terminal_finish(dispatch(count > 0 ? count - 1 : 0, (const char **)words + 1));
}
