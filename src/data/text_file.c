#include "data/text_file.h"

#include <string.h>
#include <unicode/ucnv.h>

#include "base/os/file.h"
#include "base/text.h"

static Status decode_text(const char *bytes, size_t size, Region *region, char **text) {
    if (size >= INT32_MAX) return FAIL(INGOT_UNSUPPORTED, "a text file must be smaller than 2 GiB");
    UErrorCode error = U_ZERO_ERROR;
    int32_t mark;
    const char *marked = ucnv_detectUnicodeSignature(bytes, (int32_t)size, &mark, &error);
    const char *encoding = marked ? marked : "UTF-8";
    int32_t count = (int32_t)size - mark;
    int32_t length = ucnv_convert("UTF-8", encoding, NULL, 0, bytes + mark, count, &(UErrorCode){0});
    TRY_ALLOC(*text = region_alloc(region, (size_t)(uint32_t)length + 1, 1));
    ucnv_convert("UTF-8", encoding, *text, length, bytes + mark, count, &error);
    if (U_FAILURE(error) || strlen(*text) != (size_t)length)
        return FAIL(INGOT_BAD_FILE, "this is not a text file in UTF-8; save it as UTF-8");
    /* ICU puts U+FFFD for what it cannot read. One that was in the file leaves the bytes as they were. */
    const char *lost = strstr(*text, REPLACEMENT_CHARACTER);
    if (!lost || (length == count && !memcmp(*text, bytes + mark, (size_t)count))) return INGOT_OK;
    size_t line = 1;
    for (const char *at = *text; at < lost; at++)
        line += *at == '\n';
    return FAIL(INGOT_BAD_FILE, "line %zu is not in %s; save the file as UTF-8", line, encoding);
}

Status text_read(const char *path, Region *region, char **text) {
    SCOPED_POINTER(blob_release) Blob *contents = NULL;
    TRY(file_read(path, &contents));
    TRY_IN(decode_text(blob_data(contents), blob_size(contents), region, text), "%s", path);
    return INGOT_OK;
}

Status json_parse(const char *text, json_t **json) {
    json_error_t error;
    if ((*json = json_loads(text, JSON_REJECT_DUPLICATES, &error))) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "not valid JSON at line %d, column %d: %s", error.line, error.column,
                error.text);
}

Status json_read(const char *path, json_t **json) {
    SCOPED(region_free) Region region = {0};
    char *text;
    TRY(text_read(path, &region, &text));
    TRY_IN(json_parse(text, json), "%s", path);
    return INGOT_OK;
}

Status json_write_file(const char *path, json_t *json, int digits) {
    json_auto_t *owned = json;
    TRY_FOREIGN_ALLOC(owned);
    PendingFile file;
    TRY(file_begin(path, &file));
    bool is_dumped = json_dumpf(owned, file.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(digits)) == 0;
    fputc('\n', file.stream);
    return file_finish(&file, is_dumped || ferror(file.stream) ? INGOT_OK : FAIL_OUT_OF_MEMORY());
}
