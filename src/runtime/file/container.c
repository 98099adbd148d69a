#include "runtime/file/container.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "onnx/identify.h"

enum {
    SECTION_ALIGNMENT = 64,
    SECTION_REQUIRED = 1,
    BLOCK_BYTES = 64 << 10 /* checksums go block by block, so that a writer need not hold a whole section */
};

/* Every version keeps this header, so a later version can be told from a damaged one. */
typedef struct EngineFileHeader {
    char magic[8];
    uint32_t version, section_count;
    uint64_t file_size, table_checksum;
    uint64_t checksum; /* of the members above */
} EngineFileHeader;

typedef struct SectionEntry {
    char name[12];
    uint32_t flags;
    uint64_t offset, size, checksum;
} SectionEntry;

_Static_assert(sizeof(EngineFileHeader) == 40 && sizeof(SectionEntry) == 40,
               "these are stored as they lie in memory");

static uint64_t checksum(const void *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t done = 0; done < size; done += BLOCK_BYTES)
        sum = hash_bytes((const char *)bytes + done, size - done < BLOCK_BYTES ? size - done : BLOCK_BYTES,
                         sum);
    return sum;
}

/* ---- Writing ---- */

typedef struct EngineFileWriter {
    EngineFileHeader header;
    SectionEntry table[MAX_SECTIONS];
    uint8_t block[BLOCK_BYTES];
} EngineFileWriter;

static uint64_t piece_end(const OnnxWeight *piece) {
    return piece->offset + piece->size;
}

static uint64_t section_size(const Section *section) {
    return section->piece_count ? piece_end(&section->pieces[section->piece_count - 1]) : 0;
}

/* Puts the section together block by block, writes it if there is a stream, and returns its checksum. */
static uint64_t emit_section(const Section *section, uint8_t *block, FILE *stream) {
    uint64_t sum = 0, size = section_size(section);
    size_t next = 0;
    for (uint64_t start = 0; start < size; start += BLOCK_BYTES) {
        uint64_t end = size - start < BLOCK_BYTES ? size : start + BLOCK_BYTES;
        memset(block, 0, end - start);
        for (; next < section->piece_count && section->pieces[next].offset < end; next++) {
            const OnnxWeight *piece = &section->pieces[next];
            uint64_t from = piece->offset > start ? piece->offset : start;
            uint64_t to = piece_end(piece) < end ? piece_end(piece) : end;
            memcpy(block + (from - start), (const char *)piece->data + (from - piece->offset), to - from);
            if (piece_end(piece) > end) break;
        }
        sum = hash_bytes(block, end - start, sum);
        if (stream) fwrite(block, 1, end - start, stream);
    }
    return sum;
}

static void lay_out(EngineFileWriter *writer, const Section *sections, size_t count) {
    uint64_t end = sizeof(EngineFileHeader) + count * sizeof(SectionEntry);
    for (size_t i = 0; i < count; i++) {
        const Section *section = &sections[i];
        SectionEntry *entry = &writer->table[i];
        snprintf(entry->name, sizeof entry->name, "%s", section->name);
        entry->flags = section->is_required ? SECTION_REQUIRED : 0;
        entry->offset = (uint64_t)round_up((int64_t)end, SECTION_ALIGNMENT);
        entry->size = section_size(section);
        entry->checksum = emit_section(section, writer->block, NULL);
        end = entry->offset + entry->size;
    }
    EngineFileHeader *header = &writer->header;
    *header = (EngineFileHeader){
        .version = ENGINE_FORMAT_VERSION, .section_count = (uint32_t)count, .file_size = end};
    memcpy(header->magic, ENGINE_MAGIC, sizeof header->magic);
    header->table_checksum = checksum(writer->table, count * sizeof(SectionEntry));
    header->checksum = checksum(header, offsetof(EngineFileHeader, checksum));
}

Status engine_file_write(const char *path, const Section *sections, size_t count) {
    static const uint8_t zeros[SECTION_ALIGNMENT];
    if (count > MAX_SECTIONS) return FAIL(INGOT_INTERNAL_ERROR, "%s: too many sections", path);
    SCOPED_POINTER(memory_free) EngineFileWriter *writer = memory_alloc_zeroed(1, sizeof(EngineFileWriter));
    TRY_ALLOC(writer);
    lay_out(writer, sections, count);
    PendingFile file;
    TRY(file_begin(path, &file));
    fwrite(&writer->header, sizeof(EngineFileHeader), 1, file.stream);
    fwrite(writer->table, sizeof(SectionEntry), count, file.stream);
    uint64_t end = sizeof(EngineFileHeader) + count * sizeof(SectionEntry);
    for (size_t i = 0; i < count; i++) {
        fwrite(zeros, 1, writer->table[i].offset - end, file.stream);
        emit_section(&sections[i], writer->block, file.stream);
        end = writer->table[i].offset + writer->table[i].size;
    }
    return file_finish(&file, INGOT_OK);
}

