/* The report of a quantizing build. */
#include "cli/int8.h"

#include <math.h>
#include <string.h>

#include "cli/format.h"

enum {
    NOISIEST_SHOWN = 5
};

static Phrase gate_phrase(const json_t *gate) {
    static const char *const titles[][2] = {{"snr_db", "signal to noise"},
                                            {"class_drift_points", "drift in class probabilities"},
                                            {"box_drift_points", "drift in boxes and scores"},
                                            {"top1_loss_points", "loss in top-1"},
                                            {"map_loss_points", "loss in mAP"}};
    Phrase phrase = {""};
    for (size_t i = 0; i < sizeof titles / sizeof titles[0]; i++)
        if (!strcmp(text(gate, "measure"), titles[i][0]))
            append(&phrase, "%s %.2f %s", titles[i][1], number(gate, "value"), i ? "points" : "dB");
    const json_t *interval = get(gate, "interval");
    if (json_is_number(json_array_get(interval, 0)))
        append(&phrase, " (95%% interval %.2f to %.2f)", item(interval, 0), item(interval, 1));
    append(&phrase, " on %.0f sample%s; the limit is %g", number(gate, "sample_count"),
           plural(number(gate, "sample_count")), number(gate, "limit"));
    return phrase;
}

void add_int8_summary(Table *table, const json_t *report) {
    if (!json_is_object(report)) return;
    const json_t *gate = get(report, "gate"), *scores = get(gate, "accuracy_percent");
    const json_t *low = get(gate, "boxes_over_25"), *high = get(gate, "boxes_over_50");
    table_add(table, "int8");
    table_add(table, "%.1f%% of the arithmetic, calibrated on %.0f sample%s (%s)",
              100 - number(report, "float_percent"), number(report, "sample_count"),
              plural(number(report, "sample_count")), text(report, "calib_method"));
    table_add(table, "  accuracy");
    table_add(table, "%s", gate_phrase(gate).text);
    if (scores) {
        table_add(table, "  labels");
        table_add(table, "%.2f, against %.2f in float", number(scores, "int8"), number(scores, "float"));
    }
    if (low) {
        table_add(table, "  boxes");
        table_add(table, "%.0f over 0.25 and %.0f over 0.5, against %.0f and %.0f in float",
                  number(low, "int8"), number(high, "int8"), number(low, "float"), number(high, "float"));
    }
}

static bool is_among_noisiest(const json_t *layers, const json_t *layer) {
    size_t noisier = 0;
    for (size_t i = 0; i < json_array_size(layers); i++)
        noisier += number(json_array_get(layers, i), "snr_db") < number(layer, "snr_db");
    return noisier < NOISIEST_SHOWN;
}

void print_int8_advice(const json_t *report, bool every_layer) {
    if (!json_is_object(report)) return;
    const json_t *layers = get(report, "layers"), *advice = get(report, "advice");
    print_gap();
    if (!every_layer) print_line("The float layers and the noisiest others; `ingot inspect` lists all:");
    Table table = {"lllrrrl", 2};
    table_add_titles(&table, "layer|op|precision|arithmetic|own SNR|clipped|why float");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        if (!every_layer && !*text(layer, "reason") && !is_among_noisiest(layers, layer)) continue;
        table_add(&table, "%s", text(layer, "name"));
        table_add(&table, "%s", text(layer, "op"));
        table_add(&table, "%s", text(layer, "precision"));
        table_add(&table, "%.1f%%", number(layer, "arithmetic_percent"));
        add_figure(&table, !isnan(number(layer, "snr_db")), 1, number(layer, "snr_db"), " dB");
        add_figure(&table, !isnan(number(layer, "clipped_percent")), 3, number(layer, "clipped_percent"),
                   "%");
        table_add(&table, "%s", text(layer, "reason"));
    }
    table_print(&table);
    print_gap();
    for (size_t i = 0; i < json_array_size(advice); i++)
        if (json_is_string(json_array_get(advice, i)))
            print_line("%s", json_string_value(json_array_get(advice, i)));
}
