/* The dictionaries of one scan, as its messages define, extend and replace them. Only those that the scan's columns
 * use are read. One thread at a time changes them, while others go on with what they have borrowed. */
#pragma once

#include "format/arrow/arrow_table.h"

typedef struct dictionaries dictionaries;

/* `is_wanted` is by column. */
dictionaries *dictionaries_new(builder *b, const arrow_table *table, const ipc_input *in, const bool *is_wanted);
/* Takes a stream's DictionaryBatch. */
fletch_status dictionaries_update(dictionaries *d, const ipc_frame *frame, fletch_error *err);
/* Takes all those of a file. */
void dictionaries_load_blocks(builder *b, dictionaries *d);
/* Reads the ordered ones of a file, so that it can be compared with other files before any is scanned. */
void dictionaries_complete_orders(builder *b, const arrow_table *table, const ipc_input *in);
/* The entries as they are now, by `dictionary_index`, for as long as `mem` lasts, which may outlast the scan. */
fletch_status dictionaries_borrow(const dictionaries *d, arena *mem, const arrow_entries **out, fletch_error *err);