/* ---- Reading ---- */

#define DAMAGED(what, ...)                                                                                   \
    FAIL(INGOT_BAD_FILE, "the engine is damaged: " what "; copy or build it again", __VA_ARGS__)

static Status refuse_foreign(Bytes file) {
    const char *identity = identify_foreign_file(file);
    if (identity) return FAIL(INGOT_BAD_FILE, "not an Ingot engine: it is %s", identity);
    if (identify_onnx(file))
        return FAIL(INGOT_BAD_FILE,
                    "not an Ingot engine: it is an ONNX model; compile it with `ingot build`");
    return FAIL(INGOT_BAD_FILE, "not an Ingot engine, nor any other known kind of file");
}

static Status read_header(Bytes file, EngineFileHeader *header) {
    if (!identify_engine(file)) return refuse_foreign(file);
    if (file.size < sizeof(EngineFileHeader))
        return FAIL(INGOT_BAD_FILE, "the engine is cut off after %zu bytes; copy or build it again",
                    file.size);
    memcpy(header, file.start, sizeof(EngineFileHeader));
    if (header->checksum != checksum(header, offsetof(EngineFileHeader, checksum)))
        return DAMAGED("%s fails its checksum", "the header");
    if (header->version > ENGINE_FORMAT_VERSION)
        return FAIL(INGOT_UNSUPPORTED,
                    "the engine is from a later version of Ingot: its format is %" PRIu32
                    ", and Ingot %s reads up to %d; upgrade Ingot, or build the engine again",
                    header->version, INGOT_VERSION, ENGINE_FORMAT_VERSION);
    if (file.size < header->file_size)
        return FAIL(INGOT_BAD_FILE,
                    "the engine is cut off after %zu of %" PRIu64 " bytes; copy or build it again", file.size,
                    header->file_size);
    if (file.size > header->file_size)
        return DAMAGED("it has %zu bytes instead of %" PRIu64, file.size, header->file_size);
    size_t table_size = header->section_count * sizeof(SectionEntry);
    if (header->version == 0 || header->section_count > MAX_SECTIONS ||
        table_size > file.size - sizeof(EngineFileHeader))
        return DAMAGED("%s is not valid", "the header");
    if (header->table_checksum != checksum(file.start + sizeof(EngineFileHeader), table_size))
        return DAMAGED("%s fails its checksum", "the table of sections");
    return INGOT_OK;
}

/* A section follows what ends at `end`, with only zeros between them, so no byte goes unchecked. */
static Status check_section(Bytes file, const SectionEntry *entry, size_t end) {
    if (entry->offset != (uint64_t)round_up((int64_t)end, SECTION_ALIGNMENT) || entry->offset > file.size ||
        entry->size > file.size - entry->offset)
        return DAMAGED("the section '%s' is out of place", entry->name);
    for (size_t i = end; i < entry->offset; i++)
        if (file.start[i]) return DAMAGED("byte %zu is padding, but not zero", i);
    if (entry->checksum != checksum(file.start + entry->offset, entry->size))
        return DAMAGED("the section '%s' fails its checksum", entry->name);
    return INGOT_OK;
}

static Status take_section(Bytes file, const SectionEntry *entry, const char *const *names, size_t count,
                           Bytes *sections) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], entry->name) != 0) continue;
        if (sections[i].start) return DAMAGED("it has the section '%s' twice", entry->name);
        sections[i] = (Bytes){file.start + entry->offset, entry->size};
        return INGOT_OK;
    }
    if (!(entry->flags & SECTION_REQUIRED)) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "the engine is from a later version of Ingot: it needs the section '%s'; upgrade "
                "Ingot, or build the engine again",
                entry->name);
}

Status engine_file_open(Bytes file, const char *const *names, size_t count, Bytes *sections) {
    EngineFileHeader header;
    TRY(read_header(file, &header));
    memset(sections, 0, count * sizeof(Bytes));
    size_t end = sizeof(EngineFileHeader) + header.section_count * sizeof(SectionEntry);
    for (size_t i = 0; i < header.section_count; i++) {
        SectionEntry entry;
        memcpy(&entry, file.start + sizeof(EngineFileHeader) + i * sizeof entry, sizeof entry);
        entry.name[sizeof entry.name - 1] = '\0';
        TRY(check_section(file, &entry, end));
        TRY(take_section(file, &entry, names, count, sections));
        end = entry.offset + entry.size;
    }
    return end == file.size ? INGOT_OK : DAMAGED("%zu bytes belong to no section", file.size - end);
}
