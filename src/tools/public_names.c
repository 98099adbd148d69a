/* ingot_names_read: class names for those who describe a model themselves, as to ingot_decode. */
#include "base/json.h"
#include "tools/options/options.h"

ingot_status ingot_names_read(const char *options, int32_t class_count, char **names) {
    if (names) *names = NULL;
    SCOPED(options_free) Options given = {0};
    TRY(options_parse(TOOL_BUILD, &(OptionSource){options}, &given));
    const ClassNameSource *source = given.build.names;
    if (!source || !names || class_count < 0)
        return FAIL(INGOT_BAD_OPTION,
                    "ingot_names_read needs \"names\", a class count or 0, and a place for them");
    Names found = source->listed;
    if (source->file) TRY(names_read(source->file, &given.region, &found));
    TRY_IN(names_settle(&found, (size_t)class_count, &given.region), "%s",
           source->file ? source->file : "names");
    json_auto_t *list = json_texts(&(Texts){found.items, found.count});
    size_t size = list ? json_dumpb(list, NULL, 0, JSON_COMPACT) : 0;
    TRY_FOREIGN_ALLOC(size);
    SCOPED_POINTER(memory_free) char *text = memory_alloc_zeroed(size + 1, 1);
    TRY_ALLOC(text);
    TRY_FOREIGN_ALLOC(json_dumpb(list, text, size, JSON_COMPACT));
    *names = TAKE(text);
    return INGOT_OK;
}

void ingot_names_free(char *names) {
    memory_free(names);
}
