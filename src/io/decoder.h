/* Streaming decoders, from compressed bytes or from another encoding. Their messages leave it to the caller to say
 * which file is meant. */
#pragma once

#include "base/error.h"
#include "base/mem.h"

/* A decoder moves both of these along. */
typedef struct {
    slice in;
    bool is_in_ended; /* Nothing follows `in`. */
    char *out, *out_end;
} decoder_flow;

/* The first member of each decoder's own struct. */
typedef struct decoder {
    /* Writes nothing only if it needs more input, or at the proper end of the data. It may leave a few bytes of input
     * for the next call. What it wrote before failing is good. */
    fletch_status (*run)(struct decoder *self, decoder_flow *flow, fletch_error *err);
    void (*close)(struct decoder *self);
} decoder;

fletch_status gzip_decoder_open(mem_budget *budget, decoder **out, fletch_error *err);
fletch_status zstd_decoder_open(mem_budget *budget, decoder **out, fletch_error *err);

/* To UTF-8. `encoding` must outlive the decoder. */
fletch_status encoding_decoder_open(mem_budget *budget, const char *encoding, decoder **out, fletch_error *err);
/* Whether text in this encoding, which may be NULL, needs no decoder. */
bool encoding_is_utf8(const char *encoding);
