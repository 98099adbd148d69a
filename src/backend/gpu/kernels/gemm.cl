/* The GEMM kernel: out[row][column] is the sum over DEPTH of left[row] * right[column].
 *
 * A convolution is an implicit GEMM. A row is an output pixel, and its depth runs through the window's taps
 * and, within each, the channels. Rows are gathered straight from the image, so there is no im2col buffer.
 *
 * A block owns a tile of the output. It moves along the depth in steps, and fetches the next steps into a
 * ring of shared memory while it multiplies the present one: a multistage pipeline. Each warp keeps its
 * accumulators in registers, in the layout of the tensor cores whether or not it uses them. `count` is the
 * rows of one matrix of the batch, or of one group of a convolution. */

enum {
    PER_CHUNK = 16 / SIZE_OF(ELEMENT),
    STEPS = DIVIDE_UP(DEPTH, (CHUNKS * PER_CHUNK)),
    RING = STEPS < STAGES ? STEPS : STAGES,
    STAGE_CHUNKS = (TILE_ROWS + TILE_COLUMNS) * CHUNKS, /* the left's rows, then the right's */
    WARP_ROWS = TILE_ROWS / WARPS_DOWN,
    WARP_COLUMNS = TILE_COLUMNS / (THREADS / 32 / WARPS_DOWN),
    DOWN = WARP_ROWS / 16, /* fragments of 16 x 8 in a warp's part */
    ACROSS = WARP_COLUMNS / 8,
    RUN = 2 * ACROSS,             /* the columns that one thread has */
    PASS_ROWS = THREADS / CHUNKS, /* that the block fetches at once */
    LEFT_PASSES = TILE_ROWS / PASS_ROWS,
    RIGHT_PASSES = DIVIDE_UP(TILE_COLUMNS, PASS_ROWS)
};

/* ---- Fetching ---- */

/* A row of either operand: where its window starts in memory, and in the image. */
typedef struct RowSource {
    int index, y, x;
} RowSource;

/* Whether there is an element at `depth`, and its index or else that of the first. */
INLINE bool locate(Array operand, bool is_left, RowSource source, uint depth, int *index) {
    uint tap = is_left && TAPS > 1 ? depth / CHANNELS : 0;
    int y = is_left ? (int)(tap / KERNEL_WIDTH) * DILATION_Y - PAD_TOP : 0,
        x = is_left ? (int)(tap % KERNEL_WIDTH) * DILATION_X - PAD_LEFT : 0;
    bool is_real = depth < (is_left ? DEPTH : RIGHT_DEPTH);
    if (is_left && IS_PADDED) is_real &= is_within(source.y + y, HEIGHT) & is_within(source.x + x, WIDTH);
    *index = (source.index + y * LEFT_Y + x * LEFT_X + (int)(depth - tap * CHANNELS) * operand.step) & -(int)is_real;
    return is_real;
}

/* A chunk is copied as it is where it can be. Otherwise it is put together from pieces that do not straddle
 * taps, which also serves planar images and other types. */
INLINE void fetch_chunk(LOCAL uint4 *to, Array operand, bool is_left, RowSource source, int depth) {
    int piece = is_left ? LEFT_PIECE : RIGHT_PIECE, padding = is_left ? PADDING : 0, index;
    int type = IS_INTEGER ? operand.type : ELEMENT;
    if (piece == PER_CHUNK && operand.type == type && moves_at_once(operand, PER_CHUNK)) {
        bool is_real = locate(operand, is_left, source, depth, &index);
        start_copy(to, address_of(operand, index), is_real, padding * 0x01010101u); /* only uint8 has one */
        return;
    }
    int turns = PER_CHUNK / piece > 8 ? 4 : 1; /* sixteen pieces at once would take too many registers */
    FOR_ROLLED (turn, turns) {
        uint words[4];
        FOR_UNROLLED (i, PER_CHUNK / turns / piece) {
            float numbers[PER_CHUNK];
            bool is_real = locate(operand, is_left, source, depth + turn * (PER_CHUNK / turns) + i * piece, &index);
            load_lanes(operand, index, piece, numbers);
            FOR_UNROLLED (lane, piece)
                pack(words, type, i * piece + lane, is_real ? numbers[lane] : padding);
        }
        if (turns == 1)
            *to = chunk_from_words(words);
        else
            ((LOCAL uint *)to)[turn] = words[0];
    }
}

/* A thread holds two columns of each fragment. The right operand's rows are dealt out so that all of those
 * are adjacent in the output, and leave in one wide store. */
INLINE int column_of_tile_row(uint row) {
    uint fragment = row % WARP_COLUMNS / 8, within = row % 8;
    return (int)(row / WARP_COLUMNS * WARP_COLUMNS + within / 2 * RUN + fragment * 2 + within % 2);
}

/* ---- Multiplying ---- */

#if USES_MMA
INLINE void load_operand(uint *words, LOCAL const uint4 *stage, int row, int chunk) {
    load_fragment(words, stage, row, chunk);
    FOR_UNROLLED (i, ELEMENT == TYPE_float32 ? 4 : 0)
        words[i] = round_to_tf32(words[i]);
}

