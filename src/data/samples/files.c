/* From the paths in an option to the files of each input. */
#include <string.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "base/text.h"
#include "data/input_list.h"
#include "data/samples/samples.h"

static Status check_takes_pictures(const InputReader *reader, const char *file) {
    const char *name = reader->input->name;
    if (!reader->spec->has_recipe)
        return FAIL(
            INGOT_BAD_OPTION,
            "input '%s' has no recipe, so %s cannot feed it; for an image input give --resize, --scale, "
            "--mean and --std as in training, and for any other an array: %s %s=FILE.npy",
            name, path_name(file), reader->flag, name);
    if (input_reader_keeps_frames(reader) && reader->def->model->inputs.count > 1)
        return FAIL(INGOT_BAD_OPTION,
                    "input '%s' is one of several that take frames, so give them as arrays: %s %s=FILE.npy",
                    name, reader->flag, name);
    return INGOT_OK;
}

static Status add_file(InputReader *reader, const char *file, bool is_picture) {
    if (is_picture) TRY(check_takes_pictures(reader, file));
    if (reader->files.count > 0 && is_picture != reader->has_pictures)
        return FAIL(INGOT_BAD_OPTION, "%s mixes pictures and arrays for input '%s': %s and %s", reader->flag,
                    reader->input->name, path_name(reader->files.items[0]), path_name(file));
    reader->has_pictures = is_picture;
    return LIST_PUSH(&reader->files, file);
}

/* The pictures or else the arrays, directly in the folder or else below it. */
static Status list_folder(const char *folder, Region *region, Paths *files) {
    TRY(path_list_folder(folder, source_has_extension, region, files));
    if (files->count == 0) TRY(path_list_folder(folder, is_array_file, region, files));
    if (files->count == 0) TRY(path_list_tree(folder, source_has_extension, region, files));
    if (files->count == 0) TRY(path_list_tree(folder, is_array_file, region, files));
    return files->count ? INGOT_OK : FAIL(INGOT_BAD_INPUT, "%s has no images, videos or arrays", folder);
}

/* Inputs that share one set of pictures each start at another. */
static Status add_path(InputReader *reader, const char *path, Region *region) {
    bool is_live = source_kind(path) == SOURCE_LIVE;
    if (is_live && reader->wanted_form == AS_MODEL_TAKES)
        return FAIL(INGOT_BAD_OPTION, "%s reads its data several times, so record the live source to a file",
                    reader->flag);
    if (!is_live && access(path, F_OK) != 0)
        return FAIL(INGOT_IO_ERROR, "%s: there is no file or folder %s", reader->flag, path);
    Paths files = {0};
    Status status = path_is_folder(path) ? list_folder(path, region, &files) : LIST_PUSH(&files, path);
    for (size_t i = 0; status == INGOT_OK && i < files.count; i++) {
        bool is_picture = !is_array_file(files.items[i]);
        size_t start = is_picture && (!reader->aimed || reader->for_whole) ? reader->index : 0;
        status = add_file(reader, files.items[(start + i) % files.count], is_picture);
    }
    LIST_FREE(&files);
    return status;
}

static Status add_listed(Samples *samples, const InputList *list) {
    for (size_t line = 0; line < list->items.count; line++)
        for (size_t i = 0; i < samples->input_count; i++) {
            const char *file = list->items.items[line].files[i];
            samples->readers[i].aimed = true;
            TRY(add_file(&samples->readers[i], file, source_has_extension(file)));
        }
    return INGOT_OK;
}

static Status add_list(Samples *samples, const char *path, const Paths *names) {
    InputList list = {0};
    Status status = input_list_read(path, names, &samples->region, &list);
    if (status == INGOT_OK) status = add_listed(samples, &list);
    input_list_free(&list);
    return status;
}

/* A folder, or an array file, in `parent` that has the input's name; or NULL. */
static Status find_own_path(const char *parent, const char *name, Region *region, const char **path) {
    static const char *const endings[] = {"/", ".npy", ".npz", NULL};
    for (const char *const *ending = endings; *ending; ending++) {
        char *candidate = region_format(region, "%s/%s%s", parent, name, *ending);
        TRY_ALLOC(*path = candidate);
        if (access(candidate, F_OK) == 0) return INGOT_OK;
        for (size_t i = strlen(parent) + 1, end = i + strlen(name); i < end; i++)
            if (strchr("/:", candidate[i])) candidate[i] = '_';
        if (access(candidate, F_OK) == 0) return INGOT_OK;
    }
    *path = NULL;
    return INGOT_OK;
}

