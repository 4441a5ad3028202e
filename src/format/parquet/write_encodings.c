#include "format/parquet/write_encodings.h"

#include "format/parquet/varint.h"

enum {
    GROUP_VALUES = 8,
    MAX_GROUPS = 63,   /* As many as a header of one byte can count. */
    MIN_RUN_BITS = 48, /* A shorter run saves less than its header and the next one's cost. */
    MINIBLOCK_VALUES = 32,
    MINIBLOCKS = 4,
    BLOCK_VALUES = MINIBLOCKS * MINIBLOCK_VALUES
};

ALWAYS_INLINE uint64_t load_item(const char *items, size_t i, size_t item_bytes) {
    uint64_t item = 0;
    memcpy(&item, items + i * item_bytes, item_bytes);
    return item;
}

/* Squeezes the eight bytes of a word to `bits` each. */
ALWAYS_INLINE uint64_t pack_bytes(uint64_t word, unsigned bits) {
    const uint64_t bytes = 0x00FF00FF00FF00FF, pairs = 0x0000FFFF0000FFFF, half = 0x00000000FFFFFFFF;
    word = (word & bytes) | (word & ~bytes) >> (8 - bits);
    word = (word & pairs) | (word & ~pairs) >> (16 - 2 * bits);
    return (word & half) | (word & ~half) >> (32 - 4 * bits);
}

/* Packs eight items into `bits` bytes, and may overwrite eight more. */
ALWAYS_INLINE char *pack_group(char *out, const char *items, size_t item_bytes, unsigned bits) {
    char *end = out + bits;
    if (item_bytes == 1) {
        store_u64(out, pack_bytes(load_u64(items), bits));
    } else if (bits <= 16) {
        uint64_t low = 0, high = 0;
        for (unsigned i = 0; i < GROUP_VALUES / 2; i++) {
            low |= load_item(items, i, item_bytes) << i * bits;
            high |= load_item(items, i + GROUP_VALUES / 2, item_bytes) << i * bits;
        }
        u128 both = low | (u128)high << 4 * bits;
        memcpy(out, &both, sizeof both);
    } else {
        uint64_t pending = 0;
        for (unsigned i = 0, pending_bits = 0; i < GROUP_VALUES; i++) {
            u128 joined = pending | (u128)load_item(items, i, item_bytes) << pending_bits;
            unsigned whole_bytes = (pending_bits + bits) / 8;
            store_u64(out, (uint64_t)joined);
            out += whole_bytes;
            pending = (uint64_t)(joined >> 8 * whole_bytes);
            pending_bits = (pending_bits + bits) % 8;
        }
    }
    return end;
}

/* The same for the last items, which may be fewer. */
ALWAYS_INLINE char *pack_up_to_group(char *out, const char *items, size_t count, size_t item_bytes, unsigned bits) {
    if (LIKELY(count >= GROUP_VALUES)) return pack_group(out, items, item_bytes, bits);
    char filled_up[GROUP_VALUES * sizeof(uint32_t)] = {0};
    memcpy(filled_up, items, count * item_bytes);
    return pack_group(out, filled_up, item_bytes, bits);
}

/* How many of the items, from the first on, equal it. */
ALWAYS_INLINE size_t run_length(const char *items, size_t count, size_t item_bytes) {
    for (size_t at = 0; at < count * item_bytes; at += sizeof(uint64_t)) {
        uint64_t changes = load_u64(items + at) ^ load_u64(items + at + item_bytes);
        if (changes) return MIN((at + lowest_bit(changes) / 8) / item_bytes + 1, count);
    }
    return count;
}

/* Whether the `length` items, a multiple of 8, are all equal: one branch, where run_length has several. */
ALWAYS_INLINE bool is_run(const char *items, size_t length, size_t item_bytes) {
    uint64_t first = load_item(items, 0, item_bytes) * (UINT64_MAX / low_bits(8 * item_bytes)), changes = 0;
    for (size_t at = 0; at < length * item_bytes; at += sizeof(uint64_t)) changes |= load_u64(items + at) ^ first;
    return !changes;
}

