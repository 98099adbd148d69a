/* A small font of pen strokes, which is smooth at any size. It has ASCII, and shows accented Latin letters
 * without their accents. Text is UTF-8, and a size is the height of a capital in pixels. */
#pragma once

#include "media/draw/canvas.h"

/* Whether the text has only such characters. Others are shown as question marks. */
bool font_can_show(const char *text);

float font_width(const char *text, float size);

/* `origin` is the left end of the baseline. */
void font_paint(Image *image, const char *text, Point origin, float size, Color color);
