/* Where each chart's marks go; the templates draw them. */
#include <math.h>

#include "base/arith.h"
#include "tools/bench/report/axes.h"
#include "tools/bench/report/report.h"

enum {
    HALF_WIDTH = 480,
    FULL_WIDTH = 1020,
    HEIGHT = 250,
    TALL_HEIGHT = 340,
    MOST_BINS = 48,
    FEWEST_BINS = 16
};

double largest_figure(const json_t *list, const char *key) {
    double most = 0;
    FOR_EACH_ITEM (item, list)
        most = fmax(most, json_figure(item, key));
    return most;
}

/* ---- Latency ---- */

/* Runs of `width` buckets, the first of which starts at bucket `first`. */
typedef struct HistogramBins {
    int first, width, count;
    double calls[MOST_BINS + 1];
} HistogramBins;

static double bin_edge_ms(const HistogramBins *bins, int bin) {
    return latency_bucket_ms(0) * exp2((bins->first + bin * bins->width - 0.5) / LATENCY_BUCKETS_PER_OCTAVE);
}

static HistogramBins gather_bins(const LatencyHistogram *latency) {
    int first = 0, last = LATENCY_BUCKETS - 1;
    while (first < last && !latency->buckets[first])
        first++;
    while (last > first && !latency->buckets[last])
        last--;
    int margin = (int)max64(1, (FEWEST_BINS - (last - first)) / 2), span = last - first + 1 + 2 * margin;
    HistogramBins bins = {first - margin, (int)divide_up(span, MOST_BINS)};
    bins.count = (int)divide_up(span, bins.width);
    for (int i = first; i <= last; i++)
        bins.calls[(i - bins.first) / bins.width] += (double)latency->buckets[i];
    return bins;
}

json_t *chart_latency(const LatencyHistogram *latency) {
    HistogramBins bins = gather_bins(latency);
    double most = 0;
    for (int i = 0; i < bins.count; i++)
        most = fmax(most, bins.calls[i]);
    Plot plot = {HALF_WIDTH,
                 HEIGHT,
                 {"latency, ms", bin_edge_ms(&bins, 0), bin_edge_ms(&bins, bins.count), true},
                 axis_from_zero("calls", fmax(most, 4))};
    json_t *bars = json_array();
    for (int i = 0; i < bins.count; i++) {
        if (bins.calls[i] == 0) continue;
        json_t *bar = plot_bar(&plot, bin_edge_ms(&bins, i), bin_edge_ms(&bins, i + 1), bins.calls[i]);
        bars = json_appended(bars, json_with(bar, "calls", json_integer((json_int_t)bins.calls[i])));
    }
    json_t *chart = json_with(plot_frame(&plot), "bars", bars);
    chart = json_with(chart, "p50_at", json_real(plot_x(&plot, latency_percentile(latency, 50))));
    return json_with(chart, "p99_at", json_real(plot_x(&plot, latency_percentile(latency, 99))));
}

/* ---- Memory ---- */

json_t *chart_memory(const BenchTrial *trial) {
    const MemoryRecord *records = trial->timings.memory.items;
    size_t count = trial->timings.memory.count;
    double peak_mb = json_figure(trial->result, "peak_rss_mb");
    Plot plot = {HALF_WIDTH,
                 TALL_HEIGHT,
                 {"seconds since loading began", 0, (records[count - 1].at_ms - trial->start_ms) / 1e3},
                 axis_from_zero("resident MiB", peak_mb)};
    json_t *points = json_array();
    for (size_t i = 0; i < count; i++)
        points = json_appended(points, plot_point(&plot, (records[i].at_ms - trial->start_ms) / 1e3,
                                                  records[i].bytes / (1 << 20)));
    json_t *chart = json_with(plot_frame(&plot), "points", points);
    chart = json_with(chart, "loading",
                      plot_bar(&plot, 0, (trial->timing_ms - trial->start_ms) / 1e3, plot.y.high));
    return json_with(chart, "peak_at", json_real(plot_y(&plot, peak_mb)));
}

/* ---- Streams ---- */

