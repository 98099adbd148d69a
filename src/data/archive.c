#include "data/archive.h"

#ifdef HAVE_NPZ
#include <zip.h>

#include "base/memory.h"
#include "base/os/file.h"

struct Archive {
    zip_t *zip;
    zip_file_t *member;
    size_t left; /* of the member's bytes */
};

Status archive_check_support(void) {
    return INGOT_OK;
}

static Status zip_failure(Status status, zip_error_t *error) {
    return FAIL(zip_error_code_zip(error) == ZIP_ER_MEMORY ? INGOT_OUT_OF_MEMORY : status, "%s",
                zip_error_strerror(error));
}

Status archive_open(const char *path, Archive **archive) {
    zip_t *zip = zip_open(path, ZIP_RDONLY, NULL);
    if (!zip) return FAIL(INGOT_BAD_FILE, "it is damaged or cut short");
    if (!(*archive = memory_alloc_zeroed(1, sizeof(Archive)))) zip_discard(zip);
    TRY_ALLOC(*archive);
    (*archive)->zip = zip;
    return INGOT_OK;
}

void archive_close(Archive *archive) {
    if (!archive) return;
    if (archive->member) zip_fclose(archive->member);
    zip_discard(archive->zip);
    memory_free(archive);
}

int64_t archive_count(Archive *archive) {
    return zip_get_num_entries(archive->zip, 0);
}

const char *archive_name(Archive *archive, int64_t index) {
    return zip_get_name(archive->zip, (zip_uint64_t)index, 0);
}

Status archive_select(Archive *archive, const char *name, size_t *size) {
    if (archive->member) zip_fclose(archive->member);
    archive->member = zip_fopen(archive->zip, name, 0);
    zip_stat_t entry;
    if (!archive->member || zip_stat(archive->zip, name, 0, &entry) != 0)
        return zip_failure(INGOT_BAD_FILE, zip_get_error(archive->zip));
    *size = archive->left = entry.size;
    return INGOT_OK;
}

/* Reading past the end makes libzip compare the checksum. */
Status archive_read(Archive *archive, void *bytes, size_t size) {
    if (size > archive->left || zip_fread(archive->member, bytes, size) != (zip_int64_t)size)
        return FAIL(INGOT_BAD_FILE, "it is damaged or cut short");
    archive->left -= size;
    bool sound = archive->left > 0 || zip_fread(archive->member, &(char){0}, 1) == 0;
    return sound ? INGOT_OK : FAIL(INGOT_BAD_FILE, "it is damaged");
}

enum {
    FIRST_DOS_DATE = 1 << 5 | 1 /* 1 January 1980: the same arrays give the same bytes on any day */
};

static Status add_member(zip_t *zip, const ArchiveMember *member) {
    zip_buffer_fragment_t parts[] = {{member->head, member->head_size}, {member->body, member->body_size}};
    zip_source_t *source = zip_source_buffer_fragment(zip, parts, member->body_size ? 2 : 1, 0);
    zip_int64_t index = source ? zip_file_add(zip, member->name, source, ZIP_FL_OVERWRITE) : -1;
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(zip, (zip_uint64_t)index, 0, FIRST_DOS_DATE, 0) != 0)
        return zip_failure(INGOT_IO_ERROR, zip_get_error(zip));
    return INGOT_OK;
}

static Status copy_source(FILE *stream, void *context) {
    zip_source_t *source = context;
    if (zip_source_open(source) != 0) return zip_failure(INGOT_IO_ERROR, zip_source_error(source));
    char block[1 << 14];
    zip_int64_t length;
    while ((length = zip_source_read(source, block, sizeof block)) > 0)
        fwrite(block, 1, (size_t)length, stream);
    Status status = length < 0 ? zip_failure(INGOT_IO_ERROR, zip_source_error(source)) : INGOT_OK;
    zip_source_close(source);
    return status;
}

RELEASES(zip_source_t, zip_source_free)
RELEASES(zip_t, zip_discard)

/* The archive is put together in memory, so that file_write alone touches the disk. */
Status archive_write(const char *path, const ArchiveMember *members, size_t count) {
    SCOPED_POINTER(zip_source_free) zip_source_t *source = zip_source_buffer_create(NULL, 0, 0, NULL);
    SCOPED_POINTER(zip_discard) zip_t *zip = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    TRY_FOREIGN_ALLOC(zip);
    zip_source_keep(source); /* the archive has taken over the first reference */
    for (size_t i = 0; i < count; i++)
        TRY_IN(add_member(zip, &members[i]), "cannot write %s", path);
    if (zip_close(zip) != 0) TRY_IN(zip_failure(INGOT_IO_ERROR, zip_get_error(zip)), "cannot write %s", path);
    zip = NULL; /* closing has freed it */
    return file_write(path, copy_source, source);
}

#else

/* Nothing can be opened, so nothing that takes an archive is ever reached. */

Status archive_check_support(void) {
    return FAIL(INGOT_UNSUPPORTED, "this build has no libzip, which .npz files need; use .npy or .raw files, "
                                   "or install libzip-dev and build Ingot again");
}

Status archive_open(const char *path, Archive **archive) {
    (void)path, *archive = NULL;
    return archive_check_support();
}

void archive_close(Archive *archive) {
    (void)archive;
}

int64_t archive_count(Archive *archive) {
    (void)archive;
    return 0;
}

const char *archive_name(Archive *archive, int64_t index) {
    (void)archive, (void)index;
    return NULL;
}

Status archive_select(Archive *archive, const char *name, size_t *size) {
    (void)archive, (void)name, *size = 0;
    return archive_check_support();
}

Status archive_read(Archive *archive, void *bytes, size_t size) {
    (void)archive, (void)bytes, (void)size;
    return archive_check_support();
}

Status archive_write(const char *path, const ArchiveMember *members, size_t count) {
    (void)members, (void)count;
    return FAIL_IN(archive_check_support(), "cannot write %s", path);
}

#endif
