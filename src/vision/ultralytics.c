#include "vision/ultralytics.h"

#include <string.h>

#include "base/numbers.h"
#include "vision/names.h"

/* One or two sizes; zeros if the entry is absent or unreasonable. */
static void read_pair(const Graph *model, const char *key, int *first, int *second) {
    const char *text = graph_metadata(model, key);
    Numbers numbers;
    if (!text || !numbers_parse(text, false, &numbers) || numbers.count < 1 || numbers.count > 2) return;
    double a = numbers.items[0], b = numbers.items[numbers.count - 1];
    if (a < 1 || b < 1 || a > 1 << 16 || b > 1 << 16) return;
    *first = (int)a;
    *second = (int)b;
}

static bool entry_has(const Graph *model, const char *key, const char *part) {
    const char *text = graph_metadata(model, key);
    return text && strcasestr(text, part);
}

/* Without a name, the outputs tell YOLOv5's three tasks apart. */
static ingot_task read_task(const Graph *model, const char *name) {
    int task;
    if (model->outputs.count == 0) return INGOT_TASK_NONE;
    if (name) return name_find(&task_names, name, &task) == INGOT_OK ? (ingot_task)task : INGOT_TASK_NONE;
    if (model->outputs.items[0].shape.rank == 2) return INGOT_TASK_CLASSIFY;
    return model->outputs.count == 2 ? INGOT_TASK_SEGMENT : INGOT_TASK_DETECT;
}

static const char inputs_replaced[] = "ingot_inputs_replaced";

UltralyticsFacts ultralytics_facts(const Graph *model) {
    const char *task = graph_metadata(model, "task");
    UltralyticsFacts facts = {true, !task, read_task(model, task), graph_metadata(model, "names")};
    bool has_stride_and_names = graph_metadata(model, "stride") && facts.names;
    if (!has_stride_and_names && !(task && entry_has(model, "author", "Ultralytics")))
        return (UltralyticsFacts){0};
    if (graph_metadata(model, inputs_replaced)) return (UltralyticsFacts){.names = facts.names};
    read_pair(model, "imgsz", &facts.height, &facts.width);
    read_pair(model, "stride", &facts.stride, &facts.stride);
    read_pair(model, "kpt_shape", &facts.keypoint_count, &facts.keypoint_size);
    facts.end_to_end = entry_has(model, "end2end", "true") || entry_has(model, "args", "'nms': True");
    facts.states_end_to_end = graph_metadata(model, "end2end");
    facts.is_detr = graph_metadata(model, "head")
                        ? entry_has(model, "head", "detr")
                        : entry_has(model, "description", "Ultralytics rtdetr") ||
                              entry_has(model, "description", "Ultralytics rt-detr");
    return facts;
}

Status ultralytics_disown_inputs(Graph *model) {
    return ultralytics_facts(model).present ? graph_set_metadata(model, inputs_replaced, "True") : INGOT_OK;
}
