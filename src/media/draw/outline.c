#include "media/draw/outline.h"

#include <math.h>

enum {
    JOINS_TRIED = 1024 /* for each loop, which bounds the work on a mask that is all specks */
};

/* The corners form a ring, into which each loop is spliced. */
typedef struct RingVertex {
    Point at;
    size_t next;
} RingVertex;

typedef struct ContourTracer {
    const ingot_mask *mask;
    bool *followed; /* for each pixel: its top edge is part of a loop already */
    LIST(RingVertex) ring;
} ContourTracer;

static bool is_on(const ingot_mask *mask, int64_t x, int64_t y) {
    return x >= 0 && y >= 0 && x < mask->width && y < mask->height && mask->pixels[y * mask->width + x];
}

static Status append(ContourTracer *tracer, Point at) {
    RingVertex corner = {at, tracer->ring.count + 1};
    return LIST_PUSH(&tracer->ring, corner);
}

/* Walks between the pixels with the object on its right, from the top left corner of one back to there. */
static Status follow_loop(ContourTracer *tracer, int64_t start_x, int64_t start_y) {
    /* For east, south, west and north: a step, and where the pixel ahead on the right lies. That on the left
     * is the previous heading's. */
    static const int step[4][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    static const int ahead[4][2] = {{0, 0}, {-1, 0}, {-1, -1}, {0, -1}};
    const ingot_mask *mask = tracer->mask;
    int64_t x = start_x, y = start_y;
    int heading = 0;
    do {
        if (heading == 0) tracer->followed[y * mask->width + x] = true;
        x += step[heading][0];
        y += step[heading][1];
        int left = (heading + 3) % 4, before = heading;
        if (!is_on(mask, x + ahead[heading][0], y + ahead[heading][1]))
            heading = (heading + 1) % 4;
        else if (is_on(mask, x + ahead[left][0], y + ahead[left][1]))
            heading = left;
        if (heading != before) TRY(append(tracer, (Point){(float)(mask->left + x), (float)(mask->top + y)}));
    } while (x != start_x || y != start_y || heading != 0);
    return INGOT_OK;
}

/* Leaves the ring at a corner near the loop that starts at `first`, goes round the loop, and comes back. */
static Status splice_loop(ContourTracer *tracer, size_t first) {
    RingVertex *corners = tracer->ring.items;
    Point entry = corners[first].at;
    size_t nearest = 0;
    float least = INFINITY;
    for (size_t i = 0; i < first; i += first / JOINS_TRIED + 1) {
        float distance = fabsf(corners[i].at.x - entry.x) + fabsf(corners[i].at.y - entry.y);
        if (distance < least) least = distance, nearest = i;
    }
    RingVertex departure = corners[nearest];
    corners[nearest].next = first;
    TRY(append(tracer, entry));
    return LIST_PUSH(&tracer->ring, departure);
}

static void tracer_free(ContourTracer *tracer) {
    memory_free(tracer->followed);
    LIST_FREE(&tracer->ring);
}

/* Every loop, around a part or a hole, runs along the top of some pixel. */
Status mask_outline(const ingot_mask *mask, Polygon *polygon) {
    SCOPED(tracer_free) ContourTracer tracer = {mask};
    TRY_ALLOC(tracer.followed =
                  memory_alloc_zeroed((size_t)mask->height * (size_t)mask->width, sizeof(bool)));
    for (int64_t y = 0; y < mask->height; y++)
        for (int64_t x = 0; x < mask->width; x++) {
            if (!is_on(mask, x, y) || is_on(mask, x, y - 1) || tracer.followed[y * mask->width + x]) continue;
            size_t first = tracer.ring.count;
            TRY(follow_loop(&tracer, x, y));
            if (first)
                TRY(splice_loop(&tracer, first));
            else
                tracer.ring.items[tracer.ring.count - 1].next = 0;
        }
    for (size_t i = 0, at = 0; i < tracer.ring.count; i++, at = tracer.ring.items[at].next)
        TRY(LIST_PUSH(polygon, tracer.ring.items[at].at));
    return INGOT_OK;
}
