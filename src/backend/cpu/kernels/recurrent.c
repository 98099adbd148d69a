/* One step of an LSTM or GRU cell, from the projections of its input and of its state. */
#include "backend/cpu/kernels/plane.h"
#include "backend/cpu/kernels/vec_math.h"

INLINE Vec gate_sum(const CellJob *job, int64_t gate, int64_t i, VecMask mask) {
    int64_t at = gate * job->units + i;
    return vec_load_masked(job->from_inputs + at, mask) + vec_load_masked(job->from_state + at, mask);
}

/* The gates lie in the order input, output, forget, candidate. */
static void lstm(const CellJob *job) {
    EACH_VECTOR(job->units, {
        Vec kept = vec_mul_sigmoid(vec_load_masked(job->memory + i, mask), gate_sum(job, 2, i, mask));
        Vec memory = kept + vec_mul_sigmoid(vec_tanh(gate_sum(job, 3, i, mask)), gate_sum(job, 0, i, mask));
        vec_store_masked(job->memory + i, memory, mask);
        vec_store_masked(job->hidden + i, vec_mul_sigmoid(vec_tanh(memory), gate_sum(job, 1, i, mask)), mask);
    });
}

/* The gates lie in the order update, reset, candidate. */
static void gru(const CellJob *job) {
    EACH_VECTOR(job->units, {
        int64_t at = 2 * job->units + i;
        Vec recalled =
            vec_mul_sigmoid(vec_load_masked(job->from_state + at, mask), gate_sum(job, 1, i, mask));
        Vec candidate = vec_tanh(vec_load_masked(job->from_inputs + at, mask) + recalled);
        Vec change = vec_load_masked(job->hidden + i, mask) - candidate;
        vec_store_masked(job->hidden + i, candidate + vec_mul_sigmoid(change, gate_sum(job, 0, i, mask)),
                         mask);
    });
}

const RecurrentKernels ISA_NAME(recurrent_kernels) = {lstm, gru};
