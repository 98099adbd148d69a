#include "vision/decode/head.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

NAME_TABLE(score_names, NULL, "logits", "probabilities", "classes");

#define CORNERS COLUMN_X1, COLUMN_Y1, COLUMN_X2, COLUMN_Y2
#define CENTRE COLUMN_CX, COLUMN_CY, COLUMN_W, COLUMN_H

static const struct {
    const char *name;
    Head head;
} heads[] = {
    {"auto", {HEAD_AUTO}},
    {"scores", {HEAD_SCORES}},
    {"pixels", {HEAD_PIXELS}},
    {"yolov8", {HEAD_ROWS, {CENTRE, COLUMN_SCORES}, .transposed = true, .nms = NMS_NEEDED}},
    {"yolov5", {HEAD_ROWS, {CENTRE, COLUMN_OBJECTNESS, COLUMN_SCORES}, .nms = NMS_NEEDED}},
    {"end-to-end", {HEAD_ROWS, {CORNERS, COLUMN_SCORE, COLUMN_CLASS}, .nms = NMS_NOT_NEEDED}},
    {"rt-detr", {HEAD_ROWS, {CENTRE, COLUMN_SCORE, COLUMN_CLASS}, .normalized = true, .nms = NMS_NOT_NEEDED}},
    {"yolox", {HEAD_YOLOX, {CENTRE, COLUMN_OBJECTNESS, COLUMN_SCORES}, .nms = NMS_NEEDED}},
    {"yolov8-raw", {HEAD_YOLOV8_RAW, .nms = NMS_NEEDED}},
};

const Column box_columns[BOX_ORIGIN + 1][4] = {
    {CORNERS}, {CENTRE}, {COLUMN_X1, COLUMN_Y1, COLUMN_W, COLUMN_H}};

/* By Column. A coordinate's word with an "n" after it is normalized, as in Ultralytics' `xyxyn`. */
static const char *const column_words[] = {"",           "x1",    "y1",    "x2",         "y2",     "cx",
                                           "cy",         "w",     "h",     "objectness", "scores", "score",
                                           "background", "class", "image", "_"};

static bool is_coordinate(Column column) {
    return column >= COLUMN_X1 && column <= COLUMN_H;
}

static size_t column_count(const Head *head) {
    return strlen((const char *)head->columns);
}

bool head_has(const Head *head, Column column) {
    return strchr((const char *)head->columns, (int)column);
}

bool may_lack_background(const Head *head) {
    return head->spelled_out && head_has(head, COLUMN_SCORES) && !head_has(head, COLUMN_OBJECTNESS) &&
           !head_has(head, COLUMN_BACKGROUND);
}

void head_append(Head *head, const Column *columns, size_t count) {
    for (size_t i = 0, end = column_count(head); i < count; i++)
        head->columns[end + i] = (uint8_t)columns[i];
}

bool head_box_encoding(const Head *head, BoxEncoding *encoding) {
    int coordinates = 0;
    for (const uint8_t *column = head->columns; *column; column++)
        coordinates += is_coordinate(*column);
    for (*encoding = BOX_CORNERS; coordinates == 4 && *encoding <= BOX_ORIGIN; ++*encoding) {
        const Column *set = box_columns[*encoding];
        if (head_has(head, set[0]) && head_has(head, set[1]) && head_has(head, set[2]) &&
            head_has(head, set[3]))
            return true;
    }
    return false;
}

/* ---- Names ---- */

static bool find_named(const char *name, size_t length, Head *head) {
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        if (strlen(heads[i].name) != length || strncasecmp(heads[i].name, name, length) != 0) continue;
        *head = heads[i].head;
        return true;
    }
    return false;
}

Head head_named(const char *name) {
    Head head = {0};
    find_named(name, strlen(name), &head);
    return head;
}

bool head_is(const Head *head, const char *name) {
    Head named = head_named(name);
    return head->kind == named.kind && !memcmp(head->columns, named.columns, sizeof named.columns) &&
           head->normalized == named.normalized && head->nms == named.nms;
}

HeadText head_to_text(const Head *head) {
    HeadText out;
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        if (!head_is(head, heads[i].name)) continue;
        snprintf(out.text, sizeof out.text, head->names_output ? "%s:%zu" : "%s", heads[i].name,
                 head->output);
        return out;
    }
    char *end = stpcpy(out.text, "rows");
    const char *separator = ":";
    for (const uint8_t *column = head->columns; *column; column++) {
        if (*column != COLUMN_NEXT_OUTPUT) end = stpcpy(stpcpy(end, separator), column_words[*column]);
        if (is_coordinate(*column) && head->normalized) end = stpcpy(end, "n");
        separator = *column == COLUMN_NEXT_OUTPUT ? "/" : ",";
    }
    return out;
}

