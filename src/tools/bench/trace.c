#include "tools/bench/trace.h"

#include <math.h>

#include "base/os/clock.h"

enum {
    PHASES_TRACK = 1,
    LAYERS_TRACK,
    FIRST_CALLER_TRACK,
    TRACKS_PER_TRIAL = 10000 /* Perfetto wants thread numbers to differ between processes */
};

Status trace_begin(const char *path, Trace *trace) {
    TRY(file_begin(path, &trace->file));
    trace->origin_ms = clock_ms();
    fputs("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n", trace->file.stream);
    return INGOT_OK;
}

/* Takes over the event. */
static void write_event(Trace *trace, int track, json_t *event) {
    int process = trace->trials * TRACKS_PER_TRIAL;
    event = json_with(json_with(event, "pid", json_integer(process)), "tid", json_integer(process + track));
    if (trace->events++) fputs(",\n", trace->file.stream);
    trace->out_of_memory |= !event;
    json_dumpf(event, trace->file.stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
}

/* Rounding the ends rather than the length keeps spans nested. Eighths are exact in binary and in decimal. */
static double microseconds(const Trace *trace, double moment_ms) {
    return round((moment_ms - trace->origin_ms) * 8e3) / 8;
}

static json_t *span(const Trace *trace, const char *name, double from_ms, double to_ms) {
    double from = microseconds(trace, from_ms);
    return json_pack("{ss ss sf sf}", "ph", "X", "name", name, "ts", from, "dur",
                     microseconds(trace, to_ms) - from);
}

static void write_name(Trace *trace, int track, json_t *name) {
    write_event(trace, track,
                json_pack("{ss ss s{so}}", "ph", "M", "name", track ? "thread_name" : "process_name", "args",
                          "name", name));
}

static void write_names(Trace *trace, const json_t *result) {
    int streams = result_stream_count(result);
    write_name(trace, 0,
               json_sprintf("%s: threads %.0f, streams %d, batch %.0f", json_string_at(result, "engine"),
                            json_figure(result, "threads"), streams, json_figure(result, "batch")));
    write_name(trace, PHASES_TRACK, json_string("phases"));
    write_name(trace, LAYERS_TRACK, json_string("layers: medians, end to end"));
    for (int i = 0; i < streams; i++)
        write_name(trace, FIRST_CALLER_TRACK + i, json_sprintf("caller %d", i));
}

/* Tracks are callers rather than streams, since a call is decoded after it has given up its stream. */
static void write_call(Trace *trace, const CallRecord *call, bool has_stages) {
    double from_ms = call->started_ms;
    int track = FIRST_CALLER_TRACK + call->caller;
    json_t *arguments = json_pack("{si so so}", "stream_id", call->stream_id, "latency_ms",
                                  json_rounded(call->ended_ms - call->due_ms), "queued_ms",
                                  json_rounded(call->started_ms - call->due_ms));
    write_event(trace, track, json_with(span(trace, "call", from_ms, call->ended_ms), "args", arguments));
    for (int i = 0; has_stages && i < FRAME_STAGE_COUNT; i++) {
        write_event(trace, track, span(trace, frame_stage_names[i], from_ms, from_ms + call->stage_ms[i]));
        from_ms += call->stage_ms[i];
    }
}

static void write_layers(Trace *trace, const json_t *layers, double from_ms) {
    FOR_EACH_ITEM (layer, layers) {
        double to_ms = from_ms + json_figure(layer, "time_ms");
        json_t *event = span(trace, json_string_at(layer, "name"), from_ms, to_ms);
        write_event(trace, LAYERS_TRACK, json_with(event, "args", json_incref(layer)));
        from_ms = to_ms;
    }
}

void trace_add(Trace *trace, const BenchTrial *trial) {
    if (!trace->file.stream) return;
    const Timings *timings = &trial->timings;
    double end_ms = trial->timing_ms + timings->usage.wall_ms;
    trace->trials++;
    write_names(trace, trial->result);
    write_event(trace, PHASES_TRACK, span(trace, "load", trial->start_ms, trial->loaded_ms));
    write_event(trace, PHASES_TRACK, span(trace, "warm up", trial->loaded_ms, trial->timing_ms));
    write_event(trace, PHASES_TRACK, span(trace, "timed calls", trial->timing_ms, end_ms));
    for (size_t i = 0; i < timings->calls.count; i++)
        write_call(trace, &timings->calls.items[i], timings->stages[INFERENCE].count > 0);
    for (size_t i = 0; i < timings->memory.count; i++)
        write_event(trace, 0,
                    json_pack("{ss ss sf s{so}}", "ph", "C", "name", "resident", "ts",
                              microseconds(trace, timings->memory.items[i].at_ms), "args", "MiB",
                              json_mib(timings->memory.items[i].bytes)));
    write_layers(trace, json_object_get(trial->profile, "layers"), end_ms);
}

Status trace_finish(Trace *trace, Status status) {
    if (trace->file.stream) fputs("\n]}\n", trace->file.stream);
    if (status == INGOT_OK && trace->out_of_memory) status = FAIL_OUT_OF_MEMORY();
    return file_finish(&trace->file, status);
}
