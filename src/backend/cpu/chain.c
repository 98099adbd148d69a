/* A layer with few channels on a large map does little arithmetic for each byte, and the map is too large for
 * L2. Run layer by layer, such a network mostly waits for memory. In a chain, the layers take turns instead:
 * each makes just the rows that the next needs for its next band, in a ring that stays in the cache.
 *
 * Each thread runs the whole chain for its share of the last layer's rows, with rings of its own, so there is
 * no barrier inside. Where shares meet, both threads compute the rows that their windows have in common.
 * Every pixel is computed as it would be alone, so chaining never changes a result. */
#include "backend/cpu/chain.h"

#include "backend/cpu/methods/conv.h"
#include "base/os/clock.h"

enum {
    MIN_BAND_PIXELS = 48, /* fewer would leave too many tiles partly filled */
    MAX_BAND_ROWS = 8
};

typedef struct Link {
    const Step *step;
    WindowAxis y;
    int64_t band_rows, ring_rows; /* of its output: made at a time, and kept */
    size_t ring_at;               /* among the thread's rings */
} Link;

typedef struct LayerChain {
    Link links[MAX_CHAINED_STEPS];
    int length;
    double *busy_ms; /* of the first thread in each link; may be NULL */
} LayerChain;

static int64_t output_row_bytes(const Step *step) {
    const View *out = &step->outputs[0];
    return out->shape.dims[1] * out->shape.dims[3] * (int64_t)ingot_type_size(out->type);
}

static int64_t weight_bytes(const Step *step) {
    return node_input(step->node, 1) ? (int64_t)tensor_bytes(&node_input(step->node, 1)->tensor) : 0;
}

/* Sizes the rings for bands of that height from the last link; returns what the chain then keeps in the
 * cache. */
static int64_t size_rings(LayerChain *chain, int64_t band_rows) {
    size_t bytes = 0;
    int64_t weights = 0, ring_rows = band_rows;
    for (int i = chain->length - 1; i >= 0; i--) {
        Link *link = &chain->links[i];
        if (ring_rows > link->y.output) return INT64_MAX;
        link->band_rows = band_rows;
        link->ring_rows = ring_rows;
        link->ring_at = carve(&bytes, ring_rows * output_row_bytes(link->step), 1);
        weights += weight_bytes(link->step);
        ring_rows = window_reach(&link->y, band_rows);
        band_rows *= link->y.stride;
    }
    return (int64_t)bytes + weights;
}

static int64_t rows_per_thread(const Link *link, int threads) {
    return divide_up(link->step->outputs[0].shape.dims[0] * link->y.output, threads);
}

/* Whether, for its share of the last link, a thread would overrun its share of another by a quarter. */
static bool repeats_much(const LayerChain *chain, int threads) {
    int64_t rows = rows_per_thread(&chain->links[chain->length - 1], threads);
    for (int i = chain->length - 1; i > 0; i--) {
        rows = window_reach(&chain->links[i].y, rows);
        if (rows > rows_per_thread(&chain->links[i - 1], threads) * 5 / 4) return true;
    }
    return false;
}

/* Takes the tallest band that leaves L2 half empty, or else the shortest. Rings that spill a little still
 * beat whole maps; false if they would spill much. */
static bool choose_band(LayerChain *chain, int threads) {
    if (repeats_much(chain, threads)) return false;
    const Link *last = &chain->links[chain->length - 1];
    int64_t width = last->step->outputs[0].shape.dims[3], room = (int64_t)cpu_ring_bytes(), bytes = INT64_MAX;
    for (int64_t rows = MAX_BAND_ROWS; rows * width >= MIN_BAND_PIXELS && bytes > room / 2; rows /= 2)
        if (2 * rows <= rows_per_thread(last, threads)) bytes = size_rings(chain, rows);
    return bytes != INT64_MAX && bytes <= room;
}

/* ---- Choosing chains, before there are tactics ---- */

/* Leaves out dense 3x3 float convolutions at stride 1, which gain more from Winograd's method. In INT8 that
 * wins only sometimes, and then cuts the chain as it runs. */
