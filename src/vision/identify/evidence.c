#include "vision/identify/evidence.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/memory.h"
#include "vision/identify/formula.h"

/* ---- Scores ---- */

/* Logits for a sigmoid are open at both ends. A softmax also takes those that a ReLU or a logarithm closes.
 */
static ScoreKind kind_for(const Formula *score, bool softmax) {
    if (score->whole) return SCORES_CLASSES;
    if (formula_is_probability(score)) return SCORES_PROBABILITIES;
    int open_ends = !isfinite(score->low) + !isfinite(score->high);
    return !score->opaque && open_ends >= (softmax ? 1 : 2) ? SCORES_LOGITS : SCORES_UNSTATED;
}

static ScoreKind kind_of(const Formula *score) {
    return kind_for(score, false);
}

static Formula output_formula(const Graph *model, size_t output, int64_t index, int64_t pick) {
    const Value *value = model->outputs.items[output].value;
    const Shape *shape = &value->tensor.shape;
    bool is_there = shape_is_known(shape) && index >= 0 && index < shape_count(shape);
    return formula_of((Element){value, is_there ? index : UNKNOWN}, pick);
}

ScoreEvidence scores_in_graph(const Graph *model, const DecodeJob *job, const OutputMatrix *matrix) {
    size_t output = (size_t)(matrix->tensor - job->outputs);
    Formula first = output_formula(model, output, matrix->start, 0);
    Formula last =
        output_formula(model, output, matrix->start + (matrix->columns - 1) * matrix->column_step, 0);
    if (first.term_count == 0) first = last; /* a constant, such as a background's score, tells nothing */
    bool softmax = job->decoder->task == INGOT_TASK_CLASSIFY && matrix->columns > 1;
    ScoreKind kind = kind_for(&first, softmax);
    if (last.term_count > 0 && kind != kind_for(&last, softmax)) kind = SCORES_UNSTATED;
    return (ScoreEvidence){kind, first.layer, first.selected && first.term_count > 0 && !first.whole};
}

Status count_layers_behind(const Graph *model, size_t output, size_t *count) {
    SCOPED_POINTER(memory_free) bool *is_behind = memory_alloc_zeroed(model->values.count, sizeof(bool));
    TRY_ALLOC(is_behind);
    is_behind[model->outputs.items[output].value->id] = true;
    *count = 0;
    FOR_EACH_NODE_BACKWARDS (node, model) {
        bool is_needed = false;
        for (int i = 0; i < node->output_count; i++)
            is_needed |= is_behind[node->outputs[i]->id];
        for (int i = 0; is_needed && i < node->input_count; i++)
            if (node_input(node, i)) is_behind[node_input(node, i)->id] = true;
        *count += is_needed && node_is_layer(node);
    }
    return INGOT_OK;
}

/* ---- Boxes ---- */

enum {
    MOST_ANCHORS_PER_CELL = 12,
    MOST_COLUMNS = 1 << 14
};

typedef struct TableReading {
    const Graph *model;
    const DecodeJob *job;
    size_t output;
    OutputMatrix matrix;
    int64_t rows;
    int64_t box;         /* its first column */
    int64_t next_cell;   /* the first row of the grid's second cell */
    double step;         /* of x, from one cell to the next */
    bool from_distances; /* the size is a sum of two distances, not a prediction of its own */
    Decoder told;
} TableReading;

/* In a table of selected rows, `anchor` is the one that is taken to be selected. */
static Formula cell(const TableReading *t, int64_t anchor, int64_t column) {
    int64_t row = min64(anchor, t->rows - 1);
    return output_formula(t->model, t->output, row * t->matrix.row_step + column * t->matrix.column_step,
                          anchor);
}

/* How far a column's constant part moves from the first anchor to this one. */
static double shift(const TableReading *t, int64_t anchor, int64_t column) {
    return cell(t, anchor, column).offset - cell(t, 0, column).offset;
}

static bool is_near(double a, double b) {
    return fabs(a - b) <= 0.02 * fabs(b) + 1e-6;
}

