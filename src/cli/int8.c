/* The report of a quantizing build. */
#include <math.h>
#include <string.h>

#include "cli/results.h"

enum {
    NOISIEST_SHOWN = 5,
    SAMPLES_SHOWN = 3
};

static Phrase check_phrase(const json_t *check) {
    static const char *const titles[][3] = {
        {"snr_db", "signal to noise", "dB"},
        {"sample_snr_db", "signal to noise of the worst sample", "dB"},
        {"class_drift_points", "drift in class probabilities", "points"},
        {"box_drift_points", "drift in boxes and scores", "points"},
        {"box_count_change_percent", "change in the number of boxes", "percent"},
        {"top1_loss_points", "loss in top-1", "points"},
        {"map_loss_points", "loss in mAP", "points"}};
    Phrase phrase = {""};
    for (size_t i = 0; i < sizeof titles / sizeof titles[0]; i++)
        if (!strcmp(text(check, "measure"), titles[i][0]))
            append(&phrase, "%s %.2f %s", titles[i][1], number(check, "value"), titles[i][2]);
    const json_t *interval = get(check, "interval");
    if (!isnan(item(interval, 0)))
        append(&phrase, " (95%% interval %.2f to %.2f)", item(interval, 0), item(interval, 1));
    if (get(check, "channel"))
        append(&phrase, " in channel %.0f of '%s'", number(check, "channel"), text(check, "tensor"));
    append(&phrase, " on %s", counted(number(check, "sample_count"), "sample").text);
    if (*text(check, "data")) append(&phrase, " of %s", text(check, "data"));
    append(&phrase, "; the limit is %.3g", number(check, "limit"));
    return phrase;
}

static void add_held_out(Table *table, const json_t *held_out) {
    const json_t *numbers = get(held_out, "calib"), *images = get(held_out, "images");
    Phrase phrase = {""};
    for (size_t i = 0; i < json_array_size(numbers) && i < SAMPLES_SHOWN; i++)
        append(&phrase, "%s%.0f", i ? ", " : "samples ", item(numbers, i));
    if (json_array_size(numbers))
        append(&phrase, "%s of --calib%s", json_array_size(numbers) > SAMPLES_SHOWN ? " and so on" : "",
               json_array_size(images) ? ", and " : "");
    if (json_array_size(images)) append(&phrase, "the labelled %s", joined(images, ", ", SAMPLES_SHOWN).text);
    table_row(table, "  held out", "%s; they give these figures, and chose nothing", phrase.text);
}

void add_int8_summary(Table *table, const json_t *report) {
    if (!json_is_object(report)) return;
    const json_t *check = get(report, "gate"), *scores = get(check, "accuracy_percent");
    const json_t *low = get(check, "boxes_over_25"), *high = get(check, "boxes_over_50");
    table_row(table, "int8", "%.1f%% of the arithmetic, calibrated on %s (%s)",
              100 - number(report, "float_percent"), counted(number(report, "sample_count"), "sample").text,
              text(report, "calib_method"));
    table_row(table, "  accuracy", "%s", check_phrase(check).text);
    const json_t *checks = get(check, "checks");
    for (size_t i = 1; i < json_array_size(checks); i++)
        table_row(table, "", "%s", check_phrase(json_array_get(checks, i)).text);
    if (get(check, "held_out")) add_held_out(table, get(check, "held_out"));
    if (json_is_number(get(scores, "int8")))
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
