#include "ops/strided.h"

typedef struct CopyLoop {
    int64_t count, to_step, from_step; /* steps in bytes */
} CopyLoop;

/* Innermost loop first. Each turn of that one copies `run` bytes. */
typedef struct LoopNest {
    int64_t run;
    int depth;
    CopyLoop loops[MAX_COPY_RANK];
} LoopNest;

/* An axis that continues the run or the loop inside it, on both sides, only lengthens that. */
static void add_outer_loop(LoopNest *nest, CopyLoop loop) {
    CopyLoop *inner = &nest->loops[nest->depth > 0 ? nest->depth - 1 : 0];
    if (nest->depth == 0 && loop.to_step == nest->run && loop.from_step == nest->run)
        nest->run *= loop.count;
    else if (nest->depth > 0 && loop.to_step == inner->to_step * inner->count &&
             loop.from_step == inner->from_step * inner->count)
        inner->count *= loop.count;
    else
        nest->loops[nest->depth++] = loop;
}

static inline void copy_runs(CopyLoop loop, char *to, const char *from, int64_t run) {
    for (int64_t i = 0; i < loop.count; i++)
        memcpy(to + i * loop.to_step, from + i * loop.from_step, (size_t)run);
}

static void copy_innermost(CopyLoop loop, char *to, const char *from, int64_t run) {
    switch (run) { /* a constant size turns memcpy into one move */
    case 1: copy_runs(loop, to, from, 1); break;
    case 4: copy_runs(loop, to, from, 4); break;
    case 8: copy_runs(loop, to, from, 8); break;
    default: copy_runs(loop, to, from, run);
    }
}

static void copy_nest(const LoopNest *nest, char *to, const char *from) {
    int64_t turns[MAX_COPY_RANK] = {0};
    for (;;) {
        copy_innermost(nest->loops[0], to, from, nest->run);
        int level = 1;
        for (; level < nest->depth && ++turns[level] == nest->loops[level].count; level++) {
            to -= (turns[level] - 1) * nest->loops[level].to_step;
            from -= (turns[level] - 1) * nest->loops[level].from_step;
            turns[level] = 0;
        }
        if (level >= nest->depth) return;
        to += nest->loops[level].to_step;
        from += nest->loops[level].from_step;
    }
}

void strided_copy(Type type, int rank, const int64_t *dims, Strided to, Strided from) {
    int64_t size = (int64_t)ingot_type_size(type), dense_stride = 1;
    LoopNest nest = {.run = size, .loops = {{.count = 1}}};
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (dims[axis] == 0) return;
        if (dims[axis] == 1) continue;
        add_outer_loop(&nest, (CopyLoop){dims[axis], size * (to.strides ? to.strides[axis] : dense_stride),
                                         size * (from.strides ? from.strides[axis] : dense_stride)});
        dense_stride *= dims[axis];
    }
    copy_nest(&nest, to.data, from.data);
}

void tensor_copy_from(const Tensor *tensor, Strided from) {
    strided_copy(tensor->type, tensor->shape.rank, tensor->shape.dims, (Strided){tensor->data}, from);
}

void tensor_fill(const Tensor *tensor, void *element) {
    static const int64_t standing_still[MAX_RANK] = {0};
    uint64_t zero = 0;
    tensor_copy_from(tensor, (Strided){element ? element : &zero, standing_still});
}
