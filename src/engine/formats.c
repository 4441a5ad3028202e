#include "engine/formats.h"

#include "base/notices.h"
#include "base/suggest.h"
#include "base/words.h"
#include "scan/text_chunks.h"

#define SOURCE(name) extern const source_class name;
#define SINK(name) extern const sink_class name;
#include "format/formats.def"
#undef SOURCE
#undef SINK

#define SOURCE(name) &(name),
#define SINK(name)
static const source_class *const sources[] = {
#include "format/formats.def"
};
#undef SOURCE
#undef SINK

#define SOURCE(name)
#define SINK(name) &(name),
static const sink_class *const sinks[] = {
#include "format/formats.def"
};

#define HEAD_BYTES (4 * KIB)

const source_class *format_of_function(builder *b, slice name) {
    suggestion nearest = {name};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (words_contain(sources[i]->names, name)) return sources[i];
        for (const char *names = sources[i]->names; *names;) suggestion_offer(&nearest, words_next(&names));
    }
    bld_fail_hint(b, suggestion_advice(&nearest).text, "there is no table function named \"%s\"", EXCERPT(name));
}

static const source_class *format_of_extension(const char *path) {
    slice extension = io_format_extension(path);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i]->extensions && words_contain(sources[i]->extensions, extension)) return sources[i];
    return NULL;
}

static const source_class *format_of_text(builder *b, io_listing *files) {
    buf *head = bld_buf(b);
    for (size_t file = 0; file < files->count && slice_trim(buf_slice(head)).size == 0; file++) {
        bool is_last;
        if (files->entries[file].is_pipe) bld_check(b, io_spool(b->env, &files->entries[file], b->mem, b->err));
        bld_check(b, text_read_piece(b->env, &(text_files){*files}, file, 0, HEAD_BYTES, head, &is_last, b->err));
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i]->recognizes && sources[i]->recognizes(buf_slice(head))) return sources[i];
    return format_of_function(b, SLICE("read_csv"));
}

const source_class *format_of_files(builder *b, io_listing *files) {
    const source_class *format = NULL;
    const char *example = NULL;
    for (size_t i = 0; i < files->count; i++) {
        const source_class *own = format_of_extension(files->entries[i].path);
        if (own && format && own != format)
            bld_fail_hint(b, "choose one format with a glob, such as 'folder/**/*.csv'",
                          "\"%s\" and \"%s\" are in different formats", example, files->entries[i].path);
        if (own && !format) example = files->entries[i].path;
        format = own ? own : format;
    }
    return format ? format : format_of_text(b, files);
}

void format_keep_own_files(builder *b, const source_class *format, io_listing *files) {
    bool has_own = false;
    for (size_t i = 0; !has_own && i < files->count; i++)
        has_own = files->entries[i].is_in_folder && format_of_extension(files->entries[i].path) == format;
    size_t kept = 0;
    const char *example = NULL;
    for (size_t i = 0; has_own && i < files->count; i++) {
        io_entry entry = files->entries[i];
        if (!entry.is_in_folder || format_of_extension(entry.path) == format)
            files->entries[kept++] = entry;
        else if (!example)
            example = entry.path;
    }
    if (!example) return;
    notices_count(b->env->notices, files->count - kept, "files passed over for their extension, such as \"%s\"",
                  example);
    files->count = kept;
}

fletch_status format_of_output(const char *name, const sink_class **out, fletch_error *err) {
    suggestion nearest = {slice_of(name)};
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        *out = sinks[i];
        if (slice_is(nearest.wanted, sinks[i]->name)) return FLETCH_OK;
        suggestion_offer(&nearest, slice_of(sinks[i]->name));
    }
    err_fill(err, FLETCH_MISUSE, "there is no output format named \"%s\"", EXCERPT(nearest.wanted));
    return err_hint(err, "%s", suggestion_advice(&nearest).text);
}
