#include "tools/options/values.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "data/recipes/source.h"
#include "vendors/targets.h"

/* ---- Numbers ---- */

static bool all_within(const Numbers *numbers, double low, double high, bool whole) {
    for (int i = 0; i < numbers->count; i++) {
        double number = numbers->items[i];
        if (number < low || number > high || (whole && number != floor(number))) return false;
    }
    return true;
}

/* From 1 to `most` numbers within the option's range. */
static Status read_numbers(const OptionSpec *spec, const char *text, int most, bool whole, Numbers *numbers) {
    if (numbers_parse(text, false, numbers) && numbers->count >= 1 && numbers->count <= most &&
        all_within(numbers, spec->low, spec->high, whole))
        return INGOT_OK;
    char range[64] = "";
    if (spec->high < 1e6)
        snprintf(range, sizeof range, " from %g to %g", spec->low, spec->high);
    else if (spec->low >= 0)
        snprintf(range, sizeof range, whole ? " from %.0f up" : " above %.0f", spec->low);
    if (most == 1)
        return FAIL(INGOT_BAD_OPTION, "%s takes a %snumber%s, not '%s'", FLAG(spec), whole ? "whole " : "",
                    range, text);
    return FAIL(INGOT_BAD_OPTION, "%s takes %s with %snumbers%s, not '%s'", FLAG(spec),
                spec->about.placeholder, whole ? "whole " : "", range, text);
}

static Status read_shape(const OptionSpec *spec, const char *text, Shape *shape) {
    Numbers sizes;
    if (!numbers_parse(text, true, &sizes) || !all_within(&sizes, UNKNOWN, INT32_MAX, true))
        return FAIL(INGOT_BAD_OPTION, "%s takes a shape of up to %d sizes, such as 1x3x640x640, not '%s'",
                    FLAG(spec), MAX_RANK, text);
    for (shape->rank = 0; shape->rank < sizes.count; shape->rank++)
        shape->dims[shape->rank] = (int64_t)sizes.items[shape->rank];
    return INGOT_OK;
}

static Status read_batch_range(const OptionSpec *spec, const char *text, BatchRange *range) {
    Numbers sizes;
    TRY(read_numbers(spec, text, 3, true, &sizes));
    *range = sizes.count == 1
                 ? (BatchRange){UNKNOWN, (int)sizes.items[0], UNKNOWN}
                 : (BatchRange){(int)sizes.items[0], (int)sizes.items[1], (int)sizes.items[sizes.count - 1]};
    return INGOT_OK;
}

static Status read_channel_values(const OptionSpec *spec, const char *text, ChannelValues *values) {
    Numbers given;
    TRY(read_numbers(spec, text, 3, false, &given));
    if (given.count == 2)
        return FAIL(INGOT_BAD_OPTION, "%s takes 1 or 3 numbers, not '%s'", FLAG(spec), text);
    for (int channel = 0; channel < 3; channel++)
        values->items[channel] = (float)given.items[channel % given.count];
    return INGOT_OK;
}

/* 512K, 64MB or 2GiB; a bare number is MiB. */
static Status read_bytes(const OptionSpec *spec, const char *text, size_t *bytes) {
    static const char units[] = "BKMGT";
    double number;
    const char *rest = number_parse(text, &number);
    const char *unit = rest ? strchr(units, *rest ? toupper((unsigned char)*rest++) : 'M') : NULL;
    if (!unit || number < 0 ||
        (*rest && (unit == units || (strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))))
        return FAIL(INGOT_BAD_OPTION, "%s takes a size such as 512K, 64M or 2G, not '%s'", FLAG(spec), text);
    number = ldexp(number, 10 * (int)(unit - units));
    *bytes = number < (double)SIZE_MAX ? (size_t)number : SIZE_MAX;
    return INGOT_OK;
}

/* ---- Words ---- */

static Status read_flag(const OptionSpec *spec, const char *text, bool *flag) {
    *flag = !strcmp(text, "true");
    if (*flag || !strcmp(text, "false")) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s is true or false, not '%s'", FLAG(spec), text);
}

static Status read_choice(const OptionSpec *spec, const char *text, unsigned *choice) {
    for (*choice = 0; *choice < (unsigned)spec->names->count; ++*choice)
        if (spec->names->names[*choice] && !strcasecmp(spec->names->names[*choice], text)) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s '%s' is not supported; this version takes %s", FLAG(spec), text,
                spec->about.placeholder);
}

static Status check_not_empty(const OptionSpec *spec, const char *text) {
    if (*text || spec->traits & MAY_BE_EMPTY) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s is empty", spec->about.group ? FLAG(spec) : spec->about.placeholder);
}

/* ---- Lists ---- */

static Status read_texts(const OptionSpec *spec, const Texts *values, Region *region, Texts *texts) {
    size_t most = values->count;
    for (size_t i = 0; i < values->count; i++) {
        TRY(check_not_empty(spec, values->items[i]));
        for (const char *at = values->items[i]; spec->traits & COMMA_SEPARATED && *at; at++)
            most += *at == ',';
    }
    TRY_ALLOC(texts->items = REGION_NEW(region, const char *, most));
    for (size_t i = 0; i < values->count; i++) {
        if (!(spec->traits & COMMA_SEPARATED)) {
            texts->items[texts->count++] = values->items[i];
            continue;
        }
        char *words = region_format(region, "%s", values->items[i]), *rest;
        TRY_ALLOC(words);
        for (char *word = strtok_r(words, ",", &rest); word; word = strtok_r(NULL, ",", &rest))
            texts->items[texts->count++] = word + strspn(word, " ");
    }
    return INGOT_OK;
}

