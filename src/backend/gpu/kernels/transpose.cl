/* A copy whose input runs along the rows of a plane, and whose output along its columns. A block turns a
 * square in shared memory, so that both its loads and its stores are adjacent. */

enum {
    PASS = THREADS / SIDE
};

KERNEL {
    const Operands o = BOUND_OPERANDS;
    SHARED float square[SIDE][SIDE + 1]; /* the spare column spreads a column over all banks */
    uint across = DIVIDE_UP(COLUMNS, SIDE), down = DIVIDE_UP(ROWS, SIDE);
    int plane = (int)(BLOCK / across / down), fast = THREAD % SIDE;
    int top = (int)(BLOCK / across % down) * SIDE, left = (int)(BLOCK % across) * SIDE;
    FOR_UNROLLED (i, SIDE / PASS) {
        int slow = i * PASS + THREAD / SIDE, row = top + fast, column = left + slow;
        if (row < ROWS && column < COLUMNS)
            square[slow][fast] = load(o.in, IN_PLANE(plane) + row * IN_ROW + column * IN_COLUMN);
    }
    synchronize();
    FOR_UNROLLED (i, SIDE / PASS) {
        int slow = i * PASS + THREAD / SIDE, row = top + slow, column = left + fast;
        if (row < ROWS && column < COLUMNS)
            store(o.out, OUT_PLANE(plane) + row * OUT_ROW + column * OUT_COLUMN, square[fast][slow]);
    }
}
