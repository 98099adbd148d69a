/* From figures to places in a chart, and the frame that axes.html draws around it. */
#pragma once

#include "base/json.h"

typedef struct PlotAxis {
    const char *title;
    double low, high;
    bool logarithmic;
    bool unlabelled;
} PlotAxis;

typedef struct Plot {
    double width, height;
    PlotAxis x, y;
} Plot;

/* A linear axis from 0 to a round number that leaves some room above `highest`. */
PlotAxis axis_from_zero(const char *title, double highest);

/* In the SVG's units, and never outside the plotting area. */
double plot_x(const Plot *plot, double value);
double plot_y(const Plot *plot, double value);

/* Sizes, ticks and titles. These give NULL if memory runs out. */
json_t *plot_frame(const Plot *plot);

/* A bar from `left` to `right` on the x axis: x, y, width, height, and its middle. */
json_t *plot_bar(const Plot *plot, double left, double right, double value);
json_t *plot_point(const Plot *plot, double x, double y);
