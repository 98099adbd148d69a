/* The public ways to call a tool. */
#include "tools/commands.h"

#include <string.h>

#include "base/url.h"

typedef struct NamedTool {
    const char *name;
    Tool tool;
    Status (*body)(ToolCall *call);
} NamedTool;

static const NamedTool *find_tool(const char *name) {
    static const NamedTool tools[] = {
        {"build", TOOL_BUILD, build_tool},       {"run", TOOL_RUN, run_tool},
        {"verify", TOOL_VERIFY, verify_tool},    {"eval", TOOL_EVAL, eval_tool},
        {"bench", TOOL_BENCH, bench_tool},       {"measure", TOOL_MEASURE, measure_tool},
        {"inspect", TOOL_INSPECT, inspect_tool}, {"export", TOOL_EXPORT, export_tool},
        {"doctor", TOOL_DOCTOR, doctor_tool}};
    for (size_t i = 0; name && i < COUNT_OF(tools); i++)
        if (!strcmp(tools[i].name, name)) return &tools[i];
    return NULL;
}

ingot_status ingot_tool_call(const char *tool, const ingot_argument *arguments, size_t count,
                             const ingot_monitor *monitor) {
    const NamedTool *found = find_tool(tool);
    if (!found)
        return FAIL(INGOT_BAD_OPTION, "there is no tool '%s'; `ingot --help` lists them", tool ? tool : "");
    if (count && !arguments)
        return FAIL(INGOT_BAD_OPTION, "ingot_tool_call was given a count, but no arguments");
    return tool_call(found->tool, &(OptionSource){.arguments = arguments, count}, monitor, found->body, NULL);
}

const ingot_option *ingot_tool_option(const char *tool, size_t index) {
    const NamedTool *found = find_tool(tool);
    for (size_t row = 0; found && row < option_table_size; row++)
        if (option_table[row].tools & found->tool && index-- == 0) return &option_table[row].about;
    return NULL;
}

void ingot_redact(const char *text, char *copy, size_t capacity) {
    if (copy && capacity) url_redact_text(text ? text : "", copy, capacity);
}

/* ingot_tool_build, ingot_tool_run and so on. */
#define JSON_TOOL(name, tool)                                                                                \
    ingot_status ingot_tool_##name(const char *options, const ingot_monitor *monitor) {                      \
        return tool_call(tool, &(OptionSource){options}, monitor, name##_tool, NULL);                        \
    }

JSON_TOOL(build, TOOL_BUILD)
JSON_TOOL(run, TOOL_RUN)
JSON_TOOL(verify, TOOL_VERIFY)
JSON_TOOL(eval, TOOL_EVAL)
JSON_TOOL(bench, TOOL_BENCH)
JSON_TOOL(measure, TOOL_MEASURE)
JSON_TOOL(inspect, TOOL_INSPECT)
JSON_TOOL(export, TOOL_EXPORT)
JSON_TOOL(doctor, TOOL_DOCTOR)
