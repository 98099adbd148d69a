/* Which of the model's classes each of a data set's categories is. Names decide wherever both sides have
 * them. Otherwise each way in which such a data set may be numbered is a reading, and the readings that fit
 * must agree. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "data/labels/class_index.h"
#include "data/labels/reader.h"
#include "data/name_entries.h"

NAME_TABLE(label_key_names, NULL, "name", "number", "order", "alphabet", "shifted");

enum {
    KEY_COUNT = LABELS_BY_SHIFTED + 1,
    IMAGENET_AND_BACKGROUND = 1001,
    NAMED_IN_QUESTION = 5
};

typedef struct Matcher {
    LabelReader *reader;
    const Decoder *decoder;
    ClassIndex index;
    Category *categories;
    size_t count;
    bool *is_stated;              /* by --label-map, which every reading follows */
    int32_t *readings[KEY_COUNT]; /* a class, or NO_CLASS, for each category */
} Matcher;

/* ---- Readings ---- */

static Status read_by_name(Matcher *m) {
    for (size_t i = 0; i < m->count; i++)
        if (m->categories[i].name)
            TRY(class_named(&m->index, m->categories[i].name, m->categories[i].number,
                            &m->readings[LABELS_BY_NAME][i]));
    return INGOT_OK;
}

static void read_by_number(Matcher *m, LabelKey key, int32_t first_class) {
    for (size_t i = 0; i < m->count; i++)
        if (m->categories[i].number >= 0 && m->categories[i].number < class_limit(m->decoder) - first_class)
            m->readings[key][i] = (int32_t)m->categories[i].number + first_class;
}

/* By code point, which is how torchvision, Keras and Ultralytics number class folders. */
static int compare_as_text(const void *a, const void *b) {
    const Category *first = *(const Category *const *)a, *second = *(const Category *const *)b;
    return strcmp(first->name ? first->name : "", second->name ? second->name : "");
}

static int compare_as_numbers(const void *a, const void *b) {
    const Category *first = *(const Category *const *)a, *second = *(const Category *const *)b;
    if (first->number >= 0 && second->number >= 0 && first->number != second->number)
        return first->number < second->number ? -1 : 1;
    return strverscmp(first->name ? first->name : "", second->name ? second->name : "");
}

/* Positions mean something only if the data set has all the model's classes. Roboflow's COCO files have one
 * more: a category 0 that is only the parent of the rest. */
static Status read_by_position(Matcher *m, LabelKey key) {
    const Category **sorted = REGION_NEW(&m->index.region, const Category *, m->count);
    TRY_ALLOC(sorted);
    size_t count = 0, classes = (size_t)max64(m->decoder->class_count, 0);
    for (const Category *category = m->categories; category < m->categories + m->count; category++) {
        bool is_parent = m->reader->numbering == NUMBERS_ARE_IDS && category->number == 0 && !category->used;
        if (!is_parent || m->count == classes) sorted[count++] = category;
    }
    qsort(sorted, count, sizeof(Category *), key == LABELS_BY_ORDER ? compare_as_numbers : compare_as_text);
    for (size_t i = 0; i < count && (!classes || count == classes); i++)
        m->readings[key][sorted[i] - m->categories] = (int32_t)i;
    return INGOT_OK;
}

/* What follows a number when those below `count` are sorted as text: 0, 1, 10, 11, 2. */
static int64_t next_as_text(int64_t number, int64_t count) {
    if (number > 0 && number * 10 < count) return number * 10;
    while (number >= 9 && (number % 10 == 9 || number + 1 >= count))
        number /= 10;
    return number + 1;
}

/* Folders called 0, 1, 2 need not all be there for their places to be known, unless they are padded: 007. */
static Status place_some_numbered_folders(Matcher *m) {
    int classes = m->decoder->class_count;
    if (m->reader->numbering != NUMBERS_ARE_NAMES || (int64_t)m->count >= classes) return INGOT_OK;
    int32_t *places = REGION_NEW(&m->index.region, int32_t, (size_t)classes);
    TRY_ALLOC(places);
    for (int64_t place = 0, number = 0; place < classes; place++, number = next_as_text(number, classes))
        places[number] = (int32_t)place;
    for (size_t i = 0; i < m->count; i++) {
        const Category *folder = &m->categories[i];
        if (m->readings[LABELS_BY_NUMBER][i] != NO_CLASS && (*folder->name != '0' || !folder->name[1]))
            m->readings[LABELS_BY_ALPHABET][i] = places[folder->number];
    }
    return INGOT_OK;
}

