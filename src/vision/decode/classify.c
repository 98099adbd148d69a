/* Classification: finding the vector of scores, softmax where they are logits, and the top k. */
#include "vision/decode/tasks.h"

/* The length of a vector with any number of unit axes, after a batch axis if there are several; or 0. */
static int64_t vector_length(const Shape *shape) {
    int64_t length = shape->rank >= 1;
    for (int axis = shape->rank > 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 1 || (length > 1 && shape->dims[axis] > 1)) return 0;
        length *= shape->dims[axis];
    }
    return length;
}

bool find_scores(const DecodeJob *job, OutputMatrix *scores) {
    FOR_EACH_ALLOWED_OUTPUT (i, job) {
        *scores = matrix_of(job, i, 1, vector_length(&job->outputs[i].shape), false);
        if (matrix_is_real(scores) && has_classes(job->decoder, scores->columns)) return true;
    }
    return false;
}

/* The classes are sorted. A lone logit is for its class against all else. */
static void to_probabilities(Proposal *classes, size_t count) {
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

Status decode_classes(const DecodeJob *job, Decoded *decoded) {
    OutputMatrix scores;
    if (!find_scores(job, &scores) || shape_count(&scores.tensor->shape) == 0)
        return fail_to_fit(job, INGOT_BAD_INPUT);
    SCOPED_POINTER(memory_free) Proposal *classes = memory_alloc((size_t)scores.columns, sizeof(Proposal));
    TRY_ALLOC(classes);
    size_t count = (size_t)scores.columns;
    bool logits = job->decoder->scores == SCORES_LOGITS;
    for (int32_t c = 0; c < scores.columns; c++) {
        classes[c] = (Proposal){.score = matrix_at(&scores, 0, c), .class_id = c};
        if (isnan(classes[c].score)) return fail_on_nan("a score");
    }
    sort_proposals(classes, count);
    /* Minus infinity is how a logit rules a class out. */
    if (isinf(classes[0].score) || (!logits && isinf(classes[count - 1].score)))
        return fail_on_nan("a score");
    if (logits) to_probabilities(classes, count);
    for (size_t i = 0; i < count && decoded->predictions.count < (size_t)job->options.top_k; i++) {
        if (!class_is_wanted(&job->options, classes[i].class_id)) continue;
        TRY(LIST_PUSH(&decoded->predictions,
                      (ingot_prediction){.class_id = classes[i].class_id, .score = classes[i].score}));
    }
    return INGOT_OK;
}
