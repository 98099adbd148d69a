#include "media/draw/font.h"

#include <math.h>
#include <stdlib.h>

/* In the glyphs' units. The baseline is at 0 and y points up; small letters are 10 high and descend to -4. */
#define CAPITAL_HEIGHT 14.0f
#define PEN_WIDTH 1.9f
#define LETTER_GAP 4.0f
#define SPACE_WIDTH 2.0f

enum {
    CURVE_LINES = 5,
    MAX_LINES = 96
};

/* A glyph is a list of points x,y that the pen joins. It lifts at '|', and rounds the corner at a point
 * marked '~'. */
#define LEFT_BOWL "8,8 ~7,10 4,10 ~0,10 0,5 ~0,0 4,0 ~7,0 8,2"
#define RIGHT_BOWL "0,8 ~1,10 4,10 ~8,10 8,5 ~8,0 4,0 ~1,0 0,2"
#define ARCH "0,7 ~1,10 4,10 ~7,10 7,6 7,0"
#define RING "6,14 ~0,14 0,7 ~0,0 6,0 ~12,0 12,7 ~12,14 6,14"
#define HEAD_OF_P "0,0 0,14 5,14 ~9,14 9,10 ~9,6 5,6 0,6"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): glyphs are joined from shared parts */
static const char *const glyphs[128] = {
    [' '] = "",
    ['!'] = "0,14 0,4|0,0 0,0",
    ['"'] = "0,14 0,10|4,14 4,10",
    ['#'] = "2,0 4,14|7,0 9,14|1,10 11,10|0,4 10,4",
    ['$'] = "8,11 ~7,13 4,13 ~0,13 0,10 ~0,8 4,7 ~8,6 8,4 ~8,1 4,1 ~1,1 0,3|4,15 4,-1",
    ['%'] = ("2,0 12,14|2,14 ~0,14 0,11 ~0,8 2,8 ~4,8 4,11 ~4,14 2,14|"
             "12,6 ~10,6 10,3 ~10,0 12,0 ~14,0 14,3 ~14,6 12,6"),
    ['&'] = "11,0 3,9 ~2,10 2,11 ~2,14 5,14 ~8,14 8,11 ~8,9 4,7 ~0,6 0,3 ~0,0 4,0 ~9,0 10,6",
    ['\''] = "0,14 0,10",
    ['('] = "3,15 ~0,12 0,6 ~0,0 3,-3",
    [')'] = "0,15 ~3,12 3,6 ~3,0 0,-3",
    ['*'] = "3,14 3,7|0,12 6,9|0,9 6,12",
    ['+'] = "0,6 8,6|4,10 4,2",
    [','] = "1,1 0,-3",
    ['-'] = "0,5 5,5",
    ['.'] = "0,0 0,1",
    ['/'] = "0,-1 6,14",
    ['0'] = "4,14 ~0,14 0,7 ~0,0 4,0 ~8,0 8,7 ~8,14 4,14",
    ['1'] = "0,11 4,14 4,0",
    ['2'] = "0,11 ~1,14 4,14 ~8,14 8,10 ~8,8 5,5 0,0 8,0",
    ['3'] = "0,12 ~1,14 4,14 ~8,14 8,11 ~8,8 3,8 ~8,8 8,4 ~8,0 4,0 ~1,0 0,2",
    ['4'] = "7,0 7,14 0,4 9,4",
    ['5'] = "7,14 1,14 0,8 ~2,9 4,9 ~8,9 8,5 ~8,0 4,0 ~1,0 0,2",
    ['6'] = "7,13 ~6,14 5,14 ~0,14 0,6 ~0,0 4,0 ~8,0 8,4 ~8,9 4,9 ~1,9 0,5",
    ['7'] = "0,14 8,14 3,0",
    ['8'] = "4,8 ~0,8 0,11 ~0,14 4,14 ~8,14 8,11 ~8,8 4,8 ~0,8 0,4 ~0,0 4,0 ~8,0 8,4 ~8,8 4,8",
    ['9'] = "1,1 ~2,0 3,0 ~8,0 8,8 ~8,14 4,14 ~0,14 0,10 ~0,5 4,5 ~7,5 8,9",
    [':'] = "0,0 0,1|0,8 0,9",
    [';'] = "1,1 0,-3|1,8 1,9",
    ['<'] = "8,10 0,6 8,2",
    ['='] = "0,8 8,8|0,4 8,4",
    ['>'] = "0,10 8,6 0,2",
    ['?'] = "0,12 ~1,14 4,14 ~7,14 7,11 ~7,9 5,8 ~3,7 3,4|3,0 3,0",
    ['@'] = "9,9 ~4,10 4,5 ~4,1 9,4|9,9 9,4 ~9,2 11,2 ~14,2 14,7 ~14,13 7,13 ~0,13 0,5 ~0,-2 8,-2",
    ['A'] = "0,0 5,14 10,0|2,4 8,4",
    ['B'] = "0,0 0,14 4,14 ~8,14 8,11 ~8,8 4,8|0,8 4,8 ~9,8 9,4 ~9,0 5,0 0,0",
    ['C'] = "11,11 ~10,14 6,14 ~0,14 0,7 ~0,0 6,0 ~10,0 11,3",
    ['D'] = "0,0 0,14 4,14 ~10,14 10,7 ~10,0 4,0 0,0",
    ['E'] = "8,14 0,14 0,0 8,0|0,7 7,7",
    ['F'] = "8,14 0,14 0,0|0,7 7,7",
    ['G'] = "11,11 ~10,14 6,14 ~0,14 0,7 ~0,0 6,0 ~11,0 11,6 6,6",
    ['H'] = "0,0 0,14|10,0 10,14|0,7 10,7",
    ['I'] = "0,0 0,14",
    ['J'] = "7,14 7,4 ~7,0 3,0 ~0,0 0,3",
    ['K'] = "0,0 0,14|9,14 0,5|3,8 9,0",
    ['L'] = "0,14 0,0 8,0",
    ['M'] = "0,0 0,14 6,2 12,14 12,0",
    ['N'] = "0,0 0,14 10,0 10,14",
    ['O'] = RING,
    ['P'] = HEAD_OF_P,
    ['Q'] = RING "|7,4 12,-1",
    ['R'] = HEAD_OF_P "|5,6 9,0",
    ['S'] = "9,12 ~8,14 5,14 ~0,14 0,11 ~0,8 4,7 ~9,6 9,4 ~9,0 4,0 ~1,0 0,3",
    ['T'] = "0,14 10,14|5,14 5,0",
    ['U'] = "0,14 0,5 ~0,0 5,0 ~10,0 10,5 10,14",
    ['V'] = "0,14 5,0 10,14",
    ['W'] = "0,14 4,0 8,14 12,0 16,14",
    ['X'] = "0,0 10,14|0,14 10,0",
    ['Y'] = "0,14 5,6 10,14|5,6 5,0",
    ['Z'] = "0,14 9,14 0,0 9,0",
    ['['] = "3,15 0,15 0,-3 3,-3",
    ['\\'] = "0,14 6,-1",
    [']'] = "0,15 3,15 3,-3 0,-3",
    ['^'] = "0,9 3,14 6,9",
    ['_'] = "0,-2 8,-2",
    ['`'] = "0,15 2,12",
    ['a'] = "0,8 ~1,10 4,10 ~7,10 7,7 7,0|7,6 4,6 ~0,6 0,3 ~0,0 3,0 ~6,0 7,3",
    ['b'] = "0,14 0,0|" RIGHT_BOWL,
    ['c'] = LEFT_BOWL,
    ['d'] = "8,14 8,0|" LEFT_BOWL,
    ['e'] = "0,5 8,5 ~8,10 4,10 ~0,10 0,5 ~0,0 4,0 ~6,0 7,1",
    ['f'] = "5,14 ~2,14 2,11 2,0|0,10 5,10",
    ['g'] = "8,10 8,0 ~8,-4 4,-4 ~2,-4 1,-3|" LEFT_BOWL,
    ['h'] = "0,14 0,0|" ARCH,
    ['i'] = "0,0 0,10|0,14 0,14",
    ['j'] = "2,10 2,-2 ~2,-4 0,-4|2,14 2,14",
    ['k'] = "0,14 0,0|7,10 0,3|3,6 7,0",
    ['l'] = "0,14 0,2 ~0,0 2,0",
    ['m'] = "0,10 0,0|0,7 ~1,10 3,10 ~6,10 6,7 6,0|6,7 ~7,10 9,10 ~12,10 12,7 12,0",
    ['n'] = "0,10 0,0|" ARCH,
    ['o'] = "4,10 ~0,10 0,5 ~0,0 4,0 ~8,0 8,5 ~8,10 4,10",
    ['p'] = "0,10 0,-4|" RIGHT_BOWL,
    ['q'] = "8,10 8,-4|" LEFT_BOWL,
    ['r'] = "0,10 0,0|0,6 ~1,10 4,10",
    ['s'] = "7,9 ~6,10 3,10 ~0,10 0,8 ~0,6 3,5 ~7,5 7,2 ~7,0 3,0 ~1,0 0,1",
    ['t'] = "2,13 2,3 ~2,0 5,0|0,10 5,10",
    ['u'] = "7,10 7,0|7,3 ~6,0 3,0 ~0,0 0,4 0,10",
    ['v'] = "0,10 4,0 8,10",
    ['w'] = "0,10 3,0 6,10 9,0 12,10",
    ['x'] = "0,0 7,10|0,10 7,0",
    ['y'] = "0,10 4,0|8,10 4,-1 ~3,-4 1,-4",
    ['z'] = "0,10 7,10 0,0 7,0",
    ['{'] = "4,15 ~2,15 2,12 ~2,6 0,6 ~2,6 2,0 ~2,-3 4,-3",
    ['|'] = "0,15 0,-3",
    ['}'] = "0,15 ~2,15 2,12 ~2,6 4,6 ~2,6 2,0 ~2,-3 0,-3",
    ['~'] = "0,5 ~1,8 4,6 ~7,4 8,7",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* The plain letters of U+00C0 to U+017F. */
static const char unaccented[] = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYPsaaaaaaaceeeeiiiidnooooo/ouuuuypy"
                                 "AaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGgGgGgHhHhIiIiIiIiIiJjJjKkkLlLlLlL"
                                 "lLlNnNnNnnNnOoOoOoOoRrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZzs";
_Static_assert(sizeof unaccented == 0x180 - 0xc0 + 1, "one letter for each code point");

/* Steps past one character, valid or not. NULL if it has no glyph. */
static const char *next_glyph(const char **text) {
    const unsigned char *bytes = (const unsigned char *)*text;
    int length = 1;
    while (bytes[0] >= 0x80 && (bytes[length] & 0xc0) == 0x80)
        length++;
    *text += length;
    if (bytes[0] < 0x80) return glyphs[bytes[0]];
    if (length != 2 || bytes[0] < 0xc3 || bytes[0] > 0xc5) return NULL;
    return glyphs[(int)unaccented[(bytes[0] - 0xc3) << 6 | (bytes[1] & 0x3f)]];
}

typedef struct Outline {
    Line lines[MAX_LINES];
    int count;
    Point pen;
    float width;
} Outline;

static void line_to(Outline *outline, Point point) {
    if (outline->count < MAX_LINES) outline->lines[outline->count++] = (Line){outline->pen, point};
    outline->pen = point;
}

/* A conic arc, slightly fuller than a quarter of an ellipse. */
static void curve_to(Outline *outline, Point corner, Point end) {
    Point start = outline->pen;
    for (int i = 1; i <= CURVE_LINES; i++) {
        float t = (float)i / CURVE_LINES, a = (1 - t) * (1 - t), b = 1.55f * t * (1 - t), c = t * t;
        line_to(outline, (Point){(a * start.x + b * corner.x + c * end.x) / (a + b + c),
                                 (a * start.y + b * corner.y + c * end.y) / (a + b + c)});
    }
}

static Point read_point(const char **glyph) {
    char *end;
    Point point = {.x = (float)strtol(*glyph, &end, 10)};
    point.y = (float)strtol(end + 1, &end, 10);
    *glyph = end + (*end == ' ');
    return point;
}

static void trace(const char *glyph, Outline *outline) {
    if (!glyph) glyph = glyphs['?'];
    outline->count = 0;
    outline->width = *glyph ? 0 : SPACE_WIDTH;
    for (bool first = true; *glyph; first = false) {
        bool lifted = first || *glyph == '|', rounded = *glyph == '~';
        glyph += *glyph == '|' || rounded;
        Point point = read_point(&glyph);
        outline->width = fmaxf(outline->width, point.x);
        if (lifted)
            outline->pen = point;
        else if (rounded)
            curve_to(outline, point, read_point(&glyph));
        else
            line_to(outline, point);
        outline->width = fmaxf(outline->width, outline->pen.x);
    }
}

bool font_can_show(const char *text) {
    while (*text)
        if (!next_glyph(&text)) return false;
    return true;
}

float font_width(const char *text, float size) {
    float width = 0;
    while (*text) {
        Outline outline;
        trace(next_glyph(&text), &outline);
        width += outline.width + LETTER_GAP;
    }
    return width * size / (CAPITAL_HEIGHT + PEN_WIDTH);
}

void font_paint(Image *image, const char *text, Point origin, float size, Color color) {
    float unit = size / (CAPITAL_HEIGHT + PEN_WIDTH);
    Point at = {origin.x + LETTER_GAP / 2 * unit, origin.y - PEN_WIDTH / 2 * unit};
    while (*text) {
        Outline outline;
        trace(next_glyph(&text), &outline);
        for (Line *line = outline.lines; line < outline.lines + outline.count; line++)
            *line = (Line){{at.x + line->from.x * unit, at.y - line->from.y * unit},
                           {at.x + line->to.x * unit, at.y - line->to.y * unit}};
        paint_lines(image, outline.lines, outline.count, PEN_WIDTH * unit, color);
        at.x += (outline.width + LETTER_GAP) * unit;
    }
}
