/* The likeliest classes of a whole frame. */
#include "vision/decode/tasks.h"

/* Logits of this many classes are never all between 0 and 1, whereas independent probabilities always are. */
enum {
    MANY_CLASSES = 8
};

static bool are_probabilities(const Candidate *classes, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (classes[i].score < 0 || classes[i].score > 1) return false;
        sum += classes[i].score;
    }
    return count == 1 || count >= MANY_CLASSES || fabs(sum - 1) < 0.02;
}

/* The classes are sorted. A lone logit is for its class against all else. */
static void to_probabilities(Candidate *classes, size_t count) {
    if (count == 1) {
        classes[0].score = sigmoid(classes[0].score);
        return;
    }
    float largest = classes[0].score;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += classes[i].score = expf(classes[i].score - largest);
    for (size_t i = 0; i < count; i++)
        classes[i].score = (float)(classes[i].score / sum);
}

static Status report_best(const DecodeJob *job, const View *scores, Candidate *classes, Decoded *decoded) {
    size_t count = 0;
    for (int32_t c = 0; c < scores->columns; c++) {
        float score = view_at(scores, 0, c);
        if (isfinite(score)) classes[count++] = (Candidate){.score = score, .class_id = c};
    }
    sort_candidates(classes, count);
    if (count > 0 && !are_probabilities(classes, count)) to_probabilities(classes, count);
    for (size_t i = 0; i < count && decoded->predictions.count < (size_t)job->options.top_k; i++) {
        if (!class_is_wanted(&job->options, classes[i].class_id)) continue;
        TRY(LIST_PUSH(&decoded->predictions,
                      (ingot_prediction){.class_id = classes[i].class_id, .score = classes[i].score}));
    }
    return INGOT_OK;
}

Status decode_classes(const DecodeJob *job, Decoded *decoded) {
    View scores;
    if (!find_scores(job, &scores) || shape_count(&scores.tensor->shape) == 0)
        return fail_to_fit(job, INGOT_BAD_INPUT);
    Candidate *classes = memory_alloc((size_t)scores.columns, sizeof(Candidate));
    TRY_ALLOC(classes);
    Status status = report_best(job, &scores, classes, decoded);
    memory_free(classes);
    return status;
}
