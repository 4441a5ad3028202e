/* gzip (RFC 1952). ISA-L inflates each member and checks its CRC and length. The headers are read here, so that they
 * can arrive in pieces of any size. */
#include <isa-l/igzip_lib.h>

#include "io/decoder.h"

/* The parts of a member, in order. */
typedef enum {
    PART_NONE,
    PART_FIXED_HEADER,
    PART_EXTRA_SIZE,
    PART_EXTRA,
    PART_NAME,
    PART_COMMENT,
    PART_HEADER_CRC,
    PART_BODY
} member_part;

enum { FLAG_HEADER_CRC = 2, FLAG_EXTRA = 4, FLAG_NAME = 8, FLAG_COMMENT = 16, FLAGS_RESERVED = 0xE0 };
enum { FLAGS_AT = 3, FIXED_HEADER_BYTES = 10 };

typedef struct {
    decoder base;
    member_part part;
    size_t part_bytes; /* How many of them have been read. */
    size_t extra_bytes;
    uint8_t flags;
    struct inflate_state inflater;
} gzip_decoder;

static bool has_part(const gzip_decoder *d, member_part part) {
    switch (part) {
    case PART_EXTRA_SIZE: return d->flags & FLAG_EXTRA;
    case PART_EXTRA: return d->extra_bytes > 0;
    case PART_NAME: return d->flags & FLAG_NAME;
    case PART_COMMENT: return d->flags & FLAG_COMMENT;
    case PART_HEADER_CRC: return d->flags & FLAG_HEADER_CRC;
    default: return true;
    }
}

static void begin_next_part(gzip_decoder *d) {
    do d->part++;
    while (!has_part(d, d->part));
    d->part_bytes = 0;
    if (d->part != PART_BODY) return;
    d->extra_bytes = 0;
    isal_inflate_init(&d->inflater);
    d->inflater.crc_flag = ISAL_GZIP_NO_HDR_VER;
}

/* False if no header can have this byte here. */
static bool take_header_byte(gzip_decoder *d, uint8_t byte) {
    static const uint8_t magic[FLAGS_AT] = {0x1F, 0x8B, 8};
    if (d->part == PART_NONE) {
        if (byte == 0) return true; /* Tapes and archives pad files with zeros. */
        begin_next_part(d);
    }
    size_t at = d->part_bytes++;
    bool ends_part;
    switch (d->part) {
    case PART_FIXED_HEADER:
        if (at < FLAGS_AT) return byte == magic[at];
        if (at == FLAGS_AT) d->flags = byte;
        ends_part = d->part_bytes == FIXED_HEADER_BYTES;
        break;
    case PART_EXTRA_SIZE:
        d->extra_bytes |= (size_t)byte << 8 * at;
        ends_part = d->part_bytes == 2;
        break;
    case PART_EXTRA: ends_part = d->part_bytes == d->extra_bytes; break;
    case PART_HEADER_CRC: ends_part = d->part_bytes == 2; break;
    default: ends_part = byte == 0;
    }
    if (ends_part) begin_next_part(d);
    return !(d->flags & FLAGS_RESERVED);
}

static fletch_status inflate_body(gzip_decoder *d, decoder_flow *flow, fletch_error *err) {
    struct inflate_state *inflater = &d->inflater;
    uint32_t offered = (uint32_t)MIN(flow->in.size, INT32_MAX);
    inflater->next_in = (uint8_t *)flow->in.data;
    inflater->avail_in = offered;
    inflater->next_out = (uint8_t *)flow->out;
    inflater->avail_out = (uint32_t)MIN(flow->out_end - flow->out, INT32_MAX);
    int code = isal_inflate(inflater);
    flow->out = (char *)inflater->next_out;
    if (code == ISAL_INCORRECT_CHECKSUM) return err_set(err, FLETCH_DATA, "gzip data is damaged (wrong checksum)");
    if (code != ISAL_DECOMP_OK) return err_set(err, FLETCH_DATA, "gzip data is damaged");
    flow->in = slice_after(flow->in, offered - inflater->avail_in);
    if (inflater->block_state == ISAL_BLOCK_FINISH) d->part = PART_NONE;
    return FLETCH_OK;
}

static fletch_status run(decoder *self, decoder_flow *flow, fletch_error *err) {
    gzip_decoder *d = (gzip_decoder *)self;
    const char *start = flow->out;
    do {
        for (; d->part != PART_BODY && flow->in.size; flow->in = slice_after(flow->in, 1))
            if (!take_header_byte(d, (uint8_t)flow->in.data[0]))
                return err_set(err, FLETCH_DATA, "gzip data is damaged (a member has no valid header)");
        if (d->part == PART_BODY) TRY(inflate_body(d, flow, err));
    } while (flow->in.size && flow->out == start);
    bool is_cut_off = flow->is_in_ended && flow->out == start && d->part != PART_NONE;
    return is_cut_off ? err_set(err, FLETCH_DATA, "gzip data is cut off") : FLETCH_OK;
}

static void close_decoder(decoder *self) { mem_free(self); }

fletch_status gzip_decoder_open(mem_budget *budget, decoder **out, fletch_error *err) {
    gzip_decoder *d = mem_alloc(budget, sizeof *d);
    if (!d) return err_nomem(err);
    memset(d, 0, offsetof(gzip_decoder, inflater));
    d->base = (decoder){run, close_decoder};
    *out = &d->base;
    return FLETCH_OK;
}
