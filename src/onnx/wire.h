/* The protobuf wire format. A message is a run of numbered fields, each an integer or a run of bytes.
 * Reading allocates nothing and never leaves the bytes that it is given. */
#pragma once

#include <stdbool.h>

#include "base/list.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian data is used in place");

typedef struct Bytes {
    const uint8_t *start; /* NULL for a field that is absent */
    size_t size;
} Bytes;

typedef enum WireType {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2, /* text, a message or packed numbers */
    WIRE_FIXED32 = 5
} WireType;

typedef struct WireField {
    uint32_t number;
    WireType type;
    uint64_t bits; /* of a number */
    Bytes bytes;
} WireField;

typedef enum WireResult {
    WIRE_OK,
    WIRE_CUT_OFF,
    WIRE_MALFORMED
} WireResult;

/* Takes one field from the front of `message`. */
WireResult wire_next(Bytes *message, WireField *field);

/* The getters take a malformed field for the end of the message, so check the message first. As the format
 * prescribes, they pass over a field of the wrong type, and the last of several counts. */

/* Takes fields from the front of `message` up to the next run of bytes with this number; absent at the
 * end. */
Bytes wire_next_bytes(Bytes *message, uint32_t number);

#define FOR_EACH_FIELD(item, message, number)                                                                \
    for (Bytes item##_rest = (message), item; (item = wire_next_bytes(&item##_rest, number)).start;)

Bytes wire_bytes(Bytes message, uint32_t number);
size_t wire_count(Bytes message, uint32_t number); /* of runs of bytes */
int64_t wire_integer(Bytes message, uint32_t number, int64_t fallback);
bool bytes_equal(Bytes bytes, const char *text);

/* Walks a repeated field of numbers, packed or not. Set the first three members. */
typedef struct WireNumbers {
    Bytes message;
    uint32_t number;
    WireType type;
    Bytes packed;
    bool malformed;
} WireNumbers;

bool wire_next_number(WireNumbers *numbers, uint64_t *bits);
Status wire_count_numbers(WireNumbers numbers, size_t *count);

/* ---- Writing. After a failure nothing more is written, so check `status` once, at the end. ---- */

typedef LIST(uint8_t) ByteList;

typedef struct WireWriter {
    ByteList bytes;
    Status status;
} WireWriter;

void wire_put_integer(WireWriter *writer, uint32_t number, int64_t value);
void wire_put_float(WireWriter *writer, uint32_t number, float value);
void wire_put_bytes(WireWriter *writer, uint32_t number, const void *bytes, size_t size);
void wire_put_text(WireWriter *writer, uint32_t number, const char *text);

/* What is put between these two becomes a nested message. */
size_t wire_begin(WireWriter *writer, uint32_t number);
void wire_end(WireWriter *writer, size_t begin);