static Status follow_label_map(Matcher *m) {
    for (size_t i = 0; i < m->count; i++) {
        int32_t class_id = NO_CLASS;
        if (m->categories[i].name) TRY(class_stated(&m->index, m->categories[i].name, &class_id));
        m->is_stated[i] = class_id != NO_CLASS;
        for (int key = 0; m->is_stated[i] && key < KEY_COUNT; key++)
            m->readings[key][i] = class_id;
    }
    return INGOT_OK;
}

static Status make_readings(Matcher *m) {
    TRY_ALLOC(m->is_stated = REGION_NEW(&m->index.region, bool, m->count));
    for (int key = 0; key < KEY_COUNT; key++) {
        TRY_ALLOC(m->readings[key] = REGION_NEW(&m->index.region, int32_t, m->count));
        for (size_t i = 0; i < m->count; i++)
            m->readings[key][i] = NO_CLASS;
    }
    TRY(read_by_name(m));
    read_by_number(m, LABELS_BY_NUMBER, 0);
    read_by_number(m, LABELS_BY_SHIFTED, 1);
    TRY(read_by_position(m, LABELS_BY_ORDER));
    TRY(read_by_position(m, LABELS_BY_ALPHABET));
    TRY(place_some_numbered_folders(m));
    return follow_label_map(m);
}

static bool fits(const Matcher *m, LabelKey key) {
    for (size_t i = 0; i < m->count; i++)
        if (m->categories[i].used && m->readings[key][i] == NO_CLASS) return false;
    return true;
}

static bool is_plausible(const Matcher *m, LabelKey key) {
    return fits(m, key) && (key != LABELS_BY_SHIFTED || m->decoder->class_count == IMAGENET_AND_BACKGROUND);
}

/* The first used category on which two readings differ, or the count. */
static size_t first_difference(const Matcher *m, LabelKey a, LabelKey b) {
    size_t i = 0;
    while (i < m->count && (!m->categories[i].used || m->readings[a][i] == m->readings[b][i]))
        i++;
    return i;
}

static bool agree(const Matcher *m, LabelKey a, LabelKey b) {
    return first_difference(m, a, b) == m->count;
}

/* Whether a reading moves a category away from the class that has its name. */
static bool contradicts_a_name(const Matcher *m, LabelKey key) {
    const int32_t *named = m->readings[LABELS_BY_NAME];
    for (size_t i = 0; i < m->count; i++)
        if (named[i] != NO_CLASS && m->readings[key][i] != NO_CLASS && m->readings[key][i] != named[i])
            return true;
    return false;
}

static Status take(Matcher *m, LabelKey key) {
    for (size_t i = 0; i < m->count; i++)
        m->categories[i].class_id = m->readings[key][i];
    return INGOT_OK;
}

/* ---- Questions ---- */

typedef struct Words {
    char text[1024];
} Words;

static void append(Words *words, const char *format, ...) PRINTF_LIKE(2);
static void append(Words *words, const char *format, ...) {
    size_t length = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + length, sizeof words->text - length, format, arguments);
    va_end(arguments);
}

static void append_category(Words *words, const Category *category) {
    if (category->name)
        append(words, "'%.60s'", category->name);
    else
        append(words, "id %" PRId64, category->number);
}

static void append_reading(Words *words, const Matcher *m, LabelKey key, size_t example) {
    static const char *const meanings[] = {
        [LABELS_BY_NAME] = "its name",
        [LABELS_BY_NUMBER] = "its number",
        [LABELS_BY_ORDER] = "its place by number",
        [LABELS_BY_ALPHABET] = "its place as text, as torchvision and Keras count",
        [LABELS_BY_SHIFTED] = "its number plus one, after TensorFlow's background class"};
    int32_t class_id = m->readings[key][example];
    append(words, "%s--labels-by %s if ", *words->text ? ", or " : "", name_of(&label_key_names, (int)key));
    append_category(words, &m->categories[example]);
    append(words, " is class %d", class_id);
    if ((size_t)class_id < m->decoder->name_count) append(words, ", '%.60s'", m->decoder->names[class_id]);
    append(words, " (%s)", meanings[key]);
}

/* Each distinct reading that is plausible, with what it makes of a category on which they differ. The keys
 * end with a zero. */
