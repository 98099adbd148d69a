#include "backend/cpu/methods/methods.h"

/* A unit is one output row. */
static void run_rows(const Step *step, const Queue *queue, int64_t begin, int64_t end, CpuWorker *worker) {
    int64_t height = step->outputs[0].shape.dims[2];
    for (Band band; begin < end; begin += band.end - band.first) {
        band = whole_band(step, queue, begin / height);
        band.first = begin % height;
        band.end = min64(height, band.first + end - begin);
        cpu_method_of(step->tactic)->run_band(step, queue, &band, worker);
    }
}

Status enqueue_bands(const Step *step, Queue *queue) {
    return cpu_parallel(step, queue, run_rows,
                        step->outputs[0].shape.dims[0] * step->outputs[0].shape.dims[2]);
}
