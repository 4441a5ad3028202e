/* A bar on standard error, drawn by its own thread once a statement has run for a second. A zeroed one is stopped. */
#pragma once

#include <pthread.h>

#include "fletch.h"

typedef struct {
    const fletch_connection *conn;
    bool has_thread;
    pthread_t thread;
    int wake_pipe[2]; /* Closing its writing end stops the thread. */
} progress_bar;

/* Does nothing unless standard error is a terminal. */
void progress_start(progress_bar *bar, const fletch_connection *conn);
/* The bar has been erased when this returns. Stopping a stopped bar does nothing. */
void progress_stop(progress_bar *bar);

double progress_clock_seconds(void);
