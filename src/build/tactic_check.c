#include "build/tactic_check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Status check_run(const StepInPlace *place, const Candidate *candidate, Tensor *result) {
    const DeviceCalls *calls = candidate->tactic->device->calls;
    const View *output = &place->step->outputs[0];
    *result = (Tensor){output->type, output->shape};
    TRY_ALLOC(result->data = memory_alloc(1, tensor_bytes(result)));
    TRY(step_prepare(place->step, candidate));
    TRY(calls->begin(place->queue, place->schedule, place->inputs, place->outputs,
                     0)); /* the workspace may grow */
    TRY(calls->write(place->queue, output, memset(result->data, 0xff, tensor_bytes(result))));
    TRY(candidate->tactic->method->enqueue(place->step, place->queue));
    TRY(calls->wait(place->queue));
    return calls->read(place->queue, output, result->data);
}

static double code_error(const uint8_t *actual, const uint8_t *expected, int64_t count) {
    int64_t off = 0;
    for (int64_t i = 0; i < count; i++) {
        if (abs(actual[i] - expected[i]) > 1) return INFINITY;
        off += actual[i] != expected[i];
    }
    return off ? CHECK_TOLERANCE * (double)off / (double)count : 0;
}

double check_error(const Tensor *actual, const Tensor *expected) {
    if (expected->type == INGOT_UINT8)
        return code_error(actual->data, expected->data, shape_count(&expected->shape));
    if (!type_is_float(expected->type))
        return memcmp(actual->data, expected->data, tensor_bytes(expected)) == 0 ? 0 : INFINITY;
    double error = 0, magnitude = 1e-6; /* the floor forgives an approximation's absolute error near zero */
    for (int64_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        double got = tensor_get_real(actual, i), wanted = tensor_get_real(expected, i);
        if (!isfinite(wanted)) continue;
        if (!isfinite(got)) return INFINITY;
        if (fabs(got - wanted) > error) error = fabs(got - wanted);
        if (fabs(wanted) > magnitude) magnitude = fabs(wanted);
    }
    return error / magnitude;
}