/* ---- Parsing ---- */

/* Counts the coordinates that are normalized. */
static Status parse_word(const char *word, Head *head, int *normalized) {
    if (!strcasecmp(word, "nms") || !strcasecmp(word, "no-nms")) {
        head->nms = strlen(word) == strlen("nms") ? NMS_NEEDED : NMS_NOT_NEEDED;
        return INGOT_OK;
    }
    for (Column column = COLUMN_X1; column <= COLUMN_SKIP; column++) {
        size_t length = strlen(column_words[column]);
        if (strncasecmp(word, column_words[column], length) != 0) continue;
        bool is_normalized = is_coordinate(column) && !strcasecmp(word + length, "n");
        if (word[length] && !is_normalized) continue;
        if (column != COLUMN_SKIP && head_has(head, column))
            return FAIL(INGOT_BAD_OPTION, "'%s' is there twice", word);
        *normalized += is_normalized;
        HEAD_APPEND(head, column);
        return INGOT_OK;
    }
    return FAIL(
        INGOT_BAD_OPTION,
        "'%s' is no column; those are x1, y1, x2, y2, cx, cy, w and h (with an n after each if they run "
        "from 0 to 1), objectness, scores, score, background, class, image, and _ for one to skip",
        word);
}

static Status check_columns(const Head *head, int normalized) {
    BoxEncoding encoding;
    if (!head_box_encoding(head, &encoding))
        return FAIL(INGOT_BAD_OPTION, "a box is x1,y1,x2,y2 or cx,cy,w,h or x1,y1,w,h, in any order");
    if (normalized % 4) return FAIL(INGOT_BAD_OPTION, "put an n after all four coordinates, or after none");
    const char *columns = (const char *)head->columns, last = columns[column_count(head) - 1];
    if (last == COLUMN_NEXT_OUTPUT ||
        strstr(columns, (const char[]){COLUMN_NEXT_OUTPUT, COLUMN_NEXT_OUTPUT, 0}))
        return FAIL(INGOT_BAD_OPTION, "columns must follow each /; write _ for an output to skip");
    if (head_has(head, COLUMN_SCORES) ? head_has(head, COLUMN_SCORE) || head_has(head, COLUMN_CLASS)
                                      : !head_has(head, COLUMN_SCORE))
        return FAIL(INGOT_BAD_OPTION,
                    "a row has either scores, one for each class, or a score and its class");
    if (head_has(head, COLUMN_BACKGROUND) && !head_has(head, COLUMN_SCORES))
        return FAIL(INGOT_BAD_OPTION, "a background goes with scores, one for each class");
    return INGOT_OK;
}

static Status parse_columns(const char *text, Head *head) {
    *head = (Head){HEAD_ROWS, .spelled_out = true};
    int normalized = 0;
    for (const char *at = text + strspn(text, " "); *at; at += strspn(at, ", ")) {
        if (column_count(head) == MAX_COLUMNS)
            return FAIL(INGOT_BAD_OPTION, "it has more than %d columns", MAX_COLUMNS);
        if (*at == '/' && column_count(head) > 0) {
            HEAD_APPEND(head, COLUMN_NEXT_OUTPUT);
            at++;
            continue;
        }
        char word[24];
        size_t length = strcspn(at, ",/ ");
        snprintf(word, sizeof word, "%.*s", (int)min64((int64_t)length, sizeof word), at);
        TRY(parse_word(word, head, &normalized));
        at += length;
    }
    head->normalized = normalized > 0;
    return check_columns(head, normalized);
}

static Status parse_output(const char *text, const Graph *model, Head *head) {
    head->names_output = true;
    for (head->output = 0; model && head->output < model->outputs.count; head->output++)
        if (!strcmp(model->outputs.items[head->output].name, text)) return INGOT_OK;
    char *end;
    head->output = strtoul(text, &end, 10);
    if (end > text && !*end && head->output < (model ? model->outputs.count : INT32_MAX)) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "there is no output '%s'; give its %s, counted from 0", text,
                model ? "name or its place" : "place");
}

Status head_parse(const char *text, const Graph *model, Head *head) {
    size_t length = strcspn(text, ":");
    const char *rest = text[length] ? text + length + 1 : NULL;
    if (rest && !strncasecmp(text, "rows:", length + 1)) return parse_columns(rest, head);
    if (find_named(text, length, head)) {
        if (!rest) return INGOT_OK;
        if (head->kind == HEAD_SCORES || head->kind == HEAD_PIXELS) return parse_output(rest, model, head);
    }
    set_message("there is no such head; give rows:COLUMN,... or one of %s", heads[1].name);
    for (size_t i = 2; i < COUNT_OF(heads); i++)
        set_message("%s, %s", ingot_error_message(), heads[i].name);
    return INGOT_BAD_OPTION;
}
