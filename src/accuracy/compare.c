#include "accuracy/compare.h"

enum {
    ENOUGH_FOR_RECALL = 8 /* expected answers, for losing half of them to be no accident */
};

static Status start(Comparison *c, const Tensor *expected, const DecodeJob *job) {
    size_t count = c->model->outputs.count;
    TRY_ALLOC(c->continuity = continuity_of_values(c->model, c->region));
    TRY_ALLOC(c->is_decoded = REGION_NEW(c->region, bool, count));
    TRY_ALLOC(c->outputs = REGION_NEW(c->region, Difference, count));
    c->has_raw_head = job && job->decoder->head.kind == HEAD_YOLOV8_RAW;
    for (size_t i = 0; job && i < count; i++) {
        TRY(answers_read_output(*job, expected, i, &c->is_decoded[i]));
        c->outputs[i].hints.are_alike = c->is_decoded[i] && job->decoder->task == INGOT_TASK_CLASSIFY;
    }
    return INGOT_OK;
}

Status comparison_add(Comparison *c, const Tensor *actual, const Tensor *expected, const DecodeJob *job) {
    if (!c->outputs) TRY(start(c, expected, job));
    bool decodes = job && job->decoder->task != INGOT_TASK_NONE;
    for (size_t i = 0; i < c->model->outputs.count; i++) {
        if (c->pairs_ties) difference_pair_ties(&actual[i], &expected[i]);
        TRY(difference_add(&c->outputs[i], &actual[i], &expected[i], c->region));
        decodes &= !difference_is_beyond_measure(&c->outputs[i]);
    }
    return decodes ? answers_add(&c->answers, *job, c->batch, actual, expected) : INGOT_OK;
}

/* Adds to a message that says what was measured. */
static Status name_limit(const Tolerances *limits, double limit, const char *option) {
    set_message("%s, where the limit is %g", ingot_error_message(), limit);
    if (limits->has_options && option) set_message("%s (%s)", ingot_error_message(), option);
    return INGOT_LIMIT_MISSED;
}

#define MISS(limit, option, ...) (set_message(__VA_ARGS__), name_limit(limits, limit, option))

/* Indices may rightly all be 0, as long as another output shows that something was computed. */
static bool has_signal(const Comparison *c, size_t index) {
    Type type = c->model->outputs.items[index].type;
    for (size_t i = 0; i < c->model->outputs.count; i++)
        if (c->outputs[i].actual_energy > 0 && (i == index || (type && !type_is_float(type)))) return true;
    return false;
}

static Status judge_parts(const Difference *difference, const Tolerances *limits) {
    WorstError channel = difference_worst_noise(difference), sample = difference_worst_sample(difference);
    if (channel.share > limits->max_channel_l2)
        return MISS(limits->max_channel_l2, "--max-noise", "it has a relative L2 error of %.3g in %s",
                    channel.share, CHANNEL_TEXT(&channel));
    if (sample.share > limits->max_sample_l2)
        return MISS(limits->max_sample_l2, "--max-noise", "sample %zu has a relative L2 error of %.3g in %s",
                    sample.sample, sample.share, CHANNEL_TEXT(&sample));
    return INGOT_OK;
}

Status comparison_judge_output(const Comparison *c, size_t index, const Tolerances *limits) {
    const Difference *difference = &c->outputs[index];
    if (limits->undecoded && !c->is_decoded[index]) limits = limits->undecoded;
    if (difference->flaw == FLAW_SHAPE)
        return FAIL(INGOT_LIMIT_MISSED, "its shape is %s where %s is expected",
                    SHAPE_TEXT(&difference->actual_shape), SHAPE_TEXT(&difference->expected_shape));
    if (difference->flaw == FLAW_NOT_FINITE)
        return FAIL(INGOT_LIMIT_MISSED, "there is NaN, or an infinity on one side only");
    if (difference->flaw == FLAW_ALL_ZERO && !isnan(limits->min_cosine))
        return FAIL(INGOT_LIMIT_MISSED, "it is all zeros on one side");
    if (c->needs_signal && !has_signal(c, index))
        return FAIL(INGOT_LIMIT_MISSED,
                    "it is all zeros or empty on both sides, which proves nothing; use other data");

    double error = difference_worst(difference, limits->range_floor).share;
    double l2 = difference_relative_l2(difference), gain = difference_magnitude(difference);
    if (error > limits->max_error)
        return MISS(limits->max_error, "--max-error", "it has an error of %.3g of a channel's range", error);
    if (difference->cosine < limits->min_cosine)
        return MISS(limits->min_cosine, "--min-cosine", "it has a cosine of %.8g", difference->cosine);
    if (l2 > limits->max_l2)
        return MISS(limits->max_l2, "--max-noise", "it has a relative L2 error of %.3g", l2);
    if (fmax(gain, 1 / gain) > limits->max_gain)
        return MISS(gain > 1 ? limits->max_gain : 1 / limits->max_gain, NULL,
                    "it has %.3g times the expected magnitude", gain);
    /* After a selection, one row that comes or goes moves all the others. */
    if (comparison_continuity(c, index) == VALUE_SELECTED) return INGOT_OK;
    /* Each output of a raw head has one unit, and most of what varies in it is far too low to be an answer.
     */
    return c->has_raw_head && c->is_decoded[index] ? INGOT_OK : judge_parts(difference, limits);
}

Status comparison_judge_answers(const Comparison *c, const Tolerances *limits) {
    const Answers *answers = &c->answers;
    double drift = answers_drift_points(answers).value, agreement = answers_agreement_percent(answers);
    if (drift > limits->max_drift)
        return MISS(limits->max_drift, "--max-drift", "they drift by %.3g points", drift);
    if (agreement < limits->min_agreement)
        return MISS(limits->min_agreement, "--min-agreement", "%.3g%% of them agree", agreement);
    if (answers->expected_count >= ENOUGH_FOR_RECALL &&
        100 * (double)answers->shared_count < limits->min_recall * (double)answers->expected_count)
        return FAIL(INGOT_LIMIT_MISSED, "only %zu of the model's %zu answers come back",
                    answers->shared_count, answers->expected_count);
    return INGOT_OK;
}

Status comparison_judge(const Comparison *c, const Tolerances *limits) {
    for (size_t i = 0; i < c->model->outputs.count; i++)
        TRY_IN(comparison_judge_output(c, i, limits), "output '%s' does not match",
               c->model->outputs.items[i].name);
    TRY_IN(comparison_judge_answers(c, limits), "the answers do not match");
    return INGOT_OK;
}
