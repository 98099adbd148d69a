#include "runtime/streams/batcher.h"

#include <string.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/os/clock.h"
#include "base/report.h"
#include "passes/batch_independence.h"
#include "passes/pipeline.h"
#include "runtime/plan/ports.h"

enum {
    USUAL_BATCH = 8, /* for an engine that has no maximum */
    BATCH_STEP = 8   /* larger batches are multiples of this, so that their plans stay in the cache */
};

/* ---- Whether a batch gives each item its own answer ---- */

/* A model whose shapes or branches depend on data is beyond the proof. */
static Status keeps_items_apart(const Graph *model, const Tensor *shapes, bool *apart) {
    *apart = false;
    if (graph_has_dynamic_nodes(model)) return INGOT_OK;
    Graph *whole = NULL, *rest = NULL, *item = NULL;
    int64_t count;
    Status status = specialize(model, shapes, &whole, &rest);
    if (status == INGOT_OK && !rest) status = passes_optimize(whole);
    if (status == INGOT_OK && !rest) status = graph_for_one_sample(whole, &item, &count);
    *apart = item != NULL;
    graph_destroy(item);
    graph_destroy(rest);
    graph_destroy(whole);
    return status;
}

static int64_t smallest_batch(const Engine *engine) {
    const Ports *ports = engine_ports(engine);
    int64_t smallest = 1;
    for (size_t i = 0; i < ports->input_count; i++)
        smallest = max64(smallest, ports->inputs[i].min_shape.dims[0]);
    return smallest;
}

static bool starts_with(const Tensor *whole, int64_t items, const Tensor *part, int64_t part_items) {
    Shape shape = whole->shape;
    shape.dims[0] = shape.dims[0] / items * part_items;
    return shape_equal(&shape, &part->shape) && memcmp(whole->data, part->data, tensor_bytes(part)) == 0;
}

/* Items that are kept apart may still be computed with the batch's size. Sample data shows that. */
static Status size_leaves_answers(Engine *engine, Stream *stream, const Tensor *shapes, Region *region,
                                  bool *leaves) {
    size_t count = ingot_engine_input_count(engine);
    int64_t items = shapes[0].shape.dims[0], fewest = smallest_batch(engine);
    if ((*leaves = items == fewest)) return INGOT_OK;
    Tensor *samples = region_copy(region, shapes, count, sizeof(Tensor));
    TRY_ALLOC(samples);
    for (size_t i = 0; i < count; i++) {
        TRY_ALLOC(samples[i].data = region_alloc(region, 1, tensor_bytes(&samples[i])));
        tensor_fill_sample(&samples[i], i + 1);
        for (int64_t j = 0; !type_is_float(samples[i].type) && j < shape_count(&samples[i].shape); j++)
            tensor_set_integer(&samples[i], j, 1 + j % 101); /* zeros would hide a factor */
    }
    TensorList together = {0}, alone = {0};
    Status status = engine_run_on(engine, stream, samples, NULL, &together);
    for (size_t i = 0; i < count; i++)
        samples[i].shape.dims[0] = fewest;
    if (status == INGOT_OK) status = engine_run_on(engine, stream, samples, NULL, &alone);
    *leaves = status == INGOT_OK;
    for (size_t i = 0; *leaves && i < together.count; i++)
        *leaves = starts_with(&together.items[i], items, &alone.items[i], fewest);
    tensor_list_free(&together);
    tensor_list_free(&alone);
    return status;
}

static Status judge(Engine *engine, Stream *stream, const Tensor *shapes, bool *allowed) {
    TRY(keeps_items_apart(engine_engine_def(engine)->model, shapes, allowed));
    Region region = {0};
    Status status = *allowed ? size_leaves_answers(engine, stream, shapes, &region, allowed) : INGOT_OK;
    region_free(&region);
    return status;
}

static uint64_t hash_shapes(const Tensor *tensors, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_bytes(tensors[i].shape.dims, (size_t)tensors[i].shape.rank * sizeof(int64_t), hash);
    return hash;
}

static bool recall(Batcher *batcher, uint64_t shapes, bool *allowed) {
    bool found = false;
    pthread_mutex_lock(&batcher->lock);
    for (size_t i = 0; !found && i < batcher->verdict_count && i < BATCHER_VERDICTS; i++)
        if ((found = batcher->verdicts[i].shapes == shapes)) *allowed = batcher->verdicts[i].allowed;
    pthread_mutex_unlock(&batcher->lock);
    return found;
}

