/* Zstandard (RFC 8878): any number of frames, with windows as long as the memory limit allows. */
#define ZSTD_STATIC_LINKING_ONLY /* For the allocator hooks, which the shared library exports too. */
#include <zstd.h>
#include <zstd_errors.h>

#include "io/decoder.h"

typedef struct {
    decoder base;
    ZSTD_DCtx *context;
    size_t wanted_bytes; /* The input that completes the next block; 0 between frames. */
    bool may_hold_text;  /* The last call filled its output. */
} zstd_decoder;

static fletch_status fail(size_t code, fletch_error *err) {
    switch (ZSTD_getErrorCode(code)) {
    case ZSTD_error_memory_allocation: return err_nomem(err);
    case ZSTD_error_checksum_wrong: return err_set(err, FLETCH_DATA, "zstd data is damaged (wrong checksum)");
    case ZSTD_error_dictionary_wrong: return err_set(err, FLETCH_DATA, "zstd data needs a dictionary");
    case ZSTD_error_frameParameter_windowTooLarge: return err_set(err, FLETCH_DATA, "zstd window is too large");
    default: return err_set(err, FLETCH_DATA, "zstd data is damaged");
    }
}

/* A call that fails does not say what it wrote, so each call gets at most one block, and the text before is safe. */
static fletch_status run(decoder *self, decoder_flow *flow, fletch_error *err) {
    zstd_decoder *d = (zstd_decoder *)self;
    const char *start = flow->out;
    while (flow->out == start && (flow->in.size || d->may_hold_text)) {
        ZSTD_inBuffer in = {flow->in.data, d->may_hold_text ? 0 : MIN(flow->in.size, MAX(d->wanted_bytes, 1))};
        ZSTD_outBuffer out = {flow->out, (size_t)(flow->out_end - flow->out)};
        size_t code = ZSTD_decompressStream(d->context, &out, &in);
        if (ZSTD_isError(code)) return fail(code, err);
        d->wanted_bytes = code;
        d->may_hold_text = code != 0 && out.pos == out.size;
        flow->in = slice_after(flow->in, in.pos);
        flow->out += out.pos;
    }
    bool is_cut_off = flow->is_in_ended && flow->out == start && d->wanted_bytes;
    return is_cut_off ? err_set(err, FLETCH_DATA, "zstd data is cut off") : FLETCH_OK;
}

static void close_decoder(decoder *self) {
    ZSTD_freeDCtx(((zstd_decoder *)self)->context);
    mem_free(self);
}

static void *allocate(void *budget, size_t size_bytes) { return mem_alloc(budget, size_bytes); }
static void release(UNUSED void *budget, void *block) { mem_free(block); }

fletch_status zstd_decoder_open(mem_budget *budget, decoder **out, fletch_error *err) {
    zstd_decoder *d = mem_alloc(budget, sizeof *d);
    if (!d) return err_nomem(err);
    *d = (zstd_decoder){{run, close_decoder}, ZSTD_createDCtx_advanced((ZSTD_customMem){allocate, release, budget})};
    if (!d->context) {
        mem_free(d);
        return err_nomem(err);
    }
    ZSTD_DCtx_setParameter(d->context, ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    *out = &d->base;
    return FLETCH_OK;
}
