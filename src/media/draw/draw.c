#include "media/draw/draw.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/report.h"
#include "base/text.h"

enum {
    MAX_TAGS = 300, /* more would hide the picture */
    MAX_LABEL_BYTES = 120,
    MAX_CAPTION_EMS = 22,
    COCO_KEYPOINTS = 17
};

#define MASK_OPACITY 0.45f
#define VISIBLE_KEYPOINT 0.5f /* the score from which one is drawn */

static const Color black = {{16, 16, 20}}, white = {{255, 255, 255}};

/* Sizes in pixels, which suit a picture. */
typedef struct DrawStyle {
    int64_t line_width;
    int text_size;
    int64_t tag_height, tag_margin;
} DrawStyle;

static DrawStyle style_for(const Image *image) {
    float extent = sqrtf((float)image->height * (float)image->width);
    float size = roundf(fmaxf(extent / 38, 12));
    return (DrawStyle){.line_width = max64(to_pixel(extent / 300), extent < 200 ? 1 : 2),
                       .text_size = (int)size,
                       .tag_height = to_pixel(size * 1.35f),
                       .tag_margin = to_pixel(size * 0.25f)};
}

/* Neighbours differ clearly, since related classes tend to have neighbouring numbers. */
static Color color_of(int64_t class_id) {
    static const Color palette[] = {{{235, 64, 52}},   {{46, 204, 113}}, {{41, 121, 255}},  {{255, 196, 0}},
                                    {{186, 85, 255}},  {{0, 214, 214}},  {{255, 128, 32}},  {{255, 92, 170}},
                                    {{170, 224, 40}},  {{92, 72, 220}},  {{0, 140, 120}},   {{255, 170, 150}},
                                    {{120, 200, 255}}, {{180, 30, 90}},  {{150, 255, 200}}, {{160, 100, 40}},
                                    {{220, 190, 255}}, {{50, 130, 30}},  {{255, 240, 130}}};
    return palette[(uint64_t)class_id % COUNT_OF(palette)];
}

static Color readable_on(Color color) {
    return 299 * color.rgb[0] + 587 * color.rgb[1] + 114 * color.rgb[2] > 140000 ? black : white;
}

/* ---- Text ---- */

static Status seek_font(Painter *painter) {
    if (painter->sought_font) return INGOT_OK;
    Status status = font_open(&painter->font);
    if (status == INGOT_OUT_OF_MEMORY) return status;
    if (status != INGOT_OK) report_warning("the drawings have no labels, because %s", ingot_error_message());
    painter->sought_font = true;
    return INGOT_OK;
}

void painter_free(Painter *painter) {
    font_close(painter->font);
    *painter = (Painter){0};
}

typedef struct Caption {
    char text[MAX_LABEL_BYTES + 64];
    int64_t width; /* with a margin on each side */
} Caption;

/* "dog 0.93". A name in a script that no installed font has gives way to the class's number. */
static Caption caption_of(Painter *painter, const DrawStyle *style, const ingot_prediction *prediction) {
    Caption caption = {.width = -1};
    const char *label = prediction->label;
    if (label && text_is_utf8(label)) {
        int length = (int)strnlen(label, MAX_LABEL_BYTES);
        while ((label[length] & 0xc0) == 0x80) /* within a character */
            length--;
        snprintf(caption.text, sizeof caption.text, "%.*s %.2f", length, label, prediction->score);
        caption.width = font_width(painter->font, caption.text, style->text_size);
        if (caption.width < 0 && !painter->warned_of_script)
            report_warning("no installed font can write '%s', so such classes are drawn as numbers; install "
                           "one that can, such as fonts-noto-core or fonts-noto-cjk",
                           label);
        painter->warned_of_script |= caption.width < 0;
    }
    if (caption.width < 0) {
        snprintf(caption.text, sizeof caption.text, "class %d %.2f", prediction->class_id, prediction->score);
        caption.width = font_width(painter->font, caption.text, style->text_size);
    }
    caption.width = min64(caption.width, (int64_t)MAX_CAPTION_EMS * style->text_size) + 2 * style->tag_margin;
    return caption;
}

static Status write_in_tag(Font *font, Image *image, const DrawStyle *style, Rectangle tag,
                           const Caption *caption, Color color) {
    tag.right = min64(tag.right, tag.left + caption->width) - style->tag_margin;
    tag.left += style->tag_margin;
    return font_paint(font, image, caption->text, style->text_size, tag, color);
}

