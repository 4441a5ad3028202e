/* A gRPC server over HTTP/2, for any service.
 *
 * A connection's thread only reads frames. Each call that has shown a token gets a worker thread, on which the
 * functions here block; it gives up its turn while it waits for its client. One thread at a time may use a call. */
#pragma once

#include "server/request.h"

typedef struct grpc_call grpc_call;

typedef struct {
    const char *path;   /* /package.Service/Method */
    const char *action; /* For the log. */
} grpc_method;

typedef struct {
    const protocol *protocol;
    const grpc_method *methods;
    size_t method_count;
    /* Its outcome becomes the call's status. `method` is an index. */
    fletch_status (*answer)(void *context, grpc_call *call, size_t method, fletch_error *err);
    void *context;
    struct workers *workers;
} grpc_service;

/* Fills in `workers`. A service may be closed after a failure too, once its connections have ended. */
fletch_status grpc_open(const server *s, grpc_service *service, fletch_error *err);
void grpc_serve(server *s, const grpc_service *service, channel *c);
void grpc_close(grpc_service *service);

/* It is authorized, by a bearer token or by basic authentication with the token as its password. */
request *grpc_request(grpc_call *call);
span grpc_token_suffix(const grpc_call *call);
/* Whether the client's name for itself starts so. */
bool grpc_is_agent(const grpc_call *call, const char *start);

/* The client's next message, which lasts until the next call of this; or no data at the end. */
fletch_status grpc_receive(grpc_call *call, span *message, fletch_error *err);
/* Drops what the client sends until it has finished, or for so long. */
void grpc_skip_input(grpc_call *call, int patience_ms);

/* Before the first message: tells the client what to send as its token from now on. That is the one that it has, with
 * a suffix that comes back with its later calls, or with none. */
fletch_status grpc_give_token(grpc_call *call, span suffix, fletch_error *err);
/* Starts a message, whose bytes must then be written. Small writes are held until a large one or the end. */
fletch_status grpc_begin_message(grpc_call *call, size_t size_bytes, fletch_error *err);
fletch_status grpc_write(grpc_call *call, const void *data, size_t size_bytes, fletch_error *err);
fletch_status grpc_send(grpc_call *call, const bytes *message, fletch_error *err);
/* Sends what is held. A failure shows in the next write. */
void grpc_flush(grpc_call *call);
