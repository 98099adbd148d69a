#include "cli/vendors.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cli/results.h"

static void add_row(Table *table, const char *title, const char *value) {
    if (!*value) return;
    table_row(table, title, "%s", value);
}

static void add_rows(Table *table, const char *title, const json_t *texts) {
    FOR_EACH_ITEM (line, texts)
        add_row(table, line_index ? "" : title, json_string_value(line));
}

static Phrase tool_phrase(const json_t *tool) {
    Phrase phrase = {""};
    append(&phrase, "%s%s%s%s%s", text(tool, "name"), *text(tool, "version") ? " " : "",
           text(tool, "version"), *text(tool, "path") ? "" : ", not found here",
           json_is_true(get(tool, "tested")) ? "" : " (Ingot has run only a stand-in for it)");
    return phrase;
}

static void add_model_rows(Table *table, const json_t *result) {
    add_inputs(table, get(result, "inputs"));
    add_tensors(table, "output", get(result, "outputs"));
    add_row(table, "task", text(result, "task"));
    add_row(table, "precision", text(result, "precision"));
    add_rows(table, "rewrites", get(result, "rewrites"));
}

static void add_simulation(Table *table, const json_t *simulation) {
    const json_t *outputs = get(simulation, "outputs");
    double cosine = 1, least = INFINITY, most = 0;
    FOR_EACH_ITEM (output, outputs) {
        cosine = fmin(cosine, number(output, "cosine"));
        least = fmin(least, number(output, "magnitude"));
        most = fmax(most, number(output, "magnitude"));
    }
    Phrase phrase = {""};
    if (outputs)
        append(&phrase, "on %s, a cosine of %.4f or more and %.3f to %.3f times the magnitude",
               counted(number(simulation, "sample_count"), "sample").text, cosine, least, most);
    if (number(simulation, "answer_count") > 0)
        append(&phrase, "; %.0f of %.0f answers the same", number(simulation, "same_answer_count"),
               number(simulation, "answer_count"));
    add_row(table, "simulator",
            outputs ? phrase.text : "not run, so the compiled file's numbers are unchecked");
}

static void add_estimate(Table *table, const json_t *estimate) {
    Phrase phrase = {""};
    if (number(estimate, "fps") > 0) append(&phrase, "%.1f frames/s, ", number(estimate, "fps"));
    if (number(estimate, "latency_ms") > 0) append(&phrase, "%.3f ms, ", number(estimate, "latency_ms"));
    append(&phrase, *phrase.text ? "by the vendor's estimate" : "the vendor gives no estimate");
    add_row(table, "speed", phrase.text);
}

static void print_target_build(const json_t *result) {
    bool compiled = json_is_true(get(result, "compiled"));
    print_line("%s %s for %s from %s in %.1f s", compiled ? "Built" : "Prepared",
               text(result, compiled ? "file" : "bundle"), text(result, "target"), text(result, "model"),
               number(result, "build_ms") / 1e3);
    Table table = {"ll", 2};
    add_row(&table, "tool", tool_phrase(get(result, "tool")).text);
    add_model_rows(&table, result);
    if (!isnan(number(result, "proof_error"))) {
        table_row(&table, "proof", "the legalized model equals the source, to %.2g of a channel's range",
                  number(result, "proof_error"));
    }
    add_row(&table, "quantizer", text(result, "quantizer"));
    add_row(&table, "  with", joined(get(result, "accuracy_options"), ", ", SIZE_MAX).text);
    add_int8_summary(&table, get(result, "int8"));
    if (compiled) add_simulation(&table, get(result, "simulation"));
    if (compiled) add_estimate(&table, get(result, "estimate"));
    add_row(&table, "needs", text(result, "runtime"));
    add_rows(&table, "beside it", get(result, "files"));
    if (compiled) add_row(&table, "bundle", text(result, "bundle"));
    table_print(&table);
    if (!compiled) print_line("Copy the bundle to a machine with the tool, and start its run.sh.");
}

static void print_findings(const json_t *findings) {
    Table table = {"llll", 2};
    table_add_titles(&table, "node|operation|fate|reason");
    FOR_EACH_ITEM (finding, findings) {
        static const char *const keys[] = {"node", "op", "fate", "reason"};
        for (int key = 0; key < 4; key++)
            table_add(&table, "%s", text(finding, keys[key]));
    }
    table_print(&table);
}

static void print_target_check(const json_t *result) {
    print_line("%s for %s", text(result, "model"), text(result, "target"));
    Table table = {"ll", 2};
    add_model_rows(&table, result);
    table_print(&table);
    print_gap();
    if (json_array_size(get(result, "findings")))
        print_findings(get(result, "findings"));
    else
        print_line("  No node is known to be rejected or left to the CPU.");
}

static void print_target_bench(const json_t *result) {
    print_line("%s through %s", text(result, "engine"), tool_phrase(get(result, "tool")).text);
    Table table = {"ll", 2};
    Phrase throughput = {""}, processor = {""};
    if (!isnan(number(result, "fps"))) append(&throughput, "%.1f frames/s", number(result, "fps"));
    if (isnan(number(result, "fps"))) append(&throughput, "%.1f calls/s", number(result, "calls_per_s"));
    if (number(result, "batch") > 1) append(&throughput, ", in batches of %.0f", number(result, "batch"));
    if (!isnan(number(result, "cpu_ms_per_frame")))
        append(&processor, "%.3f ms a frame on the host", number(result, "cpu_ms_per_frame"));
    add_row(&table, "throughput", throughput.text);
    add_row(&table, "latency, ms", latency_phrase(get(result, "latency_ms")).text);
    add_row(&table, "processor", processor.text);
    table_print(&table);
    if (json_array_size(get(result, "findings"))) print_findings(get(result, "findings"));
}

static void print_vendor_file(const json_t *result) {
    print_line("%s is a plan for %s %s", text(result, "engine"), text(result, "format"),
               *text(result, "version") ? text(result, "version")
                                        : "of a release that its header does not tell");
    Table table = {"ll", 2};
    const char *key;
    json_t *value;
    if (json_is_object(get(result, "ultralytics"))) print_line("Ultralytics' metadata comes before it:");
    json_object_foreach(json_object_get(result, "ultralytics"), key, value) {
        char *printed = or_exit(json_dumps(value, JSON_ENCODE_ANY));
        table_add(&table, "%s", key);
        table_add(&table, "%.100s%s", printed, strlen(printed) > 100 ? "..." : "");
        free(printed);
    }
    table_print(&table);
}

bool print_vendor_result(const char *command, const json_t *result) {
    bool inspects = !strcmp(command, "inspect");
    if (inspects && get(result, "format"))
        print_vendor_file(result);
    else if (get(result, "target"))
        (inspects                    ? print_target_check
         : !strcmp(command, "bench") ? print_target_bench
                                     : print_target_build)(result);
    else
        return false;
    return true;
}

void add_vendor_tools(Table *table, const json_t *tools) {
    FOR_EACH_ITEM (tool, tools) {
        table_add(table, "%s", text(tool, "name"));
        if (*text(tool, "path"))
            table_add(table, "%s%sat %s", text(tool, "version"), *text(tool, "version") ? " " : "",
                      text(tool, "path"));
        else
            table_add(table, "not found; for --target %s, %s", text(tool, "target"), text(tool, "install"));
    }
}
