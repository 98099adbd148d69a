#include "base/os/pool.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/cancel.h"
#include "base/memory.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

/* Long enough to bridge a serial step inside a run; waking a sleeper costs about a twentieth of this. */
#define SPIN_LIMIT_MS 1.0
/* A longer wait suggests more threads than cores. Yielding sooner would, on a busy machine, give away a whole
 * time slice at every step. */
#define YIELD_AFTER_MS 0.2
/* One that yields may last a whole time slice. */
#define WORK_OF_A_SPIN (1 << 20)

#if defined(__x86_64__)
#include <xmmintrin.h>
#define FLUSH_DENORMALS 0x8040u /* flush-to-zero and denormals-are-zero */
#define get_float_mode() _mm_getcsr()
#define set_float_mode(mode) _mm_setcsr((unsigned)(mode))
#define spin_hint() _mm_pause()
#elif defined(__aarch64__)
#define FLUSH_DENORMALS (1u << 24)
static uint64_t get_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
#define set_float_mode(mode) __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(mode)))
#define spin_hint() __asm__ volatile("yield")
#else
#define FLUSH_DENORMALS 0u
#define get_float_mode() 0u
#define set_float_mode(mode) ((void)(mode))
#define spin_hint() ((void)0)
#endif

/* A thread's share of the current job, on a cache line of its own. */
typedef struct PoolWorker {
    _Alignas(MEMORY_ALIGNMENT) _Atomic int64_t next_task;
    int64_t end_task;
    Pool *pool;
    pthread_t thread;
} PoolWorker;

/* The driver never waits for a worker that has not arrived: it closes the job once no task is left, and then
 * waits only for those that are `inside`. So a sleeping or descheduled worker costs nothing but its help. */
struct Pool {
    _Alignas(MEMORY_ALIGNMENT) atomic_uint job; /* odd while a job is open */
    atomic_bool resting, stopping;
    atomic_bool cancelled; /* the driver's work is, and so is that of the workers */
    PoolTask run;
    void *context;
    _Alignas(MEMORY_ALIGNMENT) atomic_int inside;
    _Alignas(MEMORY_ALIGNMENT) atomic_int sleepers;
    int threads, started; /* both count the driver */
    bool launched;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    PoolWorker workers[];
};

static void take_tasks(Pool *pool, int thread) {
    for (int i = 0; i < pool->threads; i++) {
        PoolWorker *owner = &pool->workers[(thread + i) % pool->threads];
        for (int64_t task;
             owner->next_task < owner->end_task && (task = owner->next_task++) < owner->end_task;)
            pool->run(pool->context, task, thread);
    }
}

static bool has_news(Pool *pool, unsigned last_job) {
    unsigned job = pool->job;
    return (job % 2 == 1 && job != last_job) || pool->stopping;
}

/* One turn of a busy wait that began at `start_ms`; returns how long it has lasted. */
static double spin(double start_ms) {
    spin_hint();
    double waited_ms = clock_ms() - start_ms;
    if (waited_ms > YIELD_AFTER_MS) sched_yield();
    return waited_ms;
}

static void wait_for_news(Pool *pool, unsigned last_job) {
    for (double start_ms = clock_ms(); !pool->resting && spin(start_ms) < SPIN_LIMIT_MS;)
        if (has_news(pool, last_job)) return;
    pthread_mutex_lock(&pool->lock);
    pool->sleepers++;
    if (!has_news(pool, last_job)) pthread_cond_wait(&pool->wake, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
    PoolWorker *worker = argument;
    Pool *pool = worker->pool;
    set_float_mode(get_float_mode() | FLUSH_DENORMALS);
    cancel_follow_flag(&pool->cancelled);
    for (unsigned last_job = 0; !pool->stopping; wait_for_news(pool, last_job)) {
        pool->inside++;
        unsigned job = pool->job;
        if (job % 2 == 1) {
            take_tasks(pool, (int)(worker - pool->workers));
            last_job = job;
        }
        pool->inside--;
    }
    return NULL;
}

/* If the system refuses a thread, the others take over its share. */
static void launch(Pool *pool) {
    for (; pool->started < pool->threads; pool->started++) {
        PoolWorker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        if (thread_start(&worker->thread, work, worker) != 0) break;
    }
    pool->launched = true;
}

static void wake_all(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

static void run_shared(Pool *pool, PoolTask run, void *context, int64_t count) {
    if (!pool->launched) launch(pool);
    pool->run = run;
    pool->context = context;
    for (int i = 0; i < pool->threads; i++) {
        atomic_store_explicit(&pool->workers[i].next_task, count * i / pool->threads, memory_order_relaxed);
        pool->workers[i].end_task = count * (i + 1) / pool->threads;
    }
    atomic_store_explicit(&pool->resting, false, memory_order_relaxed);
    atomic_store_explicit(&pool->cancelled, false, memory_order_relaxed);
    pool->job++;
    if (pool->sleepers > 0) wake_all(pool);
    take_tasks(pool, 0);
    pool->job++;
    for (double start_ms = clock_ms(); pool->inside > 0;)
        if (spin(start_ms) > SPIN_LIMIT_MS && cancelled_after(WORK_OF_A_SPIN)) pool->cancelled = true;
}

void pool_run(Pool *pool, PoolTask run, void *context, int64_t count) {
    uint64_t mode = get_float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    if (pool_threads(pool) > 1 && count > 1) {
        run_shared(pool, run, context, count);
    } else {
        for (int64_t task = 0; task < count; task++)
            run(context, task, 0);
    }
    set_float_mode(mode);
}

void pool_rest(Pool *pool) {
    if (pool) pool->resting = true;
}

int pool_threads(const Pool *pool) {
    return pool ? pool->threads : 1;
}

Status pool_create(int threads, Pool **created) {
    if (threads < 1 || threads > POOL_MAX_THREADS)
        return FAIL(INGOT_BAD_OPTION, "threads must be between 1 and %d, not %d", POOL_MAX_THREADS, threads);
    Pool *pool = memory_alloc_zeroed(1, sizeof(Pool) + (size_t)threads * sizeof(PoolWorker));
    TRY_ALLOC(pool);
    pool->threads = threads;
    pool->started = 1;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    *created = pool;
    return INGOT_OK;
}

void pool_destroy(Pool *pool) {
    if (!pool) return;
    pool->stopping = true;
    wake_all(pool);
    for (int i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    memory_free(pool);
}