/* A panel in the top left corner, with each class's colour beside its line. */
static Status draw_legend(Painter *painter, Image *image, const DrawStyle *style,
                          const ingot_prediction *predictions, size_t count) {
    int64_t margin = style->tag_margin, width = margin;
    int64_t rows = min64((int64_t)count, max64((image->height - 4 * margin) / style->tag_height, 1));
    for (int64_t i = 0; painter->font && i < rows; i++)
        width = max64(width, caption_of(painter, style, &predictions[i]).width);
    int64_t text_left = 4 * margin, right = min64(text_left + width, image->width - margin);
    paint_rectangle(image, (Rectangle){margin, margin, right, 3 * margin + rows * style->tag_height}, black,
                    0.7f);
    for (int64_t i = 0; i < rows; i++) {
        int64_t top = 2 * margin + i * style->tag_height, bottom = top + style->tag_height;
        paint_rectangle(image, (Rectangle){2 * margin, top + margin / 2, text_left, bottom - margin / 2},
                        color_of(predictions[i].class_id), 1);
        if (!painter->font) continue;
        Caption caption = caption_of(painter, style, &predictions[i]);
        TRY(write_in_tag(painter->font, image, style, (Rectangle){text_left, top, right, bottom}, &caption,
                         white));
    }
    return INGOT_OK;
}

/* ---- Objects ---- */

static void draw_mask(Image *image, const ingot_mask *mask, Color color) {
    for (int64_t y = 0; y < mask->height; y++)
        for (int64_t x = 0; x < mask->width; x++)
            if (mask->pixels[y * mask->width + x])
                paint_pixel(image, mask->left + x, mask->top + y, color, MASK_OPACITY);
}

static void draw_keypoints(Image *image, const DrawStyle *style, const ingot_prediction *prediction) {
    /* COCO's points are the nose, then left and right: eye, ear, shoulder, elbow, wrist, hip, knee, ankle. */
    static const uint8_t bones[][2] = {{0, 1},  {0, 2},   {1, 3},   {2, 4},   {3, 5},   {4, 6},
                                       {5, 6},  {5, 7},   {7, 9},   {6, 8},   {8, 10},  {5, 11},
                                       {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};
    const ingot_keypoint *points = prediction->keypoints;
    float width = (float)style->line_width;
    for (size_t i = 0; prediction->keypoint_count == COCO_KEYPOINTS && i < COUNT_OF(bones); i++) {
        ingot_keypoint a = points[bones[i][0]], b = points[bones[i][1]];
        int side = bones[i][0] % 2 == bones[i][1] % 2 ? bones[i][0] % 2 : 2;
        if (a.score >= VISIBLE_KEYPOINT && b.score >= VISIBLE_KEYPOINT)
            paint_lines(image, &(LineSegment){{a.x, a.y}, {b.x, b.y}}, 1, width, color_of(1 + 2 * side));
    }
    for (size_t i = 0; i < prediction->keypoint_count; i++) {
        LineSegment dot = {{points[i].x, points[i].y}, {points[i].x, points[i].y}};
        if (points[i].score < VISIBLE_KEYPOINT) continue;
        paint_lines(image, &dot, 1, 3.2f * width, color_of(prediction->class_id));
        paint_lines(image, &dot, 1, 1.8f * width, white);
    }
}

Point box_corner(const ingot_prediction *prediction, int index) {
    const float *box = prediction->box;
    float x = (box[2] - box[0]) * (index == 0 || index == 3 ? -0.5f : 0.5f);
    float y = (box[3] - box[1]) * (index < 2 ? -0.5f : 0.5f);
    float c = cosf(prediction->angle), s = sinf(prediction->angle);
    return (Point){(box[0] + box[2]) / 2 + x * c - y * s, (box[1] + box[3]) / 2 + x * s + y * c};
}

/* The outer edge of an upright box's line, which is kept inside the picture. */
static Rectangle outline_of(const Image *image, const DrawStyle *style, const float box[4]) {
    int64_t half = style->line_width / 2;
    return (Rectangle){max64(to_pixel(box[0]) - half, 0), max64(to_pixel(box[1]) - half, 0),
                       min64(to_pixel(box[2]) + half, image->width),
                       min64(to_pixel(box[3]) + half, image->height)};
}

static void draw_box(Image *image, const DrawStyle *style, const ingot_prediction *prediction) {
    Color color = color_of(prediction->class_id);
    int64_t width = style->line_width;
    if (prediction->angle != 0) {
        LineSegment sides[4];
        for (int i = 0; i < 4; i++)
            sides[i] = (LineSegment){box_corner(prediction, i), box_corner(prediction, (i + 1) % 4)};
        paint_lines(image, sides, 4, (float)width, color);
        return;
    }
    Rectangle r = outline_of(image, style, prediction->box);
    paint_rectangle(image, (Rectangle){r.left, r.top, r.right, r.top + width}, color, 1);
    paint_rectangle(image, (Rectangle){r.left, r.bottom - width, r.right, r.bottom}, color, 1);
    paint_rectangle(image, (Rectangle){r.left, r.top, r.left + width, r.bottom}, color, 1);
    paint_rectangle(image, (Rectangle){r.right - width, r.top, r.right, r.bottom}, color, 1);
}

/* What a tag clings to: the box, or the highest corner of a rotated one. */
static Rectangle tag_anchor(const Image *image, const DrawStyle *style, const ingot_prediction *prediction) {
    if (prediction->angle == 0) return outline_of(image, style, prediction->box);
    Point top = box_corner(prediction, 0);
    for (int i = 1; i < 4; i++)
        if (box_corner(prediction, i).y < top.y) top = box_corner(prediction, i);
    return (Rectangle){to_pixel(top.x), to_pixel(top.y), to_pixel(top.x), to_pixel(top.y)};
}

static int64_t shared_area(Rectangle a, Rectangle b) {
    return max64(min64(a.right, b.right) - max64(a.left, b.left), 0) *
           max64(min64(a.bottom, b.bottom) - max64(a.top, b.top), 0);
}

/* Above the box if that is free; otherwise the place at a corner that covers least of the tags before it. */
static Rectangle place_tag(const Image *image, Rectangle box, int64_t height, int64_t width,
                           const Rectangle *tags, size_t count) {
    width = min64(width, image->width);
    int64_t lefts[] = {box.left, box.right - width},
            tops[] = {box.top - height, box.top, box.bottom - height, box.bottom};
    Rectangle best = {0};
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(lefts) * COUNT_OF(tops); i++) {
        int64_t left = clamp64(lefts[i % 2], 0, image->width - width);
        int64_t top = max64(min64(tops[i / 2], image->height - height), 0), covered = 0;
        Rectangle tag = {left, top, left + width, top + height};
        for (size_t k = 0; k < count; k++)
            covered += shared_area(tag, tags[k]);
        if (covered >= least) continue;
        least = covered;
        best = tag;
    }
    return best;
}