static Status read_raw_ports(const OptionSpec *spec, const Texts *values, Region *region, RawPorts *ports) {
    Texts words = {0};
    TRY(read_texts(spec, values, region, &words));
    ports->names.items = words.items;
    for (size_t i = 0; i < words.count; i++) {
        if (!strcmp(words.items[i], "true"))
            ports->all = true;
        else if (strcmp(words.items[i], "false") != 0)
            ports->names.items[ports->names.count++] = words.items[i];
    }
    return INGOT_OK;
}

static Status read_splits(const Texts *values, Region *region, Splits *splits) {
    TRY_ALLOC(splits->items = REGION_NEW(region, Split, values->count));
    for (size_t i = 0; i < values->count; i++) {
        const char *text = values->items[i], *colon = strrchr(text, ':');
        Numbers axis;
        if (!colon || !numbers_parse(colon + 1, false, &axis) || axis.count != 1 ||
            !all_within(&axis, -999, 999, true))
            return FAIL(INGOT_BAD_OPTION, "--split %s: it takes INPUT:AXIS, such as img:0", text);
        const char *input = region_string(region, text, (size_t)(colon - text));
        TRY_ALLOC(input);
        splits->items[splits->count++] = (Split){input, (int)axis.items[0]};
    }
    return INGOT_OK;
}

static Status read_vendor_arguments(const Texts *values, Region *region, VendorArguments *arguments) {
    TRY_ALLOC(arguments->items = REGION_NEW(region, VendorArgument, values->count));
    for (size_t i = 0; i < values->count; i++) {
        const char *text = values->items[i], *equals = strchr(text, '=');
        if (!equals)
            return FAIL(INGOT_BAD_OPTION,
                        "--vendor-arg %s: write STAGE=ARG; the bundle's run.sh shows the stages", text);
        const char *stage = region_string(region, text, (size_t)(equals - text));
        TRY_ALLOC(stage);
        arguments->items[arguments->count++] = (VendorArgument){stage, equals + 1};
    }
    return INGOT_OK;
}

static Status read_class_names(const OptionSpec *spec, const Spelling *spelling, Region *region,
                               ClassNameSource *source) {
    const Texts *values = &spelling->values;
    if (!spelling->lists_names) return check_not_empty(spec, source->file = values->items[0]);
    source->listed =
        (Names){region_copy(region, values->items, values->count, sizeof(char *)), values->count};
    TRY_ALLOC(source->listed.items);
    return INGOT_OK;
}

/* ---- Any kind ---- */

/* Room for whatever a member points to. */
typedef union PointedValue {
    Shape shape;
    ClassNameSource names;
    RecipeSource recipe;
    TargetChoice target;
    RawPorts raw_ports;
} PointedValue;

static Status read_value(const OptionSpec *spec, const Spelling *spelling, Region *region, void *value) {
    const char *text = spelling->values.items[0];
    Numbers numbers;
    switch (spec->kind) {
    case KIND_FLAG: return read_flag(spec, text, value);
    case KIND_TEXT: return check_not_empty(spec, *(const char **)value = text);
    case KIND_CHOICE: return read_choice(spec, text, value);
    case KIND_INTEGER:
        TRY(read_numbers(spec, text, 1, true, &numbers));
        *(int *)value = (int)numbers.items[0];
        break;
    case KIND_REAL:
        TRY(read_numbers(spec, text, 1, false, &numbers));
        *(double *)value = numbers.items[0];
        break;
    case KIND_FRAME_SIZE:
        TRY(read_numbers(spec, text, 2, true, &numbers));
        *(FrameSize *)value =
            (FrameSize){(int32_t)numbers.items[0], (int32_t)numbers.items[numbers.count - 1]};
        break;
    case KIND_BYTES: return read_bytes(spec, text, value);
    case KIND_INTEGERS: return read_numbers(spec, text, MAX_RANK, true, value);
    case KIND_SHAPE: return read_shape(spec, text, value);
    case KIND_BATCH_RANGE: return read_batch_range(spec, text, value);
    case KIND_CHANNEL_VALUES: return read_channel_values(spec, text, value);
    case KIND_CLASS_NAMES: return read_class_names(spec, spelling, region, value);
    case KIND_RECIPE: return recipe_source_read(text, region, value);
    case KIND_TARGET: return target_choose(text, value);
    case KIND_TEXTS: return read_texts(spec, &spelling->values, region, value);
    case KIND_SPLITS: return read_splits(&spelling->values, region, value);
    case KIND_RAW_PORTS: return read_raw_ports(spec, &spelling->values, region, value);
    case KIND_VENDOR_ARGUMENTS: return read_vendor_arguments(&spelling->values, region, value);
    }
    return INGOT_OK;
}

Status option_store(const OptionSpec *spec, const Spelling *spelling, Region *region, void *member) {
    if (!spec->is_pointer) return read_value(spec, spelling, region, member);
    void *value = REGION_NEW(region, PointedValue, 1);
    TRY_ALLOC(value);
    memcpy(member, &value, sizeof value);
    return read_value(spec, spelling, region, value);
}