/* Sixteen of the right's rows, loaded like the left's, are two fragments of columns. */
INLINE void multiply(Accumulator acc[DOWN][ACROSS][4], LOCAL const uint4 *stage, int left_row, int right_row,
                     LOCAL uint *exchange) {
    FOR_REGISTERS (pair, CHUNKS / 2) {
        uint a[DOWN][4], b[ACROSS / 2][4];
        FOR_UNROLLED (i, DOWN)
            load_operand(a[i], stage, left_row + 16 * i, 2 * pair);
        FOR_UNROLLED (j, ACROSS / 2)
            load_operand(b[j], stage, right_row + 16 * j, 2 * pair);
        FOR_REGISTERS (fragment, DOWN * ACROSS) {
            int i = fragment / ACROSS, j = fragment % ACROSS;
            mma(acc[i][j], a[i], b[j / 2][j % 2], b[j / 2][j % 2 + 2], exchange);
        }
    }
}
#else
INLINE void multiply(Accumulator acc[DOWN][ACROSS][4], LOCAL const uint4 *stage, int left_row, int right_row,
                     LOCAL uint *exchange) {
    FOR_ROLLED (chunk, CHUNKS) {
        uint a[4], b[RUN][4];
        FOR_UNROLLED (j, RUN)
            chunk_to_words(stage[swizzled_index(right_row + j / 2 * 8 + LANE % 4 * 2 + j % 2, chunk)], b[j]);
        FOR_UNROLLED (i, 2 * DOWN) {
            chunk_to_words(stage[swizzled_index(left_row + 8 * i + LANE / 4, chunk)], a);
            FOR_UNROLLED (j, RUN) {
                Accumulator *sum = &acc[i / 2][j / 2][i % 2 * 2 + j % 2];
                FOR_UNROLLED (word, 4)
                    *sum = dot_accumulate(*sum, a[word], b[j][word]);
            }
        }
    }
}
#endif

/* ---- The whole ---- */

INLINE void finish_tile(Operands o, Accumulator acc[DOWN][ACROSS][4], int batch, int first_row,
                        int first_column, int rows) {
    FOR_REGISTERS (i, 2 * DOWN) {
        int row = first_row + 8 * i + LANE / 4;
        FOR_REGISTERS (part, RUN / LANES) {
            int column = first_column + LANE % 4 * RUN + part * LANES;
            if (row >= rows || column >= COLUMNS) continue;
            float run[LANES];
            FOR_UNROLLED (lane, LANES) {
                int j = part * LANES + lane;
                run[lane] = (float)acc[i / 2][j / 2][i % 2 * 2 + j % 2];
            }
            finish(o, run, CHANNEL_OF_BATCH(batch) + column,
                   OUT_BATCH(batch) + OUT_ROW(row) + column * o.out.step,
                   RESIDUAL_BATCH(batch) + RESIDUAL_ROW(row) + column * o.residual.step);
        }
    }
}

KERNEL {
    const Operands o = BOUND_OPERANDS;
    SHARED uint4 ring[RING * STAGE_CHUNKS];
    SHARED uint exchange[EXCHANGE_WORDS];

    /* Neighbouring blocks share their rows, and so find them in L2. */
    uint across = DIVIDE_UP(COLUMNS, TILE_COLUMNS), down = DIVIDE_UP((uint)count, TILE_ROWS),
         band = BLOCK / across;
    int batch = IS_BATCHED ? (int)(band / down) : 0;
    int first_row = (int)(band - batch * down) * TILE_ROWS,
        first_column = (int)(BLOCK % across) * TILE_COLUMNS;
    int warp_row = THREAD / 32 % WARPS_DOWN * WARP_ROWS,
        warp_column = THREAD / 32 / WARPS_DOWN * WARP_COLUMNS;

    /* A thread fetches one chunk of several rows. Past the edges it repeats the last, whose results are
     * dropped. */
    int own_row = THREAD / CHUNKS, own_chunk = THREAD % CHUNKS;
    RowSource lefts[LEFT_PASSES], rights[RIGHT_PASSES];
    FOR_REGISTERS (pass, LEFT_PASSES) {
        int row = min(first_row + pass * PASS_ROWS + own_row, count - 1);
        RowSource source = {LEFT_BATCH(batch) + LEFT_ROW(row), ROW_Y(row), ROW_X(row)};
        lefts[pass] = source;
    }
    FOR_REGISTERS (pass, RIGHT_PASSES) {
        int column = min(first_column + column_of_tile_row(pass * PASS_ROWS + own_row), COLUMNS - 1);
        RowSource source = {RIGHT_BATCH(batch) + column * RIGHT_COLUMN, 0, 0};
        rights[pass] = source;
    }

    Accumulator acc[DOWN][ACROSS][4];
    FOR_UNROLLED (i, DOWN * ACROSS * 4)
        acc[i / 4 / ACROSS][i / 4 % ACROSS][i % 4] = 0;

    /* After the barrier, the step to multiply has arrived, and nobody reads the one that is overwritten. */
    FOR_ROLLED (ahead, STEPS + STAGES - 1) {
        await_oldest_copy_group();
        synchronize();
        if (ahead < STEPS) {
            LOCAL uint4 *stage = ring + ahead % RING * STAGE_CHUNKS;
            int depth = (ahead * CHUNKS + own_chunk) * PER_CHUNK;
            FOR_REGISTERS (pass, LEFT_PASSES)
                fetch_chunk(stage + swizzled_index(pass * PASS_ROWS + own_row, own_chunk), o.left, true,
                            lefts[pass], depth);
            FOR_REGISTERS (pass, RIGHT_PASSES)
                if (TILE_COLUMNS >= PASS_ROWS || own_row < TILE_COLUMNS)
                    fetch_chunk(stage + swizzled_index(TILE_ROWS + pass * PASS_ROWS + own_row, own_chunk),
                                o.right, false, rights[pass], depth);
        }
        close_copy_group();
        int step = ahead - (STAGES - 1);
        if (step >= 0)
            multiply(acc, ring + step % RING * STAGE_CHUNKS, warp_row, TILE_ROWS + warp_column, exchange);
    }
    finish_tile(o, acc, batch, first_row + warp_row, first_column + warp_column, count);
}
