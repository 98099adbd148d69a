/* Text in any script: Pango shapes it with the system's fonts, and Cairo rasterizes it. They are loaded
 * when the first font is opened, so that a program that draws nothing neither needs them nor waits for them.
 * Text is one line of UTF-8, and a size is the height of the font's em in pixels. */
#pragma once

#include "media/draw/canvas.h"

/* The system's sans-serif font, with whichever others fill its gaps. One thread uses it at a time. */
typedef struct Font Font;

/* Gives INGOT_UNSUPPORTED, and says what to install, without Pango or without any font. */
Status font_open(Font **font);
void font_close(Font *font); /* ignores NULL */

/* In pixels; -1 if no installed font has one of the characters. */
int64_t font_width(Font *font, const char *text, int size);

/* Writes in `area`. Text that is too wide loses its middle to an ellipsis. */
Status font_paint(Font *font, Image *image, const char *text, int size, Rectangle area, Color color);
