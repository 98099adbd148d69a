#include "build/namesakes.h"

#include "base/arith.h"
#include "build/shape_trial.h"

/* What a leader's size may be divided by. States start as one element, which is broadcast. */
enum {
    SAME_SIZE = 1,
    ONE_ELEMENT = INT32_MAX
};
static const int64_t strides[] = {SAME_SIZE, ONE_ELEMENT, 2, 4, 8, 16, 32};

static bool has_free_channels(const InputSpec *spec) {
    return spec->opt.rank == 4 && spec->guessed_axes >> 1 == 7;
}

/* Sets the opt shapes. Nothing tells how many channels a state has, so free ones are broadcast. */
static void suppose(const Namesakes *namesakes, int64_t stride, InputSpec *inputs) {
    for (size_t i = 0; i < namesakes->count; i++) {
        const Namesake *each = &namesakes->items[i];
        InputSpec *spec = &inputs[each->input];
        int64_t size = divide_up(inputs[each->leader].opt.dims[each->leader_axis], stride);
        spec->opt.dims[each->axis] = clamp64(size, spec->min.dims[each->axis], spec->max.dims[each->axis]);
        for (int axis = 1; stride == ONE_ELEMENT && has_free_channels(spec) && axis < 4; axis++)
            spec->opt.dims[axis] = clamp64(1, spec->min.dims[axis], spec->max.dims[axis]);
    }
}

static Status try_stride(const Namesakes *namesakes, int64_t stride, const EngineDef *def,
                         TrialOutcome *outcome) {
    SCOPED(region_free) Region region = {0};
    InputSpec *specs = region_copy(&region, def->inputs, def->model->inputs.count, sizeof *specs);
    TRY_ALLOC(specs);
    suppose(namesakes, stride, specs);
    return shape_trial(def->model, specs, outcome);
}

/* The first stride after SAME_SIZE at which the model may run, or 0. */
static Status find_other_stride(const Namesakes *namesakes, const EngineDef *def, int64_t *stride) {
    *stride = 0;
    for (size_t i = 1; i < COUNT_OF(strides) && !*stride; i++) {
        TrialOutcome outcome;
        TRY(try_stride(namesakes, strides[i], def, &outcome));
        if (outcome != TRIAL_FAILS) *stride = strides[i];
    }
    return INGOT_OK;
}

/* A size that follows a stated one is no guess. */
static void follow_leaders(const Namesakes *namesakes, bool in_range_too, InputSpec *inputs) {
    for (size_t i = 0; i < namesakes->count; i++) {
        const Namesake *each = &namesakes->items[i];
        const InputSpec *leader = &inputs[each->leader];
        InputSpec *spec = &inputs[each->input];
        spec->opt.dims[each->axis] = leader->opt.dims[each->leader_axis];
        if (!(leader->guessed_axes >> each->leader_axis & 1)) spec->guessed_axes &= ~(1u << each->axis);
        if (!in_range_too) continue;
        spec->min.dims[each->axis] = leader->min.dims[each->leader_axis];
        spec->max.dims[each->axis] = leader->max.dims[each->leader_axis];
    }
}

Status namesakes_settle(const Namesakes *namesakes, bool wants_fixed, EngineDef *def) {
    if (namesakes->count == 0) return INGOT_OK;
    TrialOutcome alike;
    int64_t other;
    TRY(try_stride(namesakes, SAME_SIZE, def, &alike));
    TRY(find_other_stride(namesakes, def, &other));
    bool any_state = false;
    for (size_t i = 0; i < namesakes->count; i++)
        any_state |= has_free_channels(&def->inputs[namesakes->items[i].input]);
    if (alike == TRIAL_RUNS || (alike == TRIAL_UNSEEN && !(any_state && other)))
        follow_leaders(namesakes, wants_fixed || !other, def->inputs);
    else
        suppose(namesakes, other ? other : SAME_SIZE, def->inputs);
    return INGOT_OK;
}