static Status allows(Batcher *batcher, Engine *engine, Stream *stream, const Tensor *shapes, bool *allowed) {
    uint64_t hash = hash_shapes(shapes, ingot_engine_input_count(engine));
    if (recall(batcher, hash, allowed)) return INGOT_OK;
    TRY(judge(engine, stream, shapes, allowed));
    pthread_mutex_lock(&batcher->lock);
    size_t slot = batcher->verdict_count++ % BATCHER_VERDICTS;
    batcher->verdicts[slot].shapes = hash;
    batcher->verdicts[slot].allowed = *allowed;
    pthread_mutex_unlock(&batcher->lock);
    if (!*allowed)
        report_warning("calls run one by one instead of in batches of %s: Ingot cannot prove that this model "
                       "gives each item of a batch the answer that it gets alone",
                       SHAPE_TEXT(&shapes[0].shape));
    return INGOT_OK;
}

/* ---- Starting ---- */

void batcher_init(Batcher *batcher) {
    *batcher = (Batcher){.max_batch = 1};
    pthread_mutex_init(&batcher->lock, NULL);
}

void batcher_destroy(Batcher *batcher) {
    pthread_mutex_destroy(&batcher->lock);
}

static int64_t largest_batch(const Ports *ports) {
    int64_t largest = ports->input_count ? NO_MAXIMUM : 1;
    for (size_t i = 0; i < ports->input_count; i++)
        largest = min64(largest, ports->inputs[i].max_shape.rank ? ports->inputs[i].max_shape.dims[0] : 1);
    return largest;
}

static Status try_opt_shapes(Batcher *batcher, Engine *engine, Stream *stream, int64_t items, bool *allowed) {
    const Ports *ports = engine_ports(engine);
    Tensor *shapes = memory_alloc(ports->input_count, sizeof(Tensor));
    TRY_ALLOC(shapes);
    Status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < ports->input_count; i++) {
        shapes[i] = (Tensor){ports->inputs[i].type, ports->inputs[i].opt_shape};
        shapes[i].shape.dims[0] = items;
        status = shape_check(&shapes[i].shape);
    }
    if (status == INGOT_OK) status = allows(batcher, engine, stream, shapes, allowed);
    memory_free(shapes);
    return status;
}

Status batcher_start(Batcher *batcher, Engine *engine, Stream *stream, const ingot_load_options *options) {
    int64_t wanted = options->max_batch, largest = largest_batch(engine_ports(engine));
    if (wanted == 1 || (wanted == 0 && options->batch_wait_ms == 0)) return INGOT_OK;
    if (wanted == 0) wanted = largest == NO_MAXIMUM ? USUAL_BATCH : max64(largest, 2);
    if (wanted > largest)
        return FAIL(INGOT_BAD_OPTION,
                    "calls cannot be batched by %lld, because the engine's largest batch is %lld; build it "
                    "with --batch 1,%lld",
                    (long long)wanted, (long long)largest, (long long)wanted);
    bool allowed = true;
    Status status = try_opt_shapes(batcher, engine, stream, max64(wanted, smallest_batch(engine)), &allowed);
    /* Otherwise a guessed size does not suit the model, and the first real batch is judged instead. */
    if (status == INGOT_OUT_OF_MEMORY || status == INGOT_CANCELLED) return status;
    if (status == INGOT_OK && !allowed) return INGOT_OK;
    batcher->max_batch = (int)wanted;
    batcher->wait_ms = options->batch_wait_ms;
    return INGOT_OK;
}

/* ---- Choosing ---- */

static const Feed *feed_of(const Job *job, size_t input) {
    return job->feeds && job->feeds[input].frame_count ? &job->feeds[input] : NULL;
}

bool batcher_takes(const Batcher *batcher, const Job *job) {
    bool single = batcher->max_batch > 1 && !job->on_device;
    for (size_t i = 0; single && i < ingot_engine_input_count(job->engine); i++) {
        const Feed *feed = feed_of(job, i);
        const Shape *shape = &job->inputs[i].shape;
        single =
            feed ? feed->frame_count == 1 && shape->rank == 4 : shape->dims[0] == 1 && shape_count(shape);
    }
    return single;
}

bool jobs_fit_together(const Job *a, const Job *b) {
    for (size_t i = 0; i < ingot_engine_input_count(a->engine); i++)
        if (!shape_equal(&a->inputs[i].shape, &b->inputs[i].shape)) return false;
    return true;
}

int batcher_size(const Batcher *batcher, int waiting) {
    if (waiting >= batcher->max_batch) return batcher->max_batch;
    return waiting > BATCH_STEP ? waiting - waiting % BATCH_STEP : waiting;
}

/* ---- Running ---- */

