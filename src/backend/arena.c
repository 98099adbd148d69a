/* Simulates an allocator over the steps: a buffer takes the tightest gap when it is first written, and gives
 * it back after its last reader, or after the chain which that is part of. Reusing what was just freed also
 * keeps the working set in cache. */
#include "backend/arena.h"

#include <string.h>

#include "base/arith.h"

enum {
    MAX_GAPS = 256 /* each step looks through them all; real networks have a handful */
};

typedef struct Gap {
    size_t begin, end;
} Gap;

typedef struct Allocator {
    LIST(Gap) gaps; /* by address, never touching each other */
    size_t size;
} Allocator;

static void allocator_free(Allocator *allocator) {
    LIST_FREE(&allocator->gaps);
}

static size_t padded_size(const Buffer *buffer) {
    return (size_t)round_up((int64_t)buffer->bytes, MEMORY_ALIGNMENT);
}

static void remove_gap(Allocator *allocator, Gap *gap) {
    memmove(gap, gap + 1, (size_t)(allocator->gaps.items + --allocator->gaps.count - gap) * sizeof(Gap));
}

static Status take(Allocator *allocator, Buffer *buffer) {
    size_t bytes = padded_size(buffer);
    Gap *best = NULL;
    for (size_t i = 0; i < allocator->gaps.count; i++) {
        Gap *gap = &allocator->gaps.items[i];
        size_t room = gap->end - gap->begin;
        bool can_grow = !best && gap->end == allocator->size;
        if (can_grow || (room >= bytes && (!best || room < best->end - best->begin))) best = gap;
    }
    buffer->place = best ? best->begin : allocator->size;
    size_t end = buffer->place + bytes;
    if (end > PTRDIFF_MAX / 2)
        return FAIL(INGOT_OUT_OF_MEMORY,
                    "the model's tensors are too large for any memory; use smaller shapes");
    if (end > allocator->size) allocator->size = end;
    if (best && (best->begin = end) >= best->end) remove_gap(allocator, best);
    return INGOT_OK;
}

static void forget_smallest_gap(Allocator *allocator) {
    Gap *smallest = allocator->gaps.items;
    for (Gap *gap = smallest; gap < allocator->gaps.items + allocator->gaps.count; gap++)
        if (gap->end - gap->begin < smallest->end - smallest->begin) smallest = gap;
    remove_gap(allocator, smallest);
}

static Status give_back(Allocator *allocator, const Buffer *buffer) {
    if (buffer->bytes == 0) return INGOT_OK;
    if (allocator->gaps.count == MAX_GAPS) forget_smallest_gap(allocator);
    Gap freed = {buffer->place, buffer->place + padded_size(buffer)};
    TRY(LIST_PUSH(&allocator->gaps, freed));
    Gap *first = allocator->gaps.items, *last = first + allocator->gaps.count - 1, *gap = last;
    for (; gap > first && gap[-1].begin > freed.begin; gap--)
        *gap = gap[-1];
    *gap = freed;
    if (gap < last && gap->end == gap[1].begin) {
        gap->end = gap[1].end;
        remove_gap(allocator, gap + 1);
    }
    if (gap > first && gap[-1].end == gap->begin) {
        gap[-1].end = gap->end;
        remove_gap(allocator, gap);
    }
    return INGOT_OK;
}

/* NULL if the operand lies elsewhere. */
static Buffer *arena_buffer(Schedule *schedule, const Step *step, int operand) {
    const View *view = step_operand(step, operand);
    Buffer *buffer = view->type == INGOT_NO_TYPE ? NULL : &schedule->buffers.items[view->buffer];
    return buffer && buffer->kind == BUFFER_ARENA ? buffer : NULL;
}

typedef struct Lifetime {
    size_t uses_left;
    bool begun, ended;
} Lifetime;

static Status end_life(Allocator *allocator, const Buffer *buffer, Lifetime *lifetime) {
    if (lifetime->ended) return INGOT_OK;
    lifetime->ended = true;
    return give_back(allocator, buffer);
}

Status arena_plan(Schedule *schedule) {
    SCOPED(allocator_free) Allocator allocator = {0};
    SCOPED_POINTER(memory_free)
    Lifetime *lifetimes = memory_alloc_zeroed(schedule->buffers.count, sizeof(Lifetime));
    TRY_ALLOC(lifetimes);
    const Step *end =
        schedule->steps.count ? schedule->steps.items + schedule->steps.count : schedule->steps.items;
    Buffer *buffers = schedule->buffers.items, *buffer;
    for (const Step *step = schedule->steps.items; step != end; step++)
        for (int i = 0; i < step_operand_count(step); i++)
            if ((buffer = arena_buffer(schedule, step, i))) lifetimes[buffer - buffers].uses_left++;
    for (const Step *step = schedule->steps.items, *done = step; step != end; step++) {
        for (int i = 0; i < step_operand_count(step); i++) {
            if (!(buffer = arena_buffer(schedule, step, i)) || lifetimes[buffer - buffers].begun) continue;
            lifetimes[buffer - buffers].begun = true;
            TRY(take(&allocator, buffer));
        }
        if (done < step) /* a map inside a chain is only used if the chain is not */
            TRY(end_life(&allocator, &buffers[step->inputs[0].buffer], &lifetimes[step->inputs[0].buffer]));
        for (; !step->leads_next && done <= step; done++)
            for (int i = 0; i < step_operand_count(done); i++)
                if ((buffer = arena_buffer(schedule, done, i)) &&
                    --lifetimes[buffer - buffers].uses_left == 0)
                    TRY(end_life(&allocator, buffer, &lifetimes[buffer - buffers]));
    }
    schedule->arena_bytes = allocator.size;
    return INGOT_OK;
}
