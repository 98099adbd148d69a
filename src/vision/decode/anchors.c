#include "vision/decode/anchors.h"

#include "base/arith.h"

/* ---- Scores ---- */

/* Anchors whose best scores are found together; their running maxima stay in the first cache. */
enum {
    BLOCK = 1024
};

typedef struct Search {
    const DecodeJob *job;
    const Level *level;
    int32_t level_index;
    bool logits;
    Candidates *candidates;
} Search;

static float probability(const Search *search, float value) {
    return search->logits ? sigmoid(value) : value;
}

static Status consider(const Search *search, int64_t anchor, int64_t class_id, float score) {
    const ingot_predict_options *options = &search->job->options;
    if (!(score > options->confidence) || !isfinite(score) || !class_is_wanted(options, class_id))
        return INGOT_OK;
    return LIST_PUSH(search->candidates, (Candidate){score, (int32_t)class_id, search->level_index, anchor});
}

static Status consider_classes(const Search *search, int64_t anchor, float objectness) {
    const View *scores = &search->level->scores;
    int64_t best_class = 0;
    float best = -INFINITY;
    for (int64_t c = 0; c < scores->columns; c++) {
        float value = view_at(scores, anchor, c);
        if (search->job->options.multi_label) {
            TRY(consider(search, anchor, c, objectness * probability(search, value)));
        } else if (value > best) {
            best = value;
            best_class = c;
        }
    }
    return consider(search, anchor, best_class, objectness * probability(search, best));
}

static Status consider_anchor(const Search *search, int64_t anchor) {
    const Level *level = search->level;
    if (level->class_id.tensor) {
        float class_id = rintf(view_at(&level->class_id, anchor, 0));
        if (!(class_id >= 0 && class_id < MAX_CLASSES)) return INGOT_OK;
        return consider(search, anchor, (int64_t)class_id, view_at(&level->scores, anchor, 0));
    }
    float objectness = level->objectness.tensor ? view_at(&level->objectness, anchor, 0) : 1;
    return objectness > search->job->options.confidence ? consider_classes(search, anchor, objectness)
                                                        : INGOT_OK;
}

/* Where each class is a row of floats, a vectorized maximum rules out nearly every anchor. NaN never wins. */
static Status search_block(const Search *search, int64_t begin, int64_t count) {
    const View *scores = &search->level->scores;
    float best[BLOCK];
    for (int64_t i = 0; i < count; i++)
        best[i] = -INFINITY;
    for (int64_t c = 0; c < scores->columns; c++) {
        const float *values = view_column(scores, begin, c);
        for (int64_t i = 0; i < count; i++)
            best[i] = values[i] > best[i] ? values[i] : best[i];
    }
    for (int64_t i = 0; i < count; i++)
        if (probability(search, best[i]) > search->job->options.confidence)
            TRY(consider_anchor(search, begin + i));
    return INGOT_OK;
}

/* A head may be cut before or after its sigmoid. Most anchors see nothing, so their logits are negative. */
static bool has_negative_scores(const ObjectHead *head) {
    for (const Level *level = head->levels; level < head->levels + head->level_count; level++)
        for (int64_t anchor = 0; anchor < level->anchors; anchor++)
            if (view_at(&level->scores, anchor, 0) < 0) return true;
    return false;
}

Status gather_candidates(const DecodeJob *job, const ObjectHead *head, Candidates *candidates) {
    bool logits = head->coding == BOX_DISTANCES && has_negative_scores(head);
    for (int32_t index = 0; index < head->level_count; index++) {
        const Level *level = &head->levels[index];
        Search search = {job, level, index, logits, candidates};
        bool by_blocks = view_has_arrays(&level->scores);
        for (int64_t anchor = 0; anchor < level->anchors; anchor += by_blocks ? BLOCK : 1)
            TRY(by_blocks ? search_block(&search, anchor, min64(BLOCK, level->anchors - anchor))
                          : consider_anchor(&search, anchor));
    }
    return INGOT_OK;
}

/* ---- Geometry ---- */