json_t *chart_streams(const json_t *results) {
    size_t count = json_array_size(results);
    Plot plot = {HALF_WIDTH,
                 HEIGHT,
                 {"streams (median latency)", 0, (double)count, .unlabelled = true},
                 axis_from_zero("frames/s", largest_figure(results, "fps"))};
    double half_width = fmin(0.3, 0.1 * (double)count);
    json_t *bars = json_array();
    FOR_EACH_ITEM (result, results) {
        double middle = 0.5, fps = json_figure(result, "fps");
        int streams = result_stream_count(result);
        FOR_EACH_ITEM (other, results)
            middle += result_stream_count(other) < streams + (other_index < result_index);
        json_t *bar = plot_bar(&plot, middle - half_width, middle + half_width, fps);
        bar = json_with(bar, "count", json_integer(streams));
        bar = json_with(bar, "highest", json_boolean(fps == largest_figure(results, "fps")));
        bars = json_appended(bars, json_with(bar, "run", json_incref(result)));
    }
    return json_with(plot_frame(&plot), "bars", bars);
}

/* ---- Layers ---- */

json_t *chart_layers(const json_t *layers) {
    Plot plot = {FULL_WIDTH,
                 HEIGHT - 30,
                 {"layers, in the order in which they run", 0, fmax((double)json_array_size(layers), 24)},
                 axis_from_zero("ms", largest_figure(layers, "time_ms"))};
    json_t *bars = json_array();
    FOR_EACH_ITEM (layer, layers) {
        json_t *bar = plot_bar(&plot, (double)layer_index + 0.1, (double)layer_index + 0.9,
                               json_figure(layer, "time_ms"));
        bars = json_appended(bars, json_with(bar, "layer", json_incref(layer)));
    }
    return json_with(plot_frame(&plot), "bars", bars);
}

static double arithmetic_intensity(const json_t *layer) {
    return json_figure(layer, "mflop") * 1e6 / (json_figure(layer, "traffic_mb") * (1 << 20));
}

static void widen(PlotAxis *axis, double value) {
    if (!(value > 0 && isfinite(value))) return;
    axis->low = fmin(axis->low, value / 1.6);
    axis->high = fmax(axis->high, value * 1.6);
}

static json_t *roof(const Plot *plot, double peak, double bandwidth) {
    if (!(peak > 0 && bandwidth > 0)) return json_null();
    double ridge = fmax(peak / bandwidth, plot->x.low), start = fmax(plot->y.low / bandwidth, plot->x.low);
    return json_pack("{so so}", "start", plot_point(plot, start, fmin(peak, start * bandwidth)), "ridge",
                     plot_point(plot, ridge, peak));
}

json_t *chart_roofline(const json_t *profile) {
    const json_t *layers = json_object_get(profile, "layers");
    double peak = json_figure(profile, "peak_gflop_per_s"),
           bandwidth = json_figure(profile, "bandwidth_gb_per_s");
    double integer_peak = json_figure(profile, "peak_int8_gop_per_s"),
           slowest_ms = largest_figure(layers, "time_ms");
    double fastest = largest_figure(layers, "gflop_per_s"), top = peak > 0 ? peak : fastest;
    if (!(fastest > 0)) return json_null();
    Plot plot = {HALF_WIDTH,
                 TALL_HEIGHT,
                 {"operations for each byte moved", 1, 100, true},
                 {"GFLOP/s", top / 20, top * 2, true}};
    widen(&plot.y, integer_peak);
    json_t *dots = json_array();
    FOR_EACH_ITEM (layer, layers) {
        widen(&plot.x, arithmetic_intensity(layer));
        widen(&plot.y, json_figure(layer, "gflop_per_s"));
    }
    FOR_EACH_ITEM (layer, layers) {
        if (!(json_figure(layer, "gflop_per_s") > 0)) continue;
        json_t *dot = plot_point(&plot, arithmetic_intensity(layer), json_figure(layer, "gflop_per_s"));
        dot = json_with(dot, "radius", json_real(2 + 7 * sqrt(json_figure(layer, "time_ms") / slowest_ms)));
        dots = json_appended(dots, json_with(dot, "layer", json_incref(layer)));
    }
    json_t *chart = json_with(plot_frame(&plot), "dots", dots);
    return json_with(json_with(chart, "roof", roof(&plot, peak, bandwidth)), "integer_roof",
                     roof(&plot, integer_peak, bandwidth));
}
