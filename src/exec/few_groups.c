#include "exec/few_groups.h"

#include "vector/select.h"

void few_groups_find(few_groups *groups, char *const *rows, uint32_t row_count) {
    size_t word_count = bitmap_words(row_count);
    uint64_t placed[DEFAULT_BATCH_ROWS / 64] = {0};
    groups->count = 0;
    for (size_t word = 0; word < word_count; word++) {
        for (uint64_t left; (left = ~placed[word] & low_bits(row_count - 64 * word));) {
            if (groups->count == FEW_GROUPS_LIMIT) return;
            size_t i = groups->count++;
            groups->rows[i] = rows[64 * word + lowest_bit(left)];
            groups->sizes[i] =
                SIMD_PICK(select_kernels)->mark_pointer(rows, row_count, groups->rows[i], groups->members[i]);
            for (size_t k = 0; k < word_count; k++) placed[k] |= groups->members[i][k];
        }
    }
    groups->batch_rows = rows;
}

fletch_status few_groups_update(const few_groups *groups, agg_states states, const vec *args) {
    uint32_t row_count = states.count;
    for (size_t i = 0; i < groups->count; i++) {
        uint64_t validity[DEFAULT_BATCH_ROWS / 64];
        vec masked = states.call->arg_count ? *args : (vec){0};
        for (size_t k = 0; k < bitmap_words(row_count); k++)
            validity[k] = groups->members[i][k] & (masked.has_nulls ? masked.validity[k] : UINT64_MAX);
        masked.has_nulls = true;
        masked.validity = validity;
        states.rows = &groups->rows[i];
        states.count = states.call->arg_count ? row_count : groups->sizes[i];
        TRY(states.call->class->update_one(&states, &masked));
    }
    return FLETCH_OK;
}
