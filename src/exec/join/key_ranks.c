#include "exec/join/key_ranks.h"

#include "base/pool.h"

#define WORDS_PER_TASK (32 * KIB)

typedef struct {
    const vec *keys;
    uint32_t row_count;
    _Atomic uint64_t inverted_lowest, highest;
} range_job;

static void raise_to(_Atomic uint64_t *shared, uint64_t value) {
    for (uint64_t seen = *shared; seen < value && !atomic_compare_exchange_weak(shared, &seen, value);) continue;
}

static fletch_status find_range(void *context, size_t task, UNUSED unsigned worker, UNUSED fletch_error *err) {
    range_job *job = context;
    uint64_t lowest = UINT64_MAX, highest = 0, ranks[DEFAULT_BATCH_ROWS];
    uint32_t end = (uint32_t)MIN((task + 1) * ROWS_PER_TASK, job->row_count);
    for (uint32_t first = (uint32_t)(task * ROWS_PER_TASK); first < end; first += DEFAULT_BATCH_ROWS) {
        const vec part = key_batch_from(job->keys, first, end);
        ranks_of(&part, part.count, ranks);
        FOR_EACH_VALID (&part, i) {
            lowest = MIN(lowest, ranks[i]);
            highest = MAX(highest, ranks[i]);
        }
    }
    raise_to(&job->inverted_lowest, ~lowest);
    raise_to(&job->highest, highest);
    return FLETCH_OK;
}

fletch_status key_range_of(query_env *env, const vec *keys, uint32_t row_count, rank_range *out, fletch_error *err) {
    range_job job = {keys, row_count};
    TRY(pool_for_each(env, key_task_count(row_count), find_range, &job, err));
    *out = (rank_range){~job.inverted_lowest, job.highest};
    return FLETCH_OK;
}

/* Threads that set bits in one bitmap would take its cache lines from each other, so each fills a copy. */
typedef struct {
    key_bits_job job;
    size_t copy_count;
    uint64_t *united, *others; /* The first copy, and the rest. */
} bit_copies;

static fletch_status fill_copy(void *context, size_t index, UNUSED unsigned worker, UNUSED fletch_error *err) {
    const bit_copies *c = context;
    const key_bits_job *job = &c->job;
    uint64_t *words = index ? c->others + (index - 1) * job->word_count : c->united;
    memset(words, 0, job->word_count * sizeof *words);
    uint64_t share = round_up(job->row_count / c->copy_count + 1, DEFAULT_BATCH_ROWS);
    uint32_t end = (uint32_t)MIN((index + 1) * share, job->row_count);
    for (uint64_t first = index * share; first < end; first += DEFAULT_BATCH_ROWS) {
        vec part = key_batch_from(job->keys, (uint32_t)first, end);
        job->set_bits(job->context, &part, (uint32_t)first, words);
    }
    return FLETCH_OK;
}

static fletch_status unite_copies(void *context, size_t task, UNUSED unsigned worker, UNUSED fletch_error *err) {
    const bit_copies c = *(const bit_copies *)context;
    size_t first = task * WORDS_PER_TASK, end = MIN(first + WORDS_PER_TASK, c.job.word_count);
    for (size_t other = 0; other + 1 < c.copy_count; other++)
        for (size_t i = first; i < end; i++) c.united[i] |= c.others[other * c.job.word_count + i];
    return FLETCH_OK;
}

fletch_status key_bits_of(query_env *env, key_bits_job job, arena *mem, uint64_t **out, fletch_error *err) {
    size_t most_copies = MIN(env->settings.thread_count, job.row_count / MAX(2 * job.word_count, ROWS_PER_TASK));
    bit_copies c = {job, MAX(most_copies, 1), *out = arena_alloc(mem, job.word_count * sizeof **out)};
    if (!c.united) return err_nomem(err);
    if (c.copy_count == 1) return fill_copy(&c, 0, 0, err);
    if (!(c.others = mem_alloc(env->budget, (c.copy_count - 1) * job.word_count * sizeof **out))) return err_nomem(err);
    fletch_status status = pool_for_each(env, c.copy_count, fill_copy, &c, err);
    if (status == FLETCH_OK)
        status = pool_for_each(env, (job.word_count + WORDS_PER_TASK - 1) / WORDS_PER_TASK, unite_copies, &c, err);
    mem_free(c.others);
    return status;
}
