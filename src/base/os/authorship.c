#include "base/os/authorship.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file_format.h"
#include "base/hash.h"
#include "base/os/filesystem.h"

#define STAMP_ATTRIBUTE "user.ingot"

enum {
    BLOCK_BYTES = 32 << 10,
    HASHED_BYTES = 64 << 20,
    LEDGER_BUCKETS = 1 << 16,
    BUCKET_ENTRIES = 32
};

static void close_descriptor(const int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
}

/* ---- Fingerprints ---- */

typedef struct Fingerprint {
    char text[17];
} Fingerprint;

/* Reading all of a long recording would hold up the end of a run, so its size and time stand for the rest. */
static bool take_fingerprint(int file, Fingerprint *fingerprint) {
    struct stat info;
    if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode)) return false;
    uint64_t hash = (uint64_t)info.st_size;
    if (info.st_size > HASHED_BYTES) hash = hash_bytes(&info.st_mtim, sizeof info.st_mtim, hash);
    char block[BLOCK_BYTES];
    for (off_t done = 0; done < info.st_size && done < HASHED_BYTES;) {
        ssize_t length = pread(file, block, sizeof block, done);
        if (length <= 0) return false;
        hash = hash_bytes(block, (size_t)length, hash);
        done += length;
    }
    snprintf(fingerprint->text, sizeof fingerprint->text, "%016" PRIx64, hash);
    return true;
}

/* ---- The ledger ---- */

/* The ledger is a hash set of fixed size in a sparse file, so that neither a look-up nor the file grows with
 * the number of results. A full bucket forgets its oldest entry. */
typedef struct LedgerBucket {
    uint64_t entries[BUCKET_ENTRIES]; /* newest first */
} LedgerBucket;

static int ledger_open(int flags) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    char path[PATH_MAX];
    if (state && *state)
        snprintf(path, sizeof path, "%s/ingot/written", state);
    else if (home && *home)
        snprintf(path, sizeof path, "%s/.local/state/ingot/written", home);
    else
        return -1;
    int ledger = open(path, flags | O_CLOEXEC, 0600);
    bool lacks_folder = ledger < 0 && flags & O_CREAT && path_make_parents(path) == INGOT_OK;
    return lacks_folder ? open(path, flags | O_CLOEXEC, 0600) : ledger;
}

/* This content at this place. The file need not be there yet. */
static uint64_t ledger_entry(const char *path, const Fingerprint *fingerprint) {
    char folder[PATH_MAX + 1], real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", path_folder_length(path), path);
    const char *place = realpath(folder, real) ? real : folder, *name = path_name(path);
    uint64_t hash = hash_bytes(fingerprint->text, sizeof fingerprint->text, 0);
    return hash_bytes(name, strlen(name), hash_bytes(place, strlen(place), hash));
}

static off_t bucket_offset(uint64_t entry) {
    return (off_t)(entry % LEDGER_BUCKETS * sizeof(LedgerBucket));
}

/* Reads the entry's bucket, and tells whether the entry is in it. */
static bool ledger_find(int ledger, uint64_t entry, LedgerBucket *bucket) {
    *bucket = (LedgerBucket){0};
    if (pread(ledger, bucket, sizeof *bucket, bucket_offset(entry)) < 0) return false;
    for (size_t i = 0; i < BUCKET_ENTRIES; i++)
        if (bucket->entries[i] == entry) return true;
    return false;
}

static bool ledger_has(const char *path, int file) {
    SCOPED(close_descriptor) int ledger = ledger_open(O_RDONLY);
    char real[PATH_MAX];
    Fingerprint fingerprint;
    return ledger >= 0 && realpath(path, real) && take_fingerprint(file, &fingerprint) &&
           ledger_find(ledger, ledger_entry(real, &fingerprint), &(LedgerBucket){0});
}

static bool ledger_add(const char *path, const Fingerprint *fingerprint) {
    SCOPED(close_descriptor) int ledger = ledger_open(O_RDWR | O_CREAT);
    if (ledger < 0) return false;
    uint64_t entry = ledger_entry(path, fingerprint);
    LedgerBucket bucket;
    if (ledger_find(ledger, entry, &bucket)) return true;
    memmove(bucket.entries + 1, bucket.entries, sizeof bucket - sizeof entry);
    bucket.entries[0] = entry;
    return pwrite(ledger, &bucket, sizeof bucket, bucket_offset(entry)) == sizeof bucket;
}

/* ---- Stamps ---- */

static int open_to_read(const char *path) {
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static bool has_mark(int file) {
    char head[MARKED_HEAD_BYTES];
    ssize_t length = pread(file, head, sizeof head, 0);
    return length > 0 && file_format_has_mark(head, (size_t)length);
}

Authorship file_authorship(const char *path) {
    SCOPED(close_descriptor) int file = open_to_read(path);
    if (file < 0) return AUTHOR_UNKNOWN;
    Fingerprint fingerprint, stamp = {0};
    if (fgetxattr(file, STAMP_ATTRIBUTE, stamp.text, sizeof stamp.text - 1) < 0)
        return has_mark(file) || ledger_has(path, file) ? AUTHOR_INGOT : AUTHOR_UNKNOWN;
    return take_fingerprint(file, &fingerprint) && !strcmp(stamp.text, fingerprint.text) ? AUTHOR_INGOT
                                                                                         : AUTHOR_EDITED;
}

void file_stamp(const char *path, const char *destination) {
    SCOPED(close_descriptor) int file = open_to_read(path);
    Fingerprint fingerprint;
    if (file < 0 || !take_fingerprint(file, &fingerprint)) return;
    if (fsetxattr(file, STAMP_ATTRIBUTE, fingerprint.text, sizeof fingerprint.text - 1, 0) != 0)
        ledger_add(destination, &fingerprint);
}

bool file_is_newer(const char *path, const char *other) {
    struct stat first, second;
    if (stat(path, &first) != 0 || stat(other, &second) != 0) return false;
    return first.st_mtim.tv_sec != second.st_mtim.tv_sec ? first.st_mtim.tv_sec > second.st_mtim.tv_sec
                                                         : first.st_mtim.tv_nsec > second.st_mtim.tv_nsec;
}

void file_stamp_on_witness(const char *path, const char *witness) {
    if (file_authorship(path) == AUTHOR_UNKNOWN && file_authorship(witness) == AUTHOR_INGOT &&
        !file_is_newer(path, witness))
        file_stamp(path, path);
}