static bool find_link(const Step *step, Link *link) {
    Conv2d conv;
    Window window;
    if (step->outputs[0].shape.rank != 4 || !view_allows(&step->outputs[0], PIXELS)) return false;
    if (pooling_from_node(step->node, &window)) {
        *link = (Link){step, window.axes[0]};
        return true;
    }
    if (!cpu_conv_from_node(step->node, &conv) || batch_is_row(step, &conv)) return false;
    *link = (Link){step, conv.y};
    return conv.quantized || conv.y.kernel != 3 || conv.y.stride != 1 || conv2d_is_depthwise(&conv) ||
           conv.in_channels <= MAX_STEM_CHANNELS;
}

static int64_t map_bytes(const Step *step) {
    return step->outputs[0].shape.dims[2] * output_row_bytes(step);
}

/* A small map gains nothing from a ring, and one with gaps between its pixels would not fit its own. */
static bool wants_ring(const Step *step) {
    return map_bytes(step) > (int64_t)machine()->l2_bytes / 2 &&
           view_pixel_stride(&step->outputs[0]) == step->outputs[0].shape.dims[1];
}

/* Where a chain must be cut, that is done at its smallest map, which then goes through memory. The first map
 * does not count, since a cut there would leave no chain. */
size_t cpu_chain_length(const Step *steps, size_t available) {
    LayerChain chain;
    size_t length = 0, smallest = 0;
    for (; length < available && find_link(&steps[length], &chain.links[length]); length++) {
        chain.length = (int)length + 1;
        if (!choose_band(&chain, 1)) return smallest + 1;
        if (!wants_ring(&steps[length])) return length + 1;
        if (smallest == 0 || map_bytes(&steps[length]) <= map_bytes(&steps[smallest])) smallest = length;
    }
    return length == MAX_CHAINED_STEPS || length == 0 ? smallest + 1 : length;
}

/* ---- Running them ---- */

/* The real input rows under some rows of output. */
static Span rows_under(const WindowAxis *y, Span rows) {
    int64_t end = rows.end > 0 ? clamp64(window_reach(y, rows.end) - y->pad_begin, 0, y->input) : 0;
    return (Span){clamp64(rows.begin * y->stride - y->pad_begin, 0, end), end};
}

/* One thread's progress down one sample. */
typedef struct ChainCursor {
    const LayerChain *chain;
    const Queue *queue;
    CpuWorker *worker;
    int64_t sample, done[MAX_CHAINED_STEPS]; /* each link's next row */
} ChainCursor;

/* Link `i`'s ring, as it is once row `latest` of `wanted` is in it. Where the reader's windows do not
 * overlap, no row is kept, and each band starts at the front. */
static RowBuffer ring_of(const ChainCursor *cursor, int i, Span wanted, int64_t latest) {
    const Link *link = &cursor->chain->links[i];
    int64_t count = link->ring_rows;
    bool keeps_rows = window_reach(&link[1].y, 1) > link[1].y.stride;
    return (RowBuffer){cpu_rings(cursor->queue, cursor->worker->thread) + link->ring_at,
                       output_row_bytes(link->step), count,
                       keeps_rows ? latest / count * count : wanted.begin};
}

static void run_band(const ChainCursor *cursor, int i, const Band *band) {
    const Step *step = cursor->chain->links[i].step;
    double *busy_ms = cursor->worker->thread == 0 ? cursor->chain->busy_ms : NULL;
    if (busy_ms) busy_ms[i] -= clock_ms();
    cpu_method_of(step->tactic)->run_band(step, cursor->queue, band, cursor->worker);
    if (busy_ms) busy_ms[i] += clock_ms();
}

/* Makes those of link `i`'s `wanted` rows that are new, each band after the rows that it reads. */
static void make_rows(ChainCursor *cursor, int i, Span wanted) {
    const Link *link = &cursor->chain->links[i];
    Band band = whole_band(link->step, cursor->queue, cursor->sample);
    band.warm_in = i > 0;
    band.warm_out = i + 1 < cursor->chain->length;
    for (band.first = max64(wanted.begin, cursor->done[i]); band.first < wanted.end;) {
        int64_t end = cursor->done[i] = min64(band.first + link->band_rows, wanted.end);
        if (band.warm_in) {
            Span inputs = rows_under(&link->y, (Span){band.first, end});
            make_rows(cursor, i - 1, inputs);
            band.in = ring_of(cursor, i - 1, inputs, inputs.end - 1);
        }
        for (; band.first < end; band.first = band.end) {
            if (band.warm_out) band.out = ring_of(cursor, i, wanted, band.first);
            band.end = min64(end, band.out.origin + band.out.count);
            run_band(cursor, i, &band);
        }
    }
}

