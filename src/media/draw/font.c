#include "media/draw/font.h"

#ifdef HAVE_PANGO
#include <pango/pangocairo.h>
#include <pthread.h>

#include "base/arith.h"
#include "base/memory.h"
#include "base/os/library.h"

/* clang-format off */
#define PANGO_FUNCTIONS(X) \
    X(cairo_create) X(cairo_destroy) X(cairo_image_surface_create_for_data) X(cairo_move_to) \
    X(cairo_surface_destroy) X(cairo_surface_finish) X(g_object_unref) X(pango_cairo_font_map_new) \
    X(pango_cairo_show_layout) X(pango_font_description_free) X(pango_font_description_from_string) \
    X(pango_font_description_set_absolute_size) X(pango_font_map_create_context) \
    X(pango_layout_get_baseline) X(pango_layout_get_pixel_size) X(pango_layout_get_unknown_glyphs_count) \
    X(pango_layout_new) X(pango_layout_set_ellipsize) X(pango_layout_set_font_description) \
    X(pango_layout_set_single_paragraph_mode) X(pango_layout_set_text) X(pango_layout_set_width)
/* clang-format on */

#define BASELINE 0.76 /* of an area's height, from its top */

static struct { PANGO_FUNCTIONS(POINTER_TO) } pango;

static Library library;

struct Font {
    PangoFontDescription *description;
    PangoLayout *layout;
};

static void load(void) {
#define PANGO_SYMBOL(function) SYMBOL_IN(pango, function)
    static const Symbol symbols[] = {PANGO_FUNCTIONS(PANGO_SYMBOL)};
    library_load(&library, (const char *[]){"libpangocairo-1.0.so.0", NULL}, symbols, COUNT_OF(symbols));
}

/* The layout keeps its context and font map alive. */
static PangoLayout *create_layout(void) {
    PangoFontMap *fonts = pango.pango_cairo_font_map_new();
    PangoContext *context = pango.pango_font_map_create_context(fonts);
    PangoLayout *layout = pango.pango_layout_new(context);
    pango.g_object_unref(context);
    pango.g_object_unref(fonts);
    pango.pango_layout_set_single_paragraph_mode(layout, true);
    pango.pango_layout_set_ellipsize(layout, PANGO_ELLIPSIZE_MIDDLE);
    return layout;
}

Status font_open(Font **font) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *font = NULL;
    if (!library.handle)
        return FAIL(INGOT_UNSUPPORTED, "Pango did not load (%s); install the package libpangocairo-1.0-0",
                    library.error);
    TRY_ALLOC(*font = memory_alloc(1, sizeof(Font)));
    **font = (Font){pango.pango_font_description_from_string("Sans"), create_layout()};
    if (font_width(*font, "a1", 12) >= 0) return INGOT_OK;
    font_close(*font);
    *font = NULL;
    return FAIL(INGOT_UNSUPPORTED, "no font is installed; install the package fonts-dejavu-core");
}

void font_close(Font *font) {
    if (!font) return;
    pango.g_object_unref(font->layout);
    pango.pango_font_description_free(font->description);
    memory_free(font);
}

/* A negative width is no limit. */
static void lay_out(Font *font, const char *text, int size, int width) {
    pango.pango_font_description_set_absolute_size(font->description, (double)size * PANGO_SCALE);
    pango.pango_layout_set_font_description(font->layout, font->description);
    pango.pango_layout_set_width(font->layout, width < 0 ? -1 : width * PANGO_SCALE);
    pango.pango_layout_set_text(font->layout, text, -1);
}

int64_t font_width(Font *font, const char *text, int size) {
    lay_out(font, text, size, -1);
    if (pango.pango_layout_get_unknown_glyphs_count(font->layout) > 0) return -1;
    int width;
    pango.pango_layout_get_pixel_size(font->layout, &width, NULL);
    return width;
}

/* Cairo has no format for packed RGB, so it only gives each pixel's coverage. */
static void rasterize(PangoLayout *layout, int height, int pitch, uint8_t *coverage) {
    cairo_surface_t *surface =
        pango.cairo_image_surface_create_for_data(coverage, CAIRO_FORMAT_A8, pitch, height, pitch);
    cairo_t *pen = pango.cairo_create(surface);
    int top = (int)(BASELINE * height) - PANGO_PIXELS(pango.pango_layout_get_baseline(layout));
    pango.cairo_move_to(pen, 0, top);
    pango.pango_cairo_show_layout(pen, layout);
    pango.cairo_destroy(pen);
    pango.cairo_surface_finish(surface);
    pango.cairo_surface_destroy(surface);
}

Status font_paint(Font *font, Image *image, const char *text, int size, Rectangle area, Color color) {
    int64_t width = area.right - area.left, height = area.bottom - area.top, pitch = round_up(width, 4);
    if (width <= 0 || height <= 0) return INGOT_OK;
    SCOPED_POINTER(memory_free) uint8_t *coverage = memory_alloc_zeroed((size_t)height, (size_t)pitch);
    TRY_ALLOC(coverage);
    lay_out(font, text, size, (int)width);
    rasterize(font->layout, (int)height, (int)pitch, coverage);
    for (int64_t y = 0; y < height; y++)
        for (int64_t x = 0; x < width; x++)
            if (coverage[y * pitch + x])
                paint_pixel(image, area.left + x, area.top + y, color, (float)coverage[y * pitch + x] / 255);
    return INGOT_OK;
}

#else

/* No font can be opened, so nothing else is ever reached. */

Status font_open(Font **font) {
    *font = NULL;
#ifdef STATIC_BUILD
    return FAIL(INGOT_UNSUPPORTED, "Pango is not in this build, which is static; build Ingot where it runs");
#else
    return FAIL(INGOT_UNSUPPORTED,
                "Pango is not in this build; install libpango1.0-dev, and build Ingot again");
#endif
}

void font_close(Font *font) {
    (void)font;
}

int64_t font_width(Font *font, const char *text, int size) {
    (void)font, (void)text, (void)size;
    return -1;
}

Status font_paint(Font *font, Image *image, const char *text, int size, Rectangle area, Color color) {
    (void)image, (void)text, (void)size, (void)area, (void)color;
    return font_open(&font);
}

#endif