static double total_weight(const Formula *formula) {
    double total = 0;
    for (int i = 0; i < formula->term_count; i++)
        total += formula->terms[i].weight;
    return total;
}

/* Whether the first two columns step through a grid that covers the input, when a unit is so many pixels. */
static bool covers_input(const TableReading *t, double x_unit, double y_unit) {
    double stride = t->step * x_unit;
    if (stride < 1.5 || stride > MAX_STRIDE_OF_LEVEL) return false;
    int64_t next_line = divide_up(t->job->placement.x.input, llround(stride)) * t->next_cell;
    return is_near(shift(t, next_line - t->next_cell, t->box + 1), 0) &&
           is_near(shift(t, next_line, t->box), 0) &&
           is_near(shift(t, next_line, t->box + 1) * y_unit, stride);
}

static bool find_grid(TableReading *t) {
    for (t->next_cell = 1; (t->step = shift(t, t->next_cell, t->box)) == 0; t->next_cell++)
        if (t->next_cell == MOST_ANCHORS_PER_CELL) return false;
    const Placement *placement = &t->job->placement;
    t->told.head.normalized = !covers_input(t, 1, 1);
    return !t->told.head.normalized ||
           covers_input(t, (double)placement->x.input, (double)placement->y.input);
}

/* A second corner moves with the grid, and a size does not. A centre stays put when its box grows, and an
 * edge moves by half as much. */
static bool find_encoding(TableReading *t, int axis, BoxEncoding *encoding) {
    Formula position = cell(t, 0, t->box + axis), other = cell(t, 0, t->box + 2 + axis);
    if (position.term_count == 0 || other.term_count == 0) return false;
    double moves = shift(t, t->next_cell, t->box + 2), size = total_weight(&other), shared = 0;
    int distinct = 0;
    for (int i = 0; i < other.term_count; i++) {
        double in_position = formula_weight(&position, other.terms[i].element);
        shared += in_position;
        distinct += other.terms[i].weight != in_position;
    }
    if (is_near(moves, t->step)) {
        *encoding = BOX_CORNERS;
        t->from_distances = distinct > 1 || shared == 0;
        return size - total_weight(&position) + other.offset - position.offset > 0;
    }
    t->from_distances = other.term_count > 1;
    *encoding = is_near(shared, -size / 2) ? BOX_ORIGIN : BOX_CENTRE;
    bool has_same_unit = size > t->step / 10 && size < t->step * 64;
    return is_near(moves, 0) && has_same_unit && (*encoding == BOX_ORIGIN || fabs(shared) < 0.02 * size);
}

static bool read_box(TableReading *t) {
    BoxEncoding x, y;
    if (!find_grid(t) || !find_encoding(t, 0, &x) || !find_encoding(t, 1, &y) || x != y) return false;
    head_append(&t->told.head, box_columns[x], 4);
    return t->told.task != INGOT_TASK_OBB || x == BOX_CENTRE;
}

/* YOLOX gives the four outputs of a layer as they are. Distances, as in FCOS, would be made positive. */
static bool has_bare_box(const TableReading *t) {
    Formula first = cell(t, 0, 0);
    for (int64_t column = 0; column < 4; column++) {
        Formula f = cell(t, 0, column);
        if (f.term_count != 1 || !f.layer.value || f.layer.value != first.layer.value || isfinite(f.low) ||
            !is_near(f.terms[0].weight, 1) || shift(t, 1, column) != 0)
            return false;
    }
    return true;
}

/* ---- The other columns ---- */

/* A score and a class, in either order. */
static bool read_detection(TableReading *t, int64_t column) {
    Formula first = cell(t, 0, column), second = cell(t, 0, column + 1);
    if (first.whole == second.whole) return false;
    const Formula *score = first.whole ? &second : &first, *class_id = first.whole ? &first : &second;
    HEAD_APPEND(&t->told.head, first.whole ? COLUMN_CLASS : COLUMN_SCORE,
                first.whole ? COLUMN_SCORE : COLUMN_CLASS);
    t->told.scores = kind_of(score);
    t->told.class_count = class_id->high < MAX_CLASSES ? (int)class_id->high + 1 : 0;
    t->told.head.nms = cell(t, 0, t->box).selected ? NMS_NOT_NEEDED : NMS_NEEDED;
    return true;
}

