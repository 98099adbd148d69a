/* The report of a quantizing build. */
#include <math.h>
#include <string.h>

#include "cli/results.h"

enum {
    NOISIEST_SHOWN = 5
};

static Phrase check_phrase(const json_t *check) {
    static const char *const titles[][2] = {{"snr_db", "signal to noise"},
                                            {"class_drift_points", "drift in class probabilities"},
                                            {"box_drift_points", "drift in boxes and scores"},
                                            {"top1_loss_points", "loss in top-1"},
                                            {"map_loss_points", "loss in mAP"}};
    Phrase phrase = {""};
    for (size_t i = 0; i < sizeof titles / sizeof titles[0]; i++)
        if (!strcmp(text(check, "measure"), titles[i][0]))
            append(&phrase, "%s %.2f %s", titles[i][1], number(check, "value"), i ? "points" : "dB");
    const json_t *interval = get(check, "interval");
    if (!isnan(item(interval, 0)))
        append(&phrase, " (95%% interval %.2f to %.2f)", item(interval, 0), item(interval, 1));
    append(&phrase, " on %s; the limit is %g", counted(number(check, "sample_count"), "sample").text,
           number(check, "limit"));
    return phrase;
}

void add_int8_summary(Table *table, const json_t *report) {
    if (!json_is_object(report)) return;
    const json_t *check = get(report, "gate"), *scores = get(check, "accuracy_percent");
    const json_t *low = get(check, "boxes_over_25"), *high = get(check, "boxes_over_50");
    table_row(table, "int8", "%.1f%% of the arithmetic, calibrated on %s (%s)",
              100 - number(report, "float_percent"), counted(number(report, "sample_count"), "sample").text,
              text(report, "calib_method"));
    table_row(table, "  accuracy", "%s", check_phrase(check).text);
    if (scores)
        table_row(table, "  labels", "%.2f, against %.2f in float", number(scores, "int8"),
                  number(scores, "float"));
    if (low)
        table_row(table, "  boxes", "%.0f over 0.25 and %.0f over 0.5, against %.0f and %.0f in float",
                  number(low, "int8"), number(high, "int8"), number(low, "float"), number(high, "float"));
}

static bool is_among_noisiest(const json_t *layers, const json_t *layer) {
    size_t noisier = 0;
    FOR_EACH_ITEM (other, layers)
        noisier += number(other, "snr_db") < number(layer, "snr_db");
    return noisier < NOISIEST_SHOWN;
}

void print_int8_advice(const json_t *report, bool every_layer) {
    if (!json_is_object(report)) return;
    const json_t *layers = get(report, "layers");
    print_gap();
    if (!every_layer) print_line("The float layers and the noisiest others; `ingot inspect` lists all:");
    Table table = {"lllrrrl", 2};
    table_add_titles(&table, "layer|op|precision|arithmetic|own SNR|clipped|why float");
    FOR_EACH_ITEM (layer, layers) {
        if (!every_layer && !*text(layer, "reason") && !is_among_noisiest(layers, layer)) continue;
        table_add(&table, "%s", text(layer, "name"));
        table_add(&table, "%s", text(layer, "op"));
        table_add(&table, "%s", text(layer, "precision"));
        table_add(&table, "%.1f%%", number(layer, "arithmetic_percent"));
        add_figure(&table, number(layer, "snr_db"), 1, " dB");
        add_figure(&table, number(layer, "clipped_percent"), 3, "%");
        table_add(&table, "%s", text(layer, "reason"));
    }
    table_print(&table);
    print_gap();
    print_texts(get(report, "advice"));
}
