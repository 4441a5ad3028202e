/* Finding a format: by its function's name, by its files, or by the name of an output. */
#pragma once

#include "scan/sink.h"
#include "scan/source.h"

/* Fails, with a suggestion, if there is none. */
const source_class *format_of_function(builder *b, slice name);
/* The format that the files' extensions name or, failing that, that the first one's text shows. Spools a pipe to look.
 */
const source_class *format_of_files(builder *b, io_listing *files);
/* Takes out the files of a folder that are not in this format, such as a README, with a notice. */
void format_keep_own_files(builder *b, const source_class *format, io_listing *files);

fletch_status format_of_output(const char *name, const sink_class **out, fletch_error *err);
