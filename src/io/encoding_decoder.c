/* Other encodings to UTF-8, through iconv. Nothing is guessed or replaced. */
#include <errno.h>
#include <iconv.h>

#include "io/decoder.h"

#define NO_CONVERTER ((iconv_t)-1)

typedef struct {
    decoder base;
    iconv_t converter;
    const char *encoding;
    char staging[32]; /* For a caller with less room than a character may need. */
    slice staged;
} encoding_decoder;

typedef struct {
    char text[64];
} encoding_name;

/* In lower case, with each - and _ replaced by `separator`, or left out if that is NUL. */
static encoding_name respell(const char *encoding, char separator) {
    encoding_name name = {""};
    for (size_t size = 0; *encoding && size + 1 < sizeof name.text; encoding++) {
        char c = *encoding == '-' || *encoding == '_' ? separator : ascii_lower(*encoding);
        if (c) name.text[size++] = c;
    }
    return name;
}

bool encoding_is_utf8(const char *encoding) { return !encoding || strcmp(respell(encoding, 0).text, "utf8") == 0; }

/* Takes names such as 'latin-1' and 'utf_16', which iconv spells otherwise. */
static iconv_t open_converter(const char *encoding) {
    encoding_name bare = respell(encoding, 0), dashed = respell(encoding, '-');
    /* To iconv, no name means the locale's encoding, and a slash starts an order to drop or replace characters. */
    if (!bare.text[0] || strchr(encoding, '/')) return NO_CONVERTER;
    if (strcmp(bare.text, "utf16") == 0) return iconv_open("UTF-8", "UTF-16LE");
    const char *spellings[] = {encoding, dashed.text, bare.text};
    iconv_t converter = NO_CONVERTER;
    for (size_t i = 0; i < COUNT_OF(spellings) && converter == NO_CONVERTER; i++)
        converter = iconv_open("UTF-8", spellings[i]);
    return converter;
}

/* Fails only when it can write nothing, so the text before a bad byte always comes first. */
static fletch_status convert(encoding_decoder *d, decoder_flow *flow, char **out, size_t room, fletch_error *err) {
    const char *start = *out;
    char *in = (char *)flow->in.data;
    int code = iconv(d->converter, &in, &flow->in.size, out, &room) == (size_t)-1 ? errno : 0;
    flow->in.data = in;
    /* Some encodings hold a character back, to see whether an accent follows. */
    if (code == 0 && flow->is_in_ended) iconv(d->converter, NULL, NULL, out, &room);
    if (*out > start || code == 0 || (code == EINVAL && !flow->is_in_ended)) return FLETCH_OK;
    if (code == EINVAL) return err_set(err, FLETCH_DATA, "%s text is cut off inside a character", d->encoding);
    err_fill(err, FLETCH_DATA, "text is not valid %s (byte 0x%02X)", d->encoding, flow->in.size ? (uint8_t)*in : 0);
    return err_hint(err, "name the file's real encoding with encoding = '...'");
}

static fletch_status run(decoder *self, decoder_flow *flow, fletch_error *err) {
    encoding_decoder *d = (encoding_decoder *)self;
    size_t room = (size_t)(flow->out_end - flow->out);
    if (d->staged.size == 0) {
        if (room >= sizeof d->staging) return convert(d, flow, &flow->out, room, err);
        char *end = d->staging;
        TRY(convert(d, flow, &end, sizeof d->staging, err));
        d->staged = slice_between(d->staging, end);
    }
    size_t size = MIN(d->staged.size, room);
    flow->out = mempcpy(flow->out, d->staged.data, size);
    d->staged = slice_after(d->staged, size);
    return FLETCH_OK;
}

static void close_decoder(decoder *self) {
    iconv_close(((encoding_decoder *)self)->converter);
    mem_free(self);
}

fletch_status encoding_decoder_open(mem_budget *budget, const char *encoding, decoder **out, fletch_error *err) {
    encoding_decoder *d = mem_alloc(budget, sizeof *d);
    if (!d) return err_nomem(err);
    *d = (encoding_decoder){{run, close_decoder}, open_converter(encoding), encoding};
    if (d->converter == NO_CONVERTER) {
        mem_free(d);
        err_fill(err, FLETCH_SQL, "unknown encoding \"%s\"", EXCERPT(slice_of(encoding)));
        err_hint(err, "common ones are 'utf-8', 'utf-16', 'latin-1' and 'windows-1252'; `iconv -l` lists all");
        return FLETCH_SQL;
    }
    *out = &d->base;
    return FLETCH_OK;
}