/* A unit is one band of the last link. The worker `holds` the unit that its rings are ready for. */
static void run_bands(const Step *step, const Queue *queue, int64_t begin, int64_t end, CpuWorker *worker) {
    const LayerChain *chain = step->state;
    const Link *last = &chain->links[chain->length - 1];
    int64_t per_sample = divide_up(last->y.output, last->band_rows);
    for (int64_t unit = begin; unit < end; worker->holds = ++unit) {
        int64_t first = unit % per_sample * last->band_rows;
        ChainCursor cursor = {chain, queue, worker, unit / per_sample};
        Span made = {0, worker->holds == unit ? first : 0};
        for (int i = chain->length - 1; i >= 0; made = rows_under(&chain->links[i--].y, made))
            cursor.done[i] = made.end;
        make_rows(&cursor, chain->length - 1, (Span){first, min64(first + last->band_rows, last->y.output)});
    }
}

/* The arena keeps a whole chain's input and output apart, but maps inside it may share memory. */
static bool overwrites_input(const LayerChain *chain, const Schedule *schedule) {
    const Buffer *in = &schedule->buffers.items[chain->links[0].step->inputs[0].buffer],
                 *out = &schedule->buffers.items[chain->links[chain->length - 1].step->outputs[0].buffer];
    return in != out && in->kind == BUFFER_ARENA && out->kind == BUFFER_ARENA &&
           in->place < out->place + out->bytes && out->place < in->place + in->bytes;
}

/* The longest chain that starts at `steps`, given their tactics and the threads; or that step alone. */
static LayerChain chain_at(const Step *steps, const Queue *queue) {
    LayerChain chain = {.length = 0};
    for (const Step *step = steps; steps->leads_next && (step == steps || step[-1].leads_next); step++) {
        if (!cpu_method_of(step->tactic)->run_band || !find_link(step, &chain.links[chain.length])) break;
        chain.length++;
    }
    while (chain.length > 1 &&
           (overwrites_input(&chain, cpu_schedule(queue)) || !choose_band(&chain, cpu_threads(queue))))
        chain.length--;
    return chain.length > 1 ? chain : (LayerChain){{{steps}}, 1};
}

static Status run_chain(const LayerChain *chain, Queue *queue) {
    const Link *last = &chain->links[chain->length - 1];
    if (chain->length == 1) return last->step->tactic->method->enqueue(last->step, queue);
    Step whole = {.state = chain};
    for (const Link *link = chain->links; link <= last; link++) {
        if (link->step->cost.thread_bytes > whole.cost.thread_bytes) whole.cost = link->step->cost;
        whole.work += link->step->work;
    }
    return cpu_parallel(&whole, queue, run_bands,
                        last->step->outputs[0].shape.dims[0] * divide_up(last->y.output, last->band_rows));
}

/* The links share the chain's time as they shared the first thread's. */
static Status time_chain(LayerChain *chain, Queue *queue, double *times_ms) {
    const double tick_ms = 1e-6; /* for a thread that had no turn */
    double busy_ms[MAX_CHAINED_STEPS] = {0}, total_ms = 0, start_ms = clock_ms();
    LayerChain timed = *chain;
    timed.busy_ms = busy_ms;
    TRY(run_chain(&timed, queue));
    double wall_ms = clock_ms() - start_ms;
    for (int i = 0; i < chain->length; i++)
        total_ms += busy_ms[i] + tick_ms;
    for (int i = 0; i < chain->length; i++)
        times_ms[i] += wall_ms * (busy_ms[i] + tick_ms) / total_ms;
    return INGOT_OK;
}

Status cpu_queue_run(Queue *queue, double *times_ms) {
    const Schedule *schedule = cpu_schedule(queue);
    for (size_t i = 0; i < schedule->steps.count;) {
        LayerChain chain = chain_at(&schedule->steps.items[i], queue);
        TRY(times_ms ? time_chain(&chain, queue, times_ms + i) : run_chain(&chain, queue));
        /* Steps on the pool count their own work, and not every reference kernel does. */
        const Step *first = chain.links[0].step;
        if (first->tactic->method->is_reference && cancelled_after(first->work)) return check_abandoned();
        i += (size_t)chain.length;
    }
    return INGOT_OK;
}