/* The best predictions choose their places first, and are drawn last. */
static Status draw_tags(Painter *painter, Image *image, const DrawStyle *style,
                        const ingot_prediction *predictions, size_t count) {
    Caption captions[MAX_TAGS];
    Rectangle tags[MAX_TAGS];
    if (count > MAX_TAGS) count = MAX_TAGS;
    for (size_t i = 0; i < count; i++) {
        captions[i] = caption_of(painter, style, &predictions[i]);
        tags[i] = place_tag(image, tag_anchor(image, style, &predictions[i]), style->tag_height,
                            captions[i].width, tags, i);
    }
    for (size_t i = count; i-- > 0;) {
        Color color = color_of(predictions[i].class_id);
        paint_rectangle(image, tags[i], color, 1);
        TRY(write_in_tag(painter->font, image, style, tags[i], &captions[i], readable_on(color)));
    }
    return INGOT_OK;
}

Status draw_predictions(Painter *painter, Image *image, ingot_task task, const ingot_prediction *predictions,
                        size_t count) {
    if (count == 0) return INGOT_OK;
    TRY(seek_font(painter));
    DrawStyle style = style_for(image);
    for (size_t i = count; i-- > 0;)
        if (predictions[i].mask) draw_mask(image, predictions[i].mask, color_of(predictions[i].class_id));
    if (task == INGOT_TASK_CLASSIFY || task == INGOT_TASK_SEMANTIC)
        return draw_legend(painter, image, &style, predictions, count);
    for (size_t i = count; i-- > 0;) {
        draw_box(image, &style, &predictions[i]);
        draw_keypoints(image, &style, &predictions[i]);
    }
    return painter->font ? draw_tags(painter, image, &style, predictions, count) : INGOT_OK;
}
