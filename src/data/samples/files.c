/* From the paths in an option to the files of each input. */
#include <string.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "base/report.h"
#include "base/text.h"
#include "data/samples/samples.h"
#include "media/folder.h"
#include "runtime/io/ports.h"

static Status check_takes_pictures(const InputReader *reader, const char *file) {
    const char *name = reader->input->name;
    if (reader->form == AS_ONE_CALL)
        return FAIL(INGOT_BAD_INPUT, "%s is a picture, but input '%s' is given tensors here", file, name);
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

static bool is_picture_file(const char *path) {
    return !is_array_file(path) && holds_pictures(path);
}

/* The pictures in and below a folder, or else its arrays. Arrays that lie directly in it come before pictures
 * that do not. */
static Status list_folder(const char *folder, bool quiet, Region *region, Texts *files) {
    SCOPED(list_free) Texts pictures = {0};
    SCOPED(list_free) Texts arrays = {0};
    TRY(path_list_folder(folder, is_array_file, region, &arrays));
    if (arrays.count) TRY(path_list_folder(folder, source_has_extension, region, &pictures));
    if (pictures.count || !arrays.count) TRY(folder_list(folder, is_picture_file, quiet, region, files));
    if (files->count == 0) TRY(folder_list(folder, is_array_file, quiet, region, files));
    return files->count ? INGOT_OK : FAIL(INGOT_BAD_INPUT, "%s has no images, videos or arrays", folder);
}

/* Inputs that share one set of pictures each start at another. */
static Status add_path(InputReader *reader, const char *path, Region *region) {
    bool is_live = source_kind(path) == SOURCE_LIVE;
    if (is_live && reader->form == AS_MODEL_TAKES)
        return FAIL(INGOT_BAD_OPTION, "%s reads its data several times, so record the live source to a file",
                    reader->flag);
    if (!is_live && access(path, F_OK) != 0)
        return FAIL(INGOT_IO_ERROR, "%s: there is no file or folder %s", reader->flag, path);
    SCOPED(list_free) Texts files = {0};
    bool was_listed = reader->index > 0 && !reader->aimed; /* for the first input that shares it */
    TRY(path_is_folder(path) ? list_folder(path, was_listed, region, &files) : LIST_PUSH(&files, path));
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        bool is_picture = reader->form == AS_ONE_CALL ? source_has_extension(file) : !is_array_file(file);
        size_t start = is_picture && (!reader->aimed || reader->for_whole) ? reader->index : 0;
        TRY(add_file(reader, files.items[(start + i) % files.count], is_picture));
    }
    return INGOT_OK;
}

Status samples_add_line(Samples *samples, const ListedInputs *line) {
    for (size_t i = 0; i < samples->input_count; i++) {
        samples->readers[i].aimed = samples->readers[i].listed = true;
        TRY(add_file(&samples->readers[i], line->files[i], source_has_extension(line->files[i])));
    }
    return INGOT_OK;
}

