#include "backend/rejections.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"

/* Trained layers differ within their first weights, and two that do not only share their rejections. */
#define HASHED_BYTES 4096

typedef struct LayerKey {
    char text[1100];
} LayerKey;

/* Part of the file format. Names would not do, since saving a model changes those that repeat. */
static LayerKey layer_key(const Step *step) {
    LayerKey key;
    const Value *weights = node_input(step->node, 1);
    if (value_is_constant(weights) && weights->tensor.shape.rank > 1) {
        size_t bytes = tensor_bytes(&weights->tensor);
        uint64_t hash = hash_bytes(weights->tensor.data, bytes < HASHED_BYTES ? bytes : HASHED_BYTES, bytes);
        snprintf(key.text, sizeof key.text, "wrong for the weights %016" PRIx64, hash);
    } else {
        snprintf(key.text, sizeof key.text, "wrong for %s", step->family);
    }
    return key;
}

/* A method rounds alike on all CPUs, while a GPU's fault may be its driver's. */
static const char *scope_of(const Device *device) {
    return device->is_gpu ? device->name : "cpu";
}

Status rejections_add(Choices *choices, const Step *step, const Tactic *tactic) {
    LayerKey key = layer_key(step);
    Choice rejection = {scope_of(tactic->device), 0, key.text};
    const Choice *known = choices_find(choices, rejection.device, 0, key.text);
    if (known && !tactics_allow(known->tactic, tactic->name)) return INGOT_OK;
    TRY_ALLOC(rejection.tactic = region_format(&choices->region, "%s%s-%s", known ? known->tactic : "",
                                               known ? "," : "", tactic->method->name));
    return choices_put(choices, &rejection);
}

void rejections_apply(const Choices *choices, const Step *step, Candidates *candidates) {
    if (choices->list.count == 0 || candidates->count == 1) return;
    const Device *device = candidates->items[0].tactic->device;
    const Choice *rejection = choices_find(choices, scope_of(device), 0, layer_key(step).text);
    if (!rejection) return;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        const Tactic *tactic = candidates->items[i].tactic;
        if (tactic->method->is_reference || tactics_allow(rejection->tactic, tactic->name))
            candidates->items[kept++] = candidates->items[i];
    }
    candidates->count = kept;
}