/* Items beyond the jobs are copies of the first. */
static void gather_input(const Batch *batch, size_t index, const Tensor *input, Pool *pool, void *scratch) {
    size_t bytes = tensor_bytes(input) / (size_t)batch->items;
    char *item = input->data;
    for (const Job *job = batch->jobs; job; job = job->next, item += bytes) {
        if (feed_of(job, index))
            preprocess_run(&job->feeds[index].job, pool, scratch, item);
        else
            memcpy(item, job->inputs[index].data, bytes);
    }
    for (int64_t i = batch->count; i < batch->items; i++, item += bytes)
        memcpy(item, input->data, bytes);
}

static Status gather(const Batch *batch, Tensor *inputs, size_t count, Stream *stream) {
    size_t scratch_bytes = 0;
    for (size_t i = 0; i < count; i++)
        for (const Job *job = batch->jobs; job; job = job->next) {
            const Feed *feed = feed_of(job, i);
            size_t needed =
                feed ? preprocess_scratch_bytes(&feed->job, pool_threads(stream_pool(stream))) : 0;
            if (needed > scratch_bytes) scratch_bytes = needed;
        }
    void *scratch;
    TRY(stream_stage(stream, inputs, count, scratch_bytes, &scratch));
    for (size_t i = 0; i < count; i++)
        gather_input(batch, i, &inputs[i], stream_pool(stream), scratch);
    return INGOT_OK;
}

static bool is_all_frames(const Batch *batch, size_t inputs) {
    for (const Job *job = batch->jobs; job; job = job->next)
        for (size_t i = 0; i < inputs; i++)
            if (!feed_of(job, i)) return false;
    return true;
}

static Preprocess job_of_item(const void *context, size_t input, size_t item) {
    const Batch *batch = context;
    const Job *job = batch->jobs;
    for (size_t i = 0; item < (size_t)batch->count && i < item; i++)
        job = job->next;
    return job->feeds[input].job;
}

Status batch_run(Batcher *batcher, Batch *batch, Stream *stream) {
    Job *first = batch->jobs;
    size_t count = ingot_engine_input_count(first->engine);
    batch->items = max64(batch->count, smallest_batch(first->engine));
    Tensor *inputs = region_copy(&first->region, first->inputs, count, sizeof(Tensor));
    TRY_ALLOC(inputs);
    for (size_t i = 0; i < count; i++) {
        inputs[i].shape.dims[0] = batch->items;
        inputs[i].data = NULL;
    }
    TRY(ports_check(engine_ports(first->engine), inputs, count, false));
    bool allowed;
    TRY(allows(batcher, first->engine, stream, inputs, &allowed));
    if (!allowed) return FAIL(INGOT_UNSUPPORTED, "these calls cannot be batched");
    batch->started_ms = clock_ms();
    bool offloads = engine_offloads_recipes(first->engine) && is_all_frames(batch, count);
    if (!offloads) TRY(gather(batch, inputs, count, stream));
    batch->preprocess_ms = clock_ms() - batch->started_ms;
    RunOptions options = {.frames = offloads ? &(FrameSource){job_of_item, batch} : NULL};
    TRY(engine_run_on(first->engine, stream, inputs, &options, &batch->outputs));
    batch->inference_ms = clock_ms() - batch->started_ms - batch->preprocess_ms;
    return INGOT_OK;
}

/* Alone, a frame fills the engine's smallest batch with copies of itself, so its outputs repeat too. */
Status batch_result(const Batch *batch, const Job *job, int index, ingot_result **result) {
    size_t count = batch->outputs.count;
    int64_t copies = job->inputs[0].shape.dims[0];
    TRY(result_create(job->bound, count, result));
    (*result)->started_ms = batch->started_ms;
    (*result)->preprocess_ms = batch->preprocess_ms;
    (*result)->inference_ms = batch->inference_ms;
    for (size_t i = 0; i < count; i++) {
        const Tensor *whole = &batch->outputs.items[i];
        size_t bytes = tensor_bytes(whole) / (size_t)batch->items;
        Tensor own = {whole->type, whole->shape};
        own.shape.dims[0] = own.shape.dims[0] / batch->items * copies;
        TRY_IN(outputs_add(&(*result)->outputs, own, job->bound), "output '%s'",
               ingot_engine_output(job->engine, i)->name);
        for (size_t copy = 0; copy < (size_t)copies; copy++)
            memcpy((char *)(*result)->outputs.items[i].data + copy * bytes,
                   (const char *)whole->data + (size_t)index * bytes, bytes);
    }
    return INGOT_OK;
}
