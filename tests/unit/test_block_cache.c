/* The cache of freed blocks, its thread, and the allocator's use of it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/block_cache.h"
#include "base/mem.h"

#define AN_HOUR_NS UINT64_C(3600000000000)

static atomic_size_t given_back_bytes;
static char blocks[3];

static void note_given_back(UNUSED void *start, size_t size_bytes, UNUSED bool is_idle) {
    given_back_bytes += size_bytes;
}

static void *take(block_cache *cache, size_t size_bytes) { return block_cache_take(cache, &size_bytes); }

static void a_block_serves_a_request_that_it_nearly_fits(UNUSED void **state) {
    block_cache cache = {note_given_back, AN_HOUR_NS};
    block_cache_put(&cache, &blocks[0], 110, 1000);
    block_cache_put(&cache, &blocks[1], 120, 1000);
    assert_null(take(&cache, 121));
    assert_null(take(&cache, 50));
    size_t size_bytes = 100;
    assert_ptr_equal(block_cache_take(&cache, &size_bytes), &blocks[0]);
    assert_int_equal(size_bytes, 110);
    assert_ptr_equal(take(&cache, 100), &blocks[1]);
    assert_null(take(&cache, 100));
    block_cache_close(&cache);
}

static void the_oldest_blocks_make_room(UNUSED void **state) {
    block_cache cache = {note_given_back, AN_HOUR_NS};
    given_back_bytes = 0;
    for (size_t i = 0; i < 3; i++) block_cache_put(&cache, &blocks[i], 100 + i, 250);
    assert_int_equal(given_back_bytes, 100);
    block_cache_shrink(&cache, 150);
    assert_int_equal(given_back_bytes, 201);
    block_cache_close(&cache);
    assert_int_equal(given_back_bytes, 303);
    block_cache_put(&cache, &blocks[0], 100, 250);
    assert_int_equal(given_back_bytes, 403);
}

static void unused_blocks_go_back_by_themselves(UNUSED void **state) {
    block_cache cache = {note_given_back, 1000000};
    given_back_bytes = 0;
    for (size_t round = 1; round <= 3; round++) {
        block_cache_put(&cache, &blocks[0], 100, 1000);
        for (int waited_ms = 0; given_back_bytes < 100 * round && waited_ms < 30000; waited_ms++) usleep(1000);
        assert_int_equal(given_back_bytes, 100 * round);
    }
    block_cache_close(&cache);
}

static void memory_that_is_used_again_is_zeroed(UNUSED void **state) {
    mem_budget *budget = mem_budget_new();
    for (size_t size_bytes = 256 * KIB; size_bytes <= 4 * MIB; size_bytes *= 4) {
        mem_free(memset(mem_alloc(budget, size_bytes), 1, size_bytes));
        assert_int_equal(mem_used_bytes(budget), 0);
        char *again = mem_alloc_zeroed(budget, size_bytes);
        assert_null(memchr(again, 1, size_bytes));
        mem_free(again);
    }
    mem_budget_close(budget);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_serves_a_request_that_it_nearly_fits),
        cmocka_unit_test(the_oldest_blocks_make_room),
        cmocka_unit_test(unused_blocks_go_back_by_themselves),
        cmocka_unit_test(memory_that_is_used_again_is_zeroed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