/* For each input that has no data aimed at it. */
static Status add_shared(Samples *samples, const char *path, const bool *has_own) {
    const char **own = REGION_NEW(&samples->region, const char *, samples->input_count);
    TRY_ALLOC(own);
    bool divided = false;
    for (size_t i = 0; i < samples->input_count; i++) {
        InputReader *reader = &samples->readers[i];
        TRY(find_own_path(path, reader->input->name, &samples->region, &own[i]));
        if (!own[i] && !has_own[i] && reader->part.whole) {
            TRY(find_own_path(path, reader->part.whole, &samples->region, &own[i]));
            reader->for_whole = own[i];
        }
        divided |= own[i] != NULL;
    }
    for (size_t i = 0; i < samples->input_count; i++) {
        InputReader *reader = &samples->readers[i];
        if (has_own[i]) continue;
        if (divided && !own[i])
            return FAIL(INGOT_BAD_INPUT, "%s has no folder for input '%s'", path, reader->input->name);
        reader->aimed |= divided;
        TRY(add_path(reader, divided ? own[i] : path, &samples->region));
    }
    return INGOT_OK;
}

int prefixed_input(const Graph *model, const char *item) {
    int best = -1;
    for (size_t i = 0; i < model->inputs.count; i++) {
        size_t length = strlen(model->inputs.items[i]->name);
        if (strncmp(item, model->inputs.items[i]->name, length) != 0 || item[length] != '=') continue;
        if (best < 0 || length > strlen(model->inputs.items[best]->name)) best = (int)i;
    }
    return best;
}

/* A path that exists is no INPUT=PATH. */
static int aim_of(const Samples *samples, const char *item) {
    return access(item, F_OK) == 0 ? -1 : prefixed_input(samples->def->model, item);
}

/* The path in WHOLE=PATH, if the reader is for a part of that input; otherwise NULL. */
static const char *path_for_whole(const InputReader *reader, const char *item) {
    size_t length = reader->part.whole ? strlen(reader->part.whole) : 0;
    bool is_aimed = length && strncmp(item, reader->part.whole, length) == 0 && item[length] == '=';
    return is_aimed && access(item, F_OK) != 0 ? item + length + 1 : NULL;
}

/* A part with data of its own keeps that. */
static Status add_for_whole(Samples *samples, const char *item, bool *has_own) {
    for (size_t i = 0; i < samples->input_count; i++) {
        InputReader *reader = &samples->readers[i];
        const char *path = path_for_whole(reader, item);
        if (!path || (has_own[i] && !reader->for_whole)) continue;
        has_own[i] = reader->aimed = reader->for_whole = true;
        TRY(add_path(reader, path, &samples->region));
    }
    return INGOT_OK;
}

static Status add_unaimed(Samples *samples, const char *item, const Paths *names, const bool *has_own) {
    for (size_t i = 0; i < samples->input_count; i++)
        if (path_for_whole(&samples->readers[i], item)) return INGOT_OK;
    if (strchr(item, '=') && source_kind(item) != SOURCE_LIVE && access(item, F_OK) != 0)
        return FAIL(INGOT_BAD_OPTION, "%s %s: there is no such file, and no input '%.*s'; the model has %s",
                    samples->flag, item, (int)strcspn(item, "="), item,
                    input_names(samples->def->model).text);
    bool is_list = text_has_extension(item, ".txt") || text_has_extension(item, ".list");
    return is_list ? add_list(samples, item, names) : add_shared(samples, item, has_own);
}

Status samples_find_files(const DataSource *source, Samples *samples) {
    Region *region = &samples->region;
    Paths names = {REGION_NEW(region, const char *, samples->input_count), samples->input_count};
    bool *has_own = REGION_NEW(region, bool, names.count);
    TRY_ALLOC(names.items && has_own);
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = samples->readers[i].input->name;
    const char *const *items = source->paths.items;
    for (size_t i = 0; i < source->paths.count; i++) {
        int aim = aim_of(samples, items[i]);
        if (aim < 0) continue;
        has_own[aim] = samples->readers[aim].aimed = true;
        TRY(add_path(&samples->readers[aim], items[i] + strlen(names.items[aim]) + 1, region));
    }
    for (size_t i = 0; i < source->paths.count; i++)
        TRY(add_for_whole(samples, items[i], has_own));
    for (size_t i = 0; i < source->paths.count; i++)
        if (aim_of(samples, items[i]) < 0) TRY(add_unaimed(samples, items[i], &names, has_own));
    for (size_t i = 0; i < names.count; i++)
        if (samples->readers[i].files.count == 0)
            return FAIL(INGOT_BAD_OPTION, "input '%s' has no data; add %s %s=PATH", names.items[i],
                        samples->flag, names.items[i]);
    return INGOT_OK;
}