ALWAYS_INLINE void append_hybrid(const char *items, size_t count, size_t item_bytes, unsigned bits, size_t min_run,
                                 buf *out) {
    char *at = buf_reserve(out, (count / GROUP_VALUES + 1) * (bits + 2 + sizeof(uint32_t)));
    if (!at) return;
    char *groups_header = NULL;
    for (size_t i = 0; i < count;) {
        const char *next = items + i * item_bytes;
        if (count - i >= min_run && is_run(next, min_run, item_bytes)) {
            size_t length = run_length(next, count - i, item_bytes);
            at = put_varint(at, length << 1);
            store_u32(at, (uint32_t)load_item(next, 0, item_bytes));
            at += (bits + 7) / 8;
            groups_header = NULL;
            i += length;
            continue;
        }
        if (!groups_header || *groups_header >> 1 == MAX_GROUPS) *(groups_header = at++) = 1;
        *groups_header += 2;
        at = pack_up_to_group(at, next, count - i, item_bytes, bits);
        i += GROUP_VALUES;
    }
    buf_commit(out, at);
}

void pq_append_levels(slice levels, uint8_t max_level, buf *out) {
    enum { MIN_RUN = 32 };
    size_t start = out->size;
    buf_append_repeated(out, 0, sizeof(uint32_t));
    append_hybrid(levels.data, levels.size, 1, pq_bits_needed(max_level), MIN_RUN, out);
    if (!out->has_failed) store_u32(out->data + start, (uint32_t)(out->size - start - sizeof(uint32_t)));
}

void pq_append_codes(const uint32_t *codes, size_t count, size_t dictionary_size, buf *out) {
    unsigned bits = pq_bits_needed((dictionary_size - 1) | 1); /* Some readers stumble over a width of 0. */
    buf_append_char(out, (char)bits);
    if (bits * GROUP_VALUES >= MIN_RUN_BITS)
        append_hybrid((const char *)codes, count, sizeof *codes, bits, GROUP_VALUES, out);
    else
        append_hybrid((const char *)codes, count, sizeof *codes, bits, (size_t)2 * GROUP_VALUES, out);
}

void pq_append_booleans(slice booleans, buf *out) {
    char *at = buf_reserve(out, booleans.size / GROUP_VALUES + 1);
    if (!at) return;
    for (size_t i = 0; i < booleans.size; i += GROUP_VALUES)
        at = pack_up_to_group(at, booleans.data + i, booleans.size - i, 1, 1);
    buf_commit(out, at);
}

/* Differences wrap around in the integers' own width, as readers expect. */
ALWAYS_INLINE int64_t as_signed(uint64_t value, size_t width_bytes) {
    return width_bytes == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
}

/* The differences from each of `count` integers to the next. */
ALWAYS_INLINE char *put_delta_block(char *out, const char *integers, size_t count, size_t width_bytes) {
    uint64_t deltas[BLOCK_VALUES];
    int64_t lowest = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        int64_t delta =
            as_signed(load_item(integers, i + 1, width_bytes) - load_item(integers, i, width_bytes), width_bytes);
        deltas[i] = (uint64_t)delta;
        lowest = MIN(lowest, delta);
    }
    for (size_t i = count; i < BLOCK_VALUES; i++) deltas[i] = (uint64_t)lowest;
    char *bit_widths = put_varint(out, to_zigzag(lowest));
    out = bit_widths + MINIBLOCKS;
    for (size_t miniblock = 0; miniblock < MINIBLOCKS; miniblock++) {
        uint64_t *own = deltas + miniblock * MINIBLOCK_VALUES, any = 0;
        for (size_t i = 0; i < MINIBLOCK_VALUES; i++) any |= own[i] -= (uint64_t)lowest;
        unsigned bits = pq_bits_needed(any);
        bit_widths[miniblock] = (char)bits;
        for (size_t i = 0; bits && i < MINIBLOCK_VALUES; i += GROUP_VALUES)
            out = pack_group(out, (const char *)(own + i), sizeof *own, bits);
    }
    return out;
}

void pq_append_deltas(slice integers, size_t width_bytes, buf *out) {
    size_t count = integers.size / width_bytes;
    size_t block_bytes = MAX_VARINT_BYTES + MINIBLOCKS + BLOCK_VALUES * width_bytes;
    char *at = buf_reserve(out, (count / BLOCK_VALUES + 2) * block_bytes);
    if (!at) return;
    at = put_varint(put_varint(put_varint(at, BLOCK_VALUES), MINIBLOCKS), count);
    at = put_varint(at, count ? to_zigzag(as_signed(load_u64(integers.data), width_bytes)) : 0);
    for (size_t i = 0; i + 1 < count; i += BLOCK_VALUES) {
        const char *block = integers.data + i * width_bytes;
        size_t block_count = MIN(count - 1 - i, BLOCK_VALUES);
        at = width_bytes == sizeof(int32_t) ? put_delta_block(at, block, block_count, sizeof(int32_t))
                                            : put_delta_block(at, block, block_count, sizeof(int64_t));
    }
    buf_commit(out, at);
}
