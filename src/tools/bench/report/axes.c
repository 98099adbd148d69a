#include "tools/bench/report/axes.h"

#include <math.h>

enum {
    MARGIN_LEFT = 44,
    MARGIN_RIGHT = 14,
    MARGIN_TOP = 26,
    MARGIN_BOTTOM = 42,
    TICKS_WANTED = 5
};

/* The smallest of 1, 2 and 5 times a power of ten that is at least `size`. */
static double round_step(double size) {
    double power = pow(10, floor(log10(size))), digit = size / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

PlotAxis axis_from_zero(const char *title, double highest) {
    double high = highest > 0 ? highest * 1.08 : 1, step = round_step(high / TICKS_WANTED);
    return (PlotAxis){title, 0, ceil(high / step) * step};
}

static double share_of(const PlotAxis *axis, double value) {
    double share = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                     : (value - axis->low) / (axis->high - axis->low);
    return fmin(fmax(share, 0), 1);
}

double plot_x(const Plot *plot, double value) {
    return MARGIN_LEFT + share_of(&plot->x, value) * (plot->width - MARGIN_LEFT - MARGIN_RIGHT);
}

double plot_y(const Plot *plot, double value) {
    return plot->height - MARGIN_BOTTOM -
           share_of(&plot->y, value) * (plot->height - MARGIN_TOP - MARGIN_BOTTOM);
}

/* The first tick above `value`. A narrow logarithmic axis is ticked like a linear one. */
static double next_tick(const PlotAxis *axis, double value) {
    double ratio = axis->logarithmic ? axis->high / axis->low : 1;
    if (ratio > 2000) return pow(10, floor(log10(value) + 1e-9) + 1);
    if (ratio > 5) return round_step(value * 1.001);
    double step = round_step((axis->high - axis->low) / (TICKS_WANTED + 1));
    return (floor(value / step + 1e-9) + 1) * step;
}

static json_t *ticks(const Plot *plot, const PlotAxis *axis) {
    json_t *list = json_array();
    double value = axis->low > 0 ? next_tick(axis, axis->low * 0.9999) : 0;
    while (!axis->unlabelled && value <= axis->high * 1.0001) {
        double at = axis == &plot->x ? plot_x(plot, value) : plot_y(plot, value);
        list = json_appended(list, json_pack("{sf so}", "at", at, "label", json_sprintf("%g", value)));
        value = next_tick(axis, value);
    }
    return list;
}

json_t *plot_frame(const Plot *plot) {
    double left = plot_x(plot, plot->x.low), right = plot_x(plot, plot->x.high);
    return json_pack("{si si sf sf sf sf sf ss ss so so}", "width", (int)plot->width, "height",
                     (int)plot->height, "left", left, "right", right, "centre", (left + right) / 2, "top",
                     plot_y(plot, plot->y.high), "bottom", plot_y(plot, plot->y.low), "x_title",
                     plot->x.title, "y_title", plot->y.title, "x_ticks", ticks(plot, &plot->x), "y_ticks",
                     ticks(plot, &plot->y));
}

json_t *plot_bar(const Plot *plot, double left, double right, double value) {
    double x = plot_x(plot, left), width = plot_x(plot, right) - x, bottom = plot_y(plot, plot->y.low);
    double height = fmax(bottom - plot_y(plot, value), value > 0);
    return json_pack("{sf sf sf sf sf}", "x", x, "y", bottom - height, "width", width, "height", height,
                     "middle", x + width / 2);
}

json_t *plot_point(const Plot *plot, double x, double y) {
    return json_pack("{sf sf}", "x", plot_x(plot, x), "y", plot_y(plot, y));
}