typedef struct Point {
    float x, y;
} Point;

/* A point given in strides from the top left corner of an anchor's cell. */
static Point from_cell(const Level *level, int64_t anchor, float x, float y) {
    int64_t row = anchor / level->grid_width, column = anchor % level->grid_width;
    return (Point){((float)column + x) * (float)level->stride, ((float)row + y) * (float)level->stride};
}

static Box box_around(Point centre, float width, float height, float angle) {
    return (Box){centre.x - width / 2, centre.y - height / 2, centre.x + width / 2, centre.y + height / 2,
                 angle};
}

/* The mean of the distribution whose logits are the side's bins. */
static float expected_distance(const View *box, int64_t anchor, int64_t side) {
    float logits[DISTANCE_BINS], largest = -INFINITY, total = 0, weighted = 0;
    for (int bin = 0; bin < DISTANCE_BINS; bin++) {
        logits[bin] = view_at(box, anchor, side * DISTANCE_BINS + bin);
        largest = logits[bin] > largest ? logits[bin] : largest;
    }
    for (int bin = 0; bin < DISTANCE_BINS; bin++) {
        float weight = expf(logits[bin] - largest);
        total += weight;
        weighted += weight * (float)bin;
    }
    return weighted / total;
}

/* The distances are along the box's own axes. */
static Box box_from_distances(const Level *level, int64_t anchor, bool rotated) {
    float left = expected_distance(&level->box, anchor, 0), top = expected_distance(&level->box, anchor, 1);
    float right = expected_distance(&level->box, anchor, 2),
          bottom = expected_distance(&level->box, anchor, 3);
    float angle = rotated ? (sigmoid(view_at(&level->extra, anchor, 0)) - 0.25f) * (float)M_PI : 0;
    float x = (right - left) / 2, y = (bottom - top) / 2, c = cosf(angle), s = sinf(angle);
    Point centre = from_cell(level, anchor, 0.5f + x * c - y * s, 0.5f + x * s + y * c);
    return box_around(centre, (left + right) * (float)level->stride, (top + bottom) * (float)level->stride,
                      angle);
}

static Box read_box(BoxCoding coding, const Level *level, int64_t anchor, bool rotated) {
    if (coding == BOX_DISTANCES) return box_from_distances(level, anchor, rotated);
    float v[4], stride = (float)level->stride;
    for (int i = 0; i < 4; i++)
        v[i] = view_at(&level->box, anchor, i);
    if (coding == BOX_CORNERS) return (Box){v[0], v[1], v[2], v[3], 0};
    if (coding == BOX_IN_CELLS)
        return box_around(from_cell(level, anchor, v[0], v[1]), expf(v[2]) * stride, expf(v[3]) * stride, 0);
    return box_around((Point){v[0], v[1]}, v[2], v[3], rotated ? view_at(&level->extra, anchor, 0) : 0);
}

bool anchor_box(const ObjectHead *head, const Candidate *candidate, bool rotated, Box *box) {
    *box = read_box(head->coding, &head->levels[candidate->level], candidate->anchor, rotated);
    return fabsf(box->x1) + fabsf(box->y1) + fabsf(box->x2) + fabsf(box->y2) + fabsf(box->angle) < 1e9f;
}

ingot_keypoint anchor_keypoint(const ObjectHead *head, const Candidate *candidate, int index, int size) {
    const Level *level = &head->levels[candidate->level];
    int64_t anchor = candidate->anchor, column = (int64_t)index * size;
    Point point = {view_at(&level->extra, anchor, column), view_at(&level->extra, anchor, column + 1)};
    float score = size == 3 ? view_at(&level->extra, anchor, column + 2) : 1;
    if (head->coding == BOX_DISTANCES) {
        point = from_cell(level, anchor, 2 * point.x, 2 * point.y);
        if (size == 3) score = sigmoid(score);
    }
    return isfinite(point.x + point.y + score) ? (ingot_keypoint){point.x, point.y, score}
                                               : (ingot_keypoint){0};
}
