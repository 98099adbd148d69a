#include "tools/run/source_names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

/* An image's results are files, and a video's labels are a folder, so the two never clash. */
static const char *clash_key(SourceKind kind, const char *stem, int length, Region *region) {
    return region_format(region, "%c%.*s", kind == SOURCE_IMAGE ? 'i' : 'v', length, stem);
}

static int length_without_ending(const char *name) {
    return path_folder_length(name) + path_stem_length(name);
}

static const char *key_of(const RunSource *source, Region *region) {
    return clash_key(source->kind, source->name, length_without_ending(source->name), region);
}

/* ---- Telling sources apart by their folders ---- */

/* The folder from which the source's name starts, as it was typed. */
static const char *root_of(const RunSource *source, Region *region) {
    return source->folder ? source->folder
                          : region_format(region, "%.*s.", path_folder_length(source->path), source->path);
}

/* Maps a root to its absolute path, which ends in a slash. */
static Status note_root(Map *roots, const char *root, Region *region) {
    char real[PATH_MAX];
    if (map_get(roots, root) || !realpath(root, real)) return INGOT_OK;
    char *absolute = region_format(region, "%s%s", real, real[1] ? "/" : "");
    TRY_ALLOC(absolute);
    return map_put(roots, root, absolute);
}

static Status find_clashing_roots(const RunSources *sources, Region *region, Map *roots) {
    SCOPED(map_free) Map first_roots = {0};
    for (const RunSource *source = sources->items; source < sources->items + sources->count; source++) {
        if (source->kind == SOURCE_LIVE) continue;
        const char *key = key_of(source, region), *root = root_of(source, region);
        TRY_ALLOC(key && root);
        const char *other = map_get(&first_roots, key);
        if (!other) TRY(map_put(&first_roots, key, (void *)root));
        if (!other || !strcmp(other, root)) continue;
        TRY(note_root(roots, root, region));
        TRY(note_root(roots, other, region));
    }
    return INGOT_OK;
}

/* The length of the path of the deepest folder that holds them all. */
static size_t common_length(const Map *roots) {
    const char *first = NULL;
    size_t length = 0;
    for (size_t i = 0; i < roots->capacity; i++) {
        const char *root = roots->slots[i].key ? roots->slots[i].value : NULL;
        if (root && !first) length = strlen(first = root);
        while (root && (strncmp(first, root, length) != 0 || first[length - 1] != '/'))
            length--;
    }
    return length;
}

/* All of a folder's files get its name, not only those that clash, so that its results stay together. */
static Status add_clashing_roots(RunSources *sources, Region *scratch, Region *region) {
    SCOPED(map_free) Map roots = {0};
    TRY(find_clashing_roots(sources, scratch, &roots));
    size_t common = common_length(&roots);
    for (size_t i = 0; roots.count && i < sources->count; i++) {
        RunSource *source = &sources->items[i];
        if (source->kind == SOURCE_LIVE) continue;
        const char *root = root_of(source, scratch);
        TRY_ALLOC(root);
        const char *absolute = map_get(&roots, root);
        if (absolute)
            TRY_ALLOC(source->name = region_format(region, "%s%s", absolute + common, source->name));
    }
    return INGOT_OK;
}

/* ---- Telling sources apart by their endings ---- */

/* Maps a key to the name that has it, or to "" if there are several. */
static Status claim_key(Map *owners, const char *key, const char *name) {
    TRY_ALLOC(key);
    const char *owner = map_get(owners, key);
    return map_put(owners, key, (void *)(!owner || !strcmp(owner, name) ? name : ""));
}

static Status choose_stems(RunSources *sources, Region *scratch, Region *region) {
    SCOPED(map_free) Map owners = {0};
    for (const RunSource *source = sources->items; source < sources->items + sources->count; source++) {
        TRY(claim_key(&owners, key_of(source, scratch), source->name));
        /* The labels of gate.mp4 must not land among those of the pictures in gate/. */
        int folder = path_folder_length(source->name);
        if (folder) TRY(claim_key(&owners, clash_key(SOURCE_VIDEO, source->name, folder - 1, scratch), ""));
    }
    for (RunSource *source = sources->items; source < sources->items + sources->count; source++) {
        const char *key = key_of(source, scratch), *own = path_name(source->name);
        TRY_ALLOC(key);
        bool is_shared = !*(const char *)map_get(&owners, key);
        bool is_dots =
            strspn(own, ".") >= (size_t)path_stem_length(own); /* ...mp4 would give the folder .. */
        source->stem = is_shared || is_dots
                           ? source->name
                           : region_string(region, source->name, (size_t)length_without_ending(source->name));
        TRY_ALLOC(source->stem);
    }
    return INGOT_OK;
}

Status sources_name(RunSources *sources, Region *region) {
    for (size_t i = 0; i < sources->count; i++) {
        RunSource *source = &sources->items[i];
        source->name = source->kind == SOURCE_LIVE ? "stream"
                       : source->folder            ? path_within(source->path, source->folder)
                                                   : path_name(source->path);
    }
    SCOPED(region_free) Region scratch = {0};
    TRY(add_clashing_roots(sources, &scratch, region));
    return choose_stems(sources, &scratch, region);
}

/* ---- Numbering ---- */

Status name_dispense(NameDispenser *dispenser, const char *stem, const char *ending, NameTest avoids,
                     const void *context, Region *region, const char **name) {
    int *own_number = REGION_NEW(region, int, 1);
    TRY_ALLOC(own_number && (*name = region_format(region, "%s%s", stem, ending)));
    *own_number = 1;
    int *number = map_get(&dispenser->taken, *name);
    if (!number) number = own_number;
    while (map_get(&dispenser->taken, *name) || (avoids && avoids(*name, context)))
        TRY_ALLOC(*name = region_format(region, "%s-%d%s", stem, ++*number, ending));
    return map_put(&dispenser->taken, *name, own_number);
}

void name_dispenser_free(NameDispenser *dispenser) {
    map_free(&dispenser->taken);
}