static Words offer_readings(const Matcher *m, const LabelKey *keys, size_t example) {
    Words words = {""};
    for (const LabelKey *key = keys; *key; key++) {
        bool is_new = is_plausible(m, *key);
        for (const LabelKey *earlier = keys; earlier < key; earlier++)
            is_new &= !agree(m, *earlier, *key);
        if (is_new) append_reading(&words, m, *key, example);
    }
    return words;
}

static Status ask_which_reading(const Matcher *m, LabelKey a, LabelKey b) {
    Words offers =
        offer_readings(m, (LabelKey[KEY_COUNT]){a, b, LABELS_BY_SHIFTED}, first_difference(m, a, b));
    return FAIL(INGOT_BAD_OPTION, "%s: the classes could be numbered in several ways; add %s",
                m->reader->names_source, offers.text);
}

/* Where the readings that fit leave the choice to the user, or none does. */
static Status ask_about_unmatched(const Matcher *m, LabelKey failed) {
    Words unmatched = {""}, cause = {""};
    size_t count = 0, first = 0;
    for (size_t i = 0; i < m->count; i++) {
        if (!m->categories[i].used || m->readings[failed][i] != NO_CLASS) continue;
        if (count++ == 0) first = i;
        if (count > NAMED_IN_QUESTION) continue;
        append(&unmatched, "%s", count > 1 ? ", " : "");
        append_category(&unmatched, &m->categories[i]);
    }
    if (count > NAMED_IN_QUESTION) append(&unmatched, " and %zu more", count - NAMED_IN_QUESTION);
    const Category *example = &m->categories[first];
    if (failed == LABELS_BY_ORDER || failed == LABELS_BY_ALPHABET)
        append(&cause, "--labels-by %s needs all %d of the model's classes, and the labels have %zu",
               name_of(&label_key_names, (int)failed), m->decoder->class_count, m->count);
    else if (failed == LABELS_BY_SHIFTED)
        append(&cause, "with --labels-by shifted, the model has no class for %s", unmatched.text);
    else if (example->number >= class_limit(m->decoder) && (failed == LABELS_BY_NUMBER || !example->is_named))
        append(&cause, "the model has no class %" PRId64 "; its classes go from 0 to %d", example->number,
               class_limit(m->decoder) - 1);
    else if (m->decoder->name_count == 0)
        append(&cause, "the model has no class names to match %s with", unmatched.text);
    else
        append(&cause, "no one class of the model has the name %s (it has '%.60s' and %zu more)",
               unmatched.text, m->decoder->names[0], m->decoder->name_count - 1);
    static const LabelKey keys[][KEY_COUNT] = {
        [NUMBERS_ARE_CLASSES] = {LABELS_BY_NUMBER, LABELS_BY_ORDER, LABELS_BY_ALPHABET, LABELS_BY_SHIFTED},
        [NUMBERS_ARE_IDS] = {LABELS_BY_NUMBER, LABELS_BY_ORDER, LABELS_BY_SHIFTED},
        [NUMBERS_ARE_NAMES] = {LABELS_BY_NUMBER, LABELS_BY_ALPHABET, LABELS_BY_ORDER, LABELS_BY_SHIFTED}};
    Words offers = offer_readings(m, keys[m->reader->numbering], first);
    return FAIL(
        INGOT_BAD_FILE,
        "%s: %s. Add --label-map '%.60s=CLASS' for each such label%s%s; or give the model's classes as the "
        "labels spell them, with --label-map FILE or a build's --names",
        example->place ? example->place : m->reader->names_source, cause.text,
        example->name ? example->name : "LABEL", *offers.text ? ", or " : "", offers.text);
}

/* ---- Choosing ---- */

/* ImageNet's classes, and Imagenette's, are in the order of their synsets, and the first is the tench.
 * TensorFlow's models put a background before it. */
static Status match_synsets(Matcher *m, bool *matched) {
    size_t offset = m->decoder->name_count - m->count;
    *matched = m->decoder->name_count >= m->count && offset <= 1 &&
               !strncasecmp(m->decoder->names[offset], "tench", strlen("tench"));
    const Category **sorted = REGION_NEW(&m->index.region, const Category *, m->count);
    TRY_ALLOC(sorted);
    for (size_t i = 0; i < m->count; i++) {
        sorted[i] = &m->categories[i];
        *matched &= sorted[i]->name && starts_with_synset(sorted[i]->name) && !m->is_stated[i];
    }
    qsort(sorted, m->count, sizeof(Category *), compare_as_text);
    *matched = *matched && !strncmp(sorted[0]->name, "n01440764", SYNSET_LENGTH);
    for (size_t i = 0; *matched && i < m->count; i++)
        m->categories[sorted[i] - m->categories].class_id = (int32_t)(offset + i);
    return INGOT_OK;
}