static const char *op_of(const Formula *formula) {
    const Node *node = formula->term_count == 1 ? formula->terms[0].element.value->producer : NULL;
    return node ? node->op : "";
}

static bool are_alike(const Formula *a, const Formula *b) {
    return a->layer.value == b->layer.value && !strcmp(op_of(a), op_of(b));
}

/* From YOLOv2 to v7, one convolution has all the columns of several anchors, with the objectness before the
 * scores, and a centre is a sigmoid's step from the cell's corner. */
static bool is_yolo_layer(const TableReading *t, const Formula *position) {
    const Shape *shape = &position->layer.value->tensor.shape;
    bool has_sigmoid = false;
    for (int i = 0; i < position->term_count; i++)
        has_sigmoid |= node_is(position->terms[i].element.value->producer, "Sigmoid");
    return has_sigmoid && shape->rank == 4 && shape->dims[1] >= 2 * t->matrix.columns;
}

/* Whether the column after the box multiplies the next `others`, rather than being the first class. False if
 * it may be something else, or if neither the graph nor the number of names tells. */
static bool find_objectness(const TableReading *t, int64_t others, bool *has) {
    Formula box = cell(t, 0, 0), first = cell(t, 0, 4), second = cell(t, 0, 4 + (others > 0)),
            last = cell(t, 0, 4 + others);
    *has = others > 0;
    if (!are_alike(&second, &last)) return false;
    if (first.term_count == 0) return others > 0 && first.offset == 1; /* YOLOv6 */
    if (formula_is_made_by(&first, "Softmax")) return false;           /* one class is the background */
    bool is_yolov2 = formula_is_made_by(&first, "Sigmoid") && formula_is_made_by(&second, "Softmax");
    if (strcmp(op_of(&first), op_of(&second)) != 0 && !is_yolov2) return false;

    bool is_product = formula_is_made_by(&first, "Mul") || formula_is_made_by(&first, "Sqrt");
    bool with_box = first.layer.value == box.layer.value, with_scores = first.layer.value == last.layer.value;
    if (others == 0 || is_product || (t->from_distances && with_scores)) {
        *has = false;
        return true;
    }
    if (with_scores && first.layer.index > last.layer.index) return false; /* the columns were reordered */
    if (!t->from_distances && (!with_scores || (with_box && is_yolo_layer(t, &box)))) return true;
    int64_t named = expected_classes(t->job->decoder);
    *has = named == others;
    return *has || named == others + 1;
}

/* Up to `end`, or for a pose up to the keypoints. Gives the column after them, or 0. */
static int64_t read_scores(TableReading *t, int64_t end) {
    int64_t column = 4;
    for (; column < end; column++) {
        Formula score = cell(t, 0, column);
        if (column == 4 && score.term_count == 0) continue;
        if (!t->told.scores) t->told.scores = kind_of(&score);
        if (!score.layer.value || kind_of(&score) != t->told.scores) break;
    }
    bool has_objectness;
    if (column == 4 || !find_objectness(t, column - 5, &has_objectness)) return 0;
    if (has_objectness && t->told.scores == SCORES_LOGITS && cell(t, 0, 4).term_count == 0) return 0;
    if (has_objectness) HEAD_APPEND(&t->told.head, COLUMN_OBJECTNESS);
    HEAD_APPEND(&t->told.head, COLUMN_SCORES);
    t->told.class_count = (int)(column - 4 - has_objectness);
    t->told.head.nms = NMS_NEEDED;
    return column;
}