static Status add_list(Samples *samples, const char *path) {
    SCOPED(input_list_free) InputList list = {0};
    TRY(input_list_read(path, samples->def->model, &samples->region, &list));
    for (size_t i = 0; i < list.items.count; i++)
        TRY(samples_add_line(samples, &list.items.items[i]));
    return INGOT_OK;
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

/* The path in NAME=PATH, or NULL. A path that exists has no such name. */
static const char *path_after(const char *item, const char *name) {
    size_t length = name ? strlen(name) : 0;
    bool is_aimed = length && strncmp(item, name, length) == 0 && item[length] == '=';
    return is_aimed && access(item, F_OK) != 0 ? item + length + 1 : NULL;
}

/* The input that INPUT=PATH is for, or NULL. Names may hold an equals sign, so the longest wins. */
static InputReader *aim_of(const Samples *samples, const char *item) {
    InputReader *best = NULL;
    for (InputReader *reader = samples->readers; reader < samples->readers + samples->input_count; reader++)
        if (path_after(item, reader->input->name) &&
            (!best || strlen(reader->input->name) > strlen(best->input->name)))
            best = reader;
    return best;
}

/* A part with data of its own keeps that. */
static Status add_for_whole(Samples *samples, const char *item, bool *has_own) {
    for (size_t i = 0; i < samples->input_count; i++) {
        InputReader *reader = &samples->readers[i];
        const char *path = path_after(item, reader->part.whole);
        if (!path || (has_own[i] && !reader->for_whole)) continue;
        has_own[i] = reader->aimed = reader->for_whole = true;
        TRY(add_path(reader, path, &samples->region));
    }
    return INGOT_OK;
}

static bool has_key_for(const InputReader *reader, const Texts *keys) {
    return texts_find(keys, reader->input->name) || texts_find(keys, reader->part.whole);
}

static bool names_an_input(const Samples *samples, const Texts *keys) {
    for (size_t i = 0; i < samples->input_count; i++)
        if (has_key_for(&samples->readers[i], keys)) return true;
    return false;
}

/* A .npz file that is not `alone` may hold only some of the inputs. */
static Status add_keyed(Samples *samples, const char *path, const Texts *keys, bool alone,
                        const bool *has_own) {
    for (size_t i = 0; samples->readers[0].form == AS_ONE_CALL && i < keys->count; i++)
        if (!names_an_input(samples, &(Texts){&keys->items[i], 1}))
            report_warning("the array '%s' is not used: the engine has no such input", keys->items[i]);
    for (size_t i = 0; i < samples->input_count; i++)
        if (!has_own[i] && (alone || has_key_for(&samples->readers[i], keys)))
            TRY(add_file(&samples->readers[i], path, false));
    return INGOT_OK;
}

static Status add_unaimed(Samples *samples, const DataSource *source, const char *item, const bool *has_own) {
    for (size_t i = 0; i < samples->input_count; i++)
        if (path_after(item, samples->readers[i].part.whole)) return INGOT_OK;
    if (strchr(item, '=') && source_kind(item) != SOURCE_LIVE && access(item, F_OK) != 0)
        return FAIL(INGOT_BAD_OPTION, "%s %s: there is no such file, and no input '%.*s'; the model has %s",
                    source->flag, item, (int)strcspn(item, "="), item, input_names(samples->def->model).text);
    if (text_has_extension(item, ".txt") || text_has_extension(item, ".list")) return add_list(samples, item);
    SCOPED(list_free) Texts keys = {0};
    if (is_numpy_file(item)) TRY(npy_list(item, &samples->region, &keys));
    if (!names_an_input(samples, &keys)) return add_shared(samples, item, has_own);
    return add_keyed(samples, item, &keys, source->paths.count == 1, has_own);
}

Status samples_find_files(const DataSource *source, Samples *samples) {
    bool *has_own = REGION_NEW(&samples->region, bool, samples->input_count);
    TRY_ALLOC(has_own);
    const char *const *items = source->paths.items;
    for (size_t i = 0; i < source->paths.count; i++) {
        InputReader *reader = aim_of(samples, items[i]);
        if (!reader) continue;
        has_own[reader->index] = reader->aimed = true;
        TRY(add_path(reader, path_after(items[i], reader->input->name), &samples->region));
    }
    for (size_t i = 0; i < source->paths.count; i++)
        TRY(add_for_whole(samples, items[i], has_own));
    for (size_t i = 0; i < source->paths.count; i++)
        if (!aim_of(samples, items[i])) TRY(add_unaimed(samples, source, items[i], has_own));
    for (size_t i = 0; i < samples->input_count; i++) {
        ingot_port port = ports_given(samples->readers[i].input, samples->readers[i].spec);
        if (samples->readers[i].files.count == 0)
            return FAIL(INGOT_BAD_OPTION,
                        "input '%s' (%s %s) is missing; add %s %s=PATH, or a .npz file with that key",
                        port.name, ingot_type_name(port.type), SHAPE_TEXT(&port.shape), source->flag,
                        port.name);
    }
    return INGOT_OK;
}