/* The model has names, and so have some categories. A list may give other classes by number. */
static Status match_names(Matcher *m) {
    bool matched;
    TRY(match_synsets(m, &matched));
    if (matched) return INGOT_OK;
    bool numbers_hold =
        m->reader->numbering == NUMBERS_ARE_CLASSES && !contradicts_a_name(m, LABELS_BY_NUMBER);
    int32_t *named = m->readings[LABELS_BY_NAME];
    for (size_t i = 0; numbers_hold && i < m->count; i++)
        if (named[i] == NO_CLASS && !m->categories[i].is_named) named[i] = m->readings[LABELS_BY_NUMBER][i];
    return fits(m, LABELS_BY_NAME) ? take(m, LABELS_BY_NAME) : ask_about_unmatched(m, LABELS_BY_NAME);
}

/* A data set that lists its classes has the model's own numbers only if it has as many. */
static bool lists_other_classes(const Matcher *m) {
    int64_t most = -1;
    bool has_names = false;
    for (size_t i = 0; i < m->count; i++) {
        most = max64(most, m->categories[i].number);
        has_names |= m->categories[i].is_named;
    }
    return has_names && m->decoder->class_count > 0 && most + 1 != m->decoder->class_count;
}

static Status match_without_names(Matcher *m) {
    static const LabelKey keys[][KEY_COUNT] = {
        [NUMBERS_ARE_CLASSES] = {LABELS_BY_NUMBER},
        [NUMBERS_ARE_IDS] = {LABELS_BY_NUMBER, LABELS_BY_ORDER},
        [NUMBERS_ARE_NAMES] = {LABELS_BY_NUMBER, LABELS_BY_ALPHABET, LABELS_BY_ORDER}};
    LabelKey chosen = LABELS_BY_EVIDENCE;
    for (const LabelKey *key = keys[m->reader->numbering]; *key; key++) {
        if (!fits(m, *key) || contradicts_a_name(m, *key)) continue;
        if (*key == LABELS_BY_NUMBER && lists_other_classes(m)) continue;
        if (chosen && !agree(m, chosen, *key)) return ask_which_reading(m, chosen, *key);
        chosen = *key;
    }
    if (chosen && is_plausible(m, LABELS_BY_SHIFTED) && !agree(m, chosen, LABELS_BY_SHIFTED))
        return ask_which_reading(m, chosen, LABELS_BY_SHIFTED);
    if (chosen) return take(m, chosen);
    return ask_about_unmatched(m, fits(m, LABELS_BY_NUMBER) ? LABELS_BY_NAME : LABELS_BY_NUMBER);
}

static Status match_by_evidence(Matcher *m) {
    bool has_names = false;
    for (size_t i = 0; i < m->count; i++)
        has_names |= m->categories[i].used && m->categories[i].is_named;
    for (size_t i = 0; m->reader->numbering == NUMBERS_ARE_NAMES && i < m->decoder->name_count; i++) {
        int64_t number = whole_number(m->decoder->names[i]);
        has_names |= number >= 0 && number != (int64_t)i; /* to such a model, digits are names */
    }
    if (has_names && m->decoder->name_count) return match_names(m);
    if (!fits(m, LABELS_BY_NAME)) return match_without_names(m);
    /* The model's names are digits, and a list's digits could as well be class numbers. */
    bool could_be_numbers = m->reader->numbering == NUMBERS_ARE_CLASSES && fits(m, LABELS_BY_NUMBER);
    if (could_be_numbers && !agree(m, LABELS_BY_NAME, LABELS_BY_NUMBER))
        return ask_which_reading(m, LABELS_BY_NAME, LABELS_BY_NUMBER);
    return take(m, LABELS_BY_NAME);
}

static void matcher_free(Matcher *m) {
    class_index_free(&m->index);
}

Status match_categories(LabelReader *reader) {
    SCOPED(matcher_free)
    Matcher m = {reader, reader->decoder, .categories = reader->categories.items, reader->categories.count};
    TRY(class_index_create(reader->decoder, &reader->matching->map, &m.index));
    TRY(make_readings(&m));
    LabelKey key = reader->matching->by;
    if (key == LABELS_BY_EVIDENCE) return match_by_evidence(&m);
    return fits(&m, key) ? take(&m, key) : ask_about_unmatched(&m, key);
}
