#include "cli/progress.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cli/report.h"

#define DELAY_MS 1000
#define REDRAW_MS 100
#define BAR_COLUMNS 24
#define ERASE_TO_LINE_END "\033[K"

double progress_clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void draw(double share, double seconds) {
    fputc('\r', stderr);
    if (share < 0) {
        fputs("working", stderr);
    } else {
        for (int i = 0; i < BAR_COLUMNS; i++) fputs(i < (int)(share * BAR_COLUMNS) ? "█" : "░", stderr);
        fprintf(stderr, " %3d%%", (int)(share * 100));
    }
    fprintf(stderr, "  %.1f s" ERASE_TO_LINE_END, seconds);
    fflush(stderr);
}

/* A job that runs in the background must not draw over the shell's prompt. */
static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void *draw_until_stopped(void *context) {
    const progress_bar *bar = context;
    double started = progress_clock_seconds();
    bool is_drawn = false;
    struct pollfd stop = {.fd = bar->wake_pipe[0], .events = POLLIN};
    for (int wait_ms = DELAY_MS; poll(&stop, 1, wait_ms) == 0; wait_ms = REDRAW_MS) {
        is_drawn = !is_in_background();
        if (is_drawn) draw(fletch_progress(bar->conn), progress_clock_seconds() - started);
    }
    if (is_drawn) {
        fputs("\r" ERASE_TO_LINE_END, stderr);
        fflush(stderr);
    }
    return NULL;
}

void progress_start(progress_bar *bar, const fletch_connection *conn) {
    *bar = (progress_bar){.conn = conn};
    if (!report_is_on_terminal() || pipe(bar->wake_pipe) != 0) return;
    sigset_t all, before; /* The thread inherits a mask that leaves signals to the others. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bar->has_thread = pthread_create(&bar->thread, NULL, draw_until_stopped, bar) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (bar->has_thread) return;
    close(bar->wake_pipe[0]);
    close(bar->wake_pipe[1]);
}

void progress_stop(progress_bar *bar) {
    if (!bar->has_thread) return;
    close(bar->wake_pipe[1]);
    pthread_join(bar->thread, NULL);
    close(bar->wake_pipe[0]);
    bar->has_thread = false;
}