/* Each keypoint's x follows the grid as the box's does. */
static bool read_keypoints(TableReading *t, int64_t first) {
    int64_t values = t->matrix.columns - first;
    Formula third = values > 2 ? cell(t, 0, first + 2) : (Formula){0};
    t->told.keypoint_size = formula_is_probability(&third) ? 3 : 2;
    t->told.keypoint_count = (int)(values / t->told.keypoint_size);
    for (int64_t x = first; x < t->matrix.columns; x += t->told.keypoint_size)
        if (!is_near(shift(t, t->next_cell, x), t->step)) return false;
    return values > 0 && values % t->told.keypoint_size == 0;
}

/* The box comes first, or after a class and a score. The task's extra values start at `end`, but for a
 * pose's. */
static bool read_columns(TableReading t, int64_t box, int64_t end, Decoder *told) {
    t.box = box;
    if (end < max64(box + 4, 5) || (box > 0 && !read_detection(&t, 0)) || !read_box(&t)) return false;
    int64_t after = box > 0 || (end >= 6 && read_detection(&t, 4)) ? 6 : read_scores(&t, end);
    if (after == 0 || !(t.told.task == INGOT_TASK_POSE ? read_keypoints(&t, after) : after == end))
        return false;
    *told = t.told;
    return true;
}

/* Its box, its objectness and its scores each have a layer of their own. */
static bool read_yolox(TableReading t, Decoder *told) {
    if (t.told.task != INGOT_TASK_DETECT || t.told.head.transposed || t.matrix.columns < 6 ||
        !pyramid_start(&t.job->placement, t.rows, 1) || !has_bare_box(&t))
        return false;
    const Value *objectness = cell(&t, 0, 4).layer.value;
    if (objectness == cell(&t, 0, 0).layer.value || objectness == cell(&t, 0, 5).layer.value) return false;
    if (read_scores(&t, t.matrix.columns) != t.matrix.columns || !head_has(&t.told.head, COLUMN_OBJECTNESS))
        return false;
    *told = t.told;
    told->head = head_named("yolox");
    return true;
}

bool table_in_graph(const Graph *model, const DecodeJob *job, Decoder *told) {
    ObjectHead head = {0};
    ingot_task task = job->decoder->task;
    if (!table_stands_alone(job) || (task == INGOT_TASK_SEGMENT && !find_prototypes(job, &head.prototypes)))
        return false;
    size_t output = (size_t)only_table(job);
    const Shape *shape = &model->outputs.items[output].value->tensor.shape;
    if (!shape_is_known(shape) || shape->rank < 3 || shape_count(shape) == 0) return false;
    for (int transposed = 0; transposed <= 1; transposed++) {
        int64_t rows = shape->dims[shape->rank - 2 + transposed],
                columns = shape->dims[shape->rank - 1 - transposed];
        int64_t end = columns - (task == INGOT_TASK_POSE ? 0 : extra_count(job->decoder, &head));
        TableReading t = {model,  job,
                          output, matrix_of(job, output, rows, columns, transposed),
                          rows,   .told = *job->decoder};
        t.told.head = (Head){HEAD_ROWS, .transposed = transposed};
        t.told.scores = SCORES_UNSTATED;
        if (columns <= MOST_COLUMNS &&
            (read_columns(t, 0, end, told) || read_columns(t, 2, end, told) || read_yolox(t, told)))
            return told->scores == SCORES_PROBABILITIES || told->scores == SCORES_LOGITS;
    }
    return false;
}

bool grid_contradicts_head(const Graph *model, const DecodeJob *job) {
    ObjectHead head;
    if (job->decoder->head.kind != HEAD_ROWS || !find_rows(job, &head)) return false;
    const OutputMatrix *table = &head.levels[0].box[0];
    TableReading t = {model, job, (size_t)(table->tensor - job->outputs), *table, head.levels[0].anchors};
    if (t.rows < 3 || !cell(&t, 0, 0).layer.value) return false;
    for (int column = 0; column < 2; column++)
        if (shift(&t, 1, column) != 0 && is_near(shift(&t, 2, column), 2 * shift(&t, 1, column)))
            return !find_grid(&t) || t.told.head.normalized != job->decoder->head.normalized;
    return false;
}
