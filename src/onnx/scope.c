/* From names to values. A subgraph that names a value outside itself gets it as an input. */
#include "onnx/reader.h"

static Value left_out; /* stands for NULL in a scope's map; never changed */

Status scope_bind(OnnxScope *scope, const char *name, Value *value) {
    if (map_get(&scope->values, name)) return FAIL(INGOT_BAD_FILE, "the tensor '%s' is defined twice", name);
    return map_put(&scope->values, name, value ? value : &left_out);
}

Status scope_define(OnnxScope *scope, const char *name, Value **value) {
    const char *full_name = name;
    if (*scope->prefix)
        TRY_ALLOC(full_name = region_format(&scope->reader->region, "%s%s", scope->prefix, name));
    TRY_ALLOC(*value = graph_add_value(scope->graph, full_name));
    return scope_bind(scope, name, *value);
}

Status closure_extend(const Closure *closure, Graph *subgraph) {
    while (subgraph->inputs.count < closure->values.count) {
        Value *input = graph_add_value(subgraph, closure->values.items[subgraph->inputs.count]->name);
        TRY_ALLOC(input);
        TRY(LIST_PUSH(&subgraph->inputs, input));
    }
    return INGOT_OK;
}

/* Replaces `*value`, of the enclosing graph, by the input that brings it in. */
static Status capture(OnnxScope *scope, const char *name, Value **value) {
    Closure *closure = scope->closure;
    size_t *position = map_get(&closure->positions, name);
    if (!position) {
        TRY_ALLOC(position = region_copy(&scope->reader->region, &closure->values.count, 1, sizeof(size_t)));
        TRY(LIST_PUSH(&closure->values, *value));
        TRY(map_put(&closure->positions, name, position));
    }
    TRY(closure_extend(closure, scope->graph));
    *value = scope->graph->inputs.items[*position];
    return INGOT_OK;
}

static Status resolve(OnnxScope *scope, const char *name, Value **value) {
    Value *found = map_get(&scope->values, name);
    *value = found == &left_out ? NULL : found;
    if (found) return INGOT_OK;
    if (!scope->outer) return FAIL(INGOT_BAD_FILE, "nothing defines the tensor '%s'", name);
    TRY(resolve(scope->outer, name, value));
    return *value ? capture(scope, name, value) : INGOT_OK;
}

Status scope_resolve(OnnxScope *scope, Bytes name, Value **value) {
    *value = NULL;
    if (name.size == 0) return INGOT_OK;
    const char *text = reader_text(scope->reader, name);
    TRY_ALLOC(text);
    return resolve(scope, text, value);
}
