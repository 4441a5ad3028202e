/* A call's headers. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/clock.h"
#include "server/grpc/session.h"

#define FIELD_OVERHEAD_BYTES 32 /* As HTTP/2 counts it. */
#define MAX_TIMEOUT_DIGITS 8
#define MAX_TIMEOUT_NS (NS_PER_S * 3600 * 24 * 365)
#define BASIC_SCHEME "Basic "
#define TOKEN_SUFFIX_MARK ':' /* No token has one. */

static fletch_status take_path(grpc_call *call, span path, fletch_error *err) {
    const grpc_service *service = call->session->service;
    for (const grpc_method *m = service->methods; m < service->methods + service->method_count; m++) {
        if (!span_is(path, m->path)) continue;
        call->head.method = m;
        call->request.action = m->action;
        return FLETCH_OK;
    }
    return fail(err, FAULT_UNIMPLEMENTED, "the method %.*s is not supported", SHOWN(path));
}

static fletch_status take_timeout(grpc_call *call, span text, fletch_error *err) {
    static const char units[] = "numSMH";
    static const uint64_t unit_ns[] = {1, 1000, NS_PER_MS, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S};
    uint64_t count = 0;
    size_t at = 0;
    for (; at < MIN(text.size, MAX_TIMEOUT_DIGITS) && text.data[at] >= '0' && text.data[at] <= '9'; at++)
        count = count * 10 + (uint64_t)(text.data[at] - '0');
    const char *unit = at && at + 1 == text.size ? memchr(units, text.data[at], strlen(units)) : NULL;
    if (!unit) return fail(err, FAULT_BAD_REQUEST, "the grpc-timeout \"%.*s\" is malformed", SHOWN(text));
    if (count < MAX_TIMEOUT_NS / unit_ns[unit - units])
        call->deadline_ns = call->request.started_ns + count * unit_ns[unit - units];
    return FLETCH_OK;
}

static fletch_status take_origin(const grpc_call *call, span origin, fletch_error *err) {
    const text_list *listed = &call->session->server->options->origins;
    for (size_t i = 0; i < listed->count; i++)
        if (span_is(origin, listed->items[i])) return FLETCH_OK;
    return fail(err, FLETCH_DENIED, "pages from %.*s may not use this server", SHOWN(origin));
}

/* Decodes user:password from base64, and appends the password. */
static void append_password(span encoded, bytes *out) {
    static const char digits[64] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned bits = 0, bit_count = 0;
    bool is_past_user = false;
    for (size_t i = 0; i < encoded.size; i++) {
        const char *digit = memchr(digits, encoded.data[i], sizeof digits);
        if (!digit) return;
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xFFFF;
        if ((bit_count += 6) < 8) continue;
        char byte = (char)(bits >> (bit_count -= 8));
        if (is_past_user) bytes_append(out, byte ? &byte : "?", 1);
        is_past_user |= byte == ':';
    }
}

static void take_authorization(span value, bytes *out) {
    size_t scheme_size = strlen(BASIC_SCHEME);
    bytes_clear(out);
    if (value.size < scheme_size || strncasecmp(value.data, BASIC_SCHEME, scheme_size) != 0) {
        bytes_append(out, value.data, value.size);
        return;
    }
    bytes_append_text(out, "Bearer ");
    append_password(span_after(value, scheme_size), out);
}

static fletch_status take_field(grpc_call *call, span name, span value, fletch_error *err) {
    if (span_is(name, ":path")) return take_path(call, value, err);
    if (span_is(name, "grpc-timeout")) return take_timeout(call, value, err);
    if (span_is(name, "origin")) return take_origin(call, value, err);
    if (span_is(name, ":method") && !span_is(value, "POST"))
        return fail(err, FAULT_WRONG_METHOD, "a call must be a POST, not %.*s", SHOWN(value));
    if (span_is(name, "authorization")) take_authorization(value, &call->head.authorization);
    if (span_is(name, "user-agent")) snprintf(call->head.agent, sizeof call->head.agent, "%.*s", SHOWN(value));
    if (span_is(name, "content-type"))
        call->head.is_grpc = span_is(value, "application/grpc") || span_is(value, "application/grpc+proto");
    return FLETCH_OK;
}

void head_take_field(grpc_call *call, span name, span value) {
    call_head *head = &call->head;
    if ((head->size_bytes += name.size + value.size + FIELD_OVERHEAD_BYTES) > MAX_HEADER_BYTES) return;
    fletch_error fault;
    if (take_field(call, name, value, &fault) != FLETCH_OK && head->fault.status == FLETCH_OK) head->fault = fault;
}

fletch_status head_check(grpc_call *call, fletch_error *err) {
    const call_head *head = &call->head;
    if (head->size_bytes > MAX_HEADER_BYTES)
        return fail(err, FAULT_HEADERS_TOO_LARGE, "the headers are larger than the limit of %d bytes",
                    MAX_HEADER_BYTES);
    if (!head->is_grpc) return fail(err, FAULT_UNSUPPORTED_MEDIA, "this port takes only application/grpc");
    TRY(bytes_status(&head->authorization, err));
    char *mark = head->authorization.size ? strchr(head->authorization.data, TOKEN_SUFFIX_MARK) : NULL;
    if (mark) {
        *mark = '\0';
        call->head.token_suffix = mark + 1;
    }
    TRY(request_authorize(&call->request, head->authorization.data, err));
    if (head->fault.status != FLETCH_OK) return (*err = head->fault).status;
    if (!head->method) return fail(err, FAULT_BAD_REQUEST, "the call names no method");
    /* A call that its client resets has left its stream, but may still hold its thread. */
    if (call->session->busy_count < (size_t)2 * MAX_STREAMS) return FLETCH_OK;
    return fail(err, FAULT_BUSY, "the connection has %d calls that have not ended, which is its limit",
                2 * MAX_STREAMS);
}

bool grpc_is_agent(const grpc_call *call, const char *start) {
    return strncmp(call->head.agent, start, strlen(start)) == 0;
}

span grpc_token_suffix(const grpc_call *call) {
    return span_of(call->head.token_suffix ? call->head.token_suffix : "");
}

fletch_status grpc_give_token(grpc_call *call, span suffix, fletch_error *err) {
    const server *s = call->request.server;
    bytes_format(&call->given_token, "Bearer %s", call->request.role == ROLE_WRITER ? s->token : s->read_token);
    if (suffix.size) bytes_format(&call->given_token, "%c%.*s", TOKEN_SUFFIX_MARK, (int)suffix.size, suffix.data);
    if (!call->given_token.has_failed) return FLETCH_OK;
    bytes_release(&call->given_token);
    return fail_nomem(err);
}
