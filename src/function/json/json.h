/* What the files of the JSON functions share. The table of them all is in functions.c. */
#pragma once

#include "function/function.h"
#include "vector/variant.h"

/* document.c: functions of whole documents. */

/* `e` as JSON: text is parsed, anything else is converted. */
expr *json_document_of(builder *b, expr *e);
/* A row of a JSON or VARIANT argument. JSON may have outer spaces, which the code for variants does not expect. */
ALWAYS_INLINE slice json_document_at(const vec *v, uint32_t row) { return slice_trim(vec_text(v, row)); }
/* Stores a part of an argument as minified JSON. */
fletch_status json_store(const fn_call *call, slice value, vec *out, uint32_t slot);

expr *json_bind_documents(builder *b, expr *call);
expr *json_bind_valid(builder *b, expr *call);
expr *json_bind_object(builder *b, expr *call);
fletch_status json_convert(const fn_call *call, vec *out);
fletch_status json_validate(const fn_call *call, vec *out);
fletch_status json_build_array(const fn_call *call, vec *out);
fletch_status json_build_object(const fn_call *call, vec *out);
fletch_status json_indent(const fn_call *call, vec *out);
fletch_status json_search(const fn_call *call, vec *out);

/* query.c: functions of what a path leads to. */

/* What json_type gives. */
const char *json_type_name(slice value);
expr *json_bind_extract(builder *b, expr *call);
expr *json_bind_extract_string(builder *b, expr *call);
expr *json_bind_value(builder *b, expr *call);
expr *json_bind_exists(builder *b, expr *call);
expr *json_bind_type(builder *b, expr *call);
expr *json_bind_keys(builder *b, expr *call);
expr *json_bind_array_length(builder *b, expr *call);
