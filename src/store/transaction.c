#include "store/transaction.h"

#include "base/process.h"
#include "store/snapshot.h"

void store_init(store *s) {
    *s = (store){.generation = process_generation()};
    pthread_mutex_init(&s->commit_lock, NULL);
}

void store_release(store *s) {
    shared_release(s->head);
    pthread_mutex_destroy(&s->commit_lock);
}

static snapshot *take_head(store *s) {
    process_lock();
    snapshot *head = shared_retain(s->head);
    process_unlock();
    return head;
}

/* In a forked child, the lock may be held by a thread that did not come along. */
static void lock_for_commit(store *s) {
    process_lock();
    if (s->generation != process_generation()) pthread_mutex_init(&s->commit_lock, NULL);
    s->generation = process_generation();
    process_unlock();
    pthread_mutex_lock(&s->commit_lock);
}

static fletch_status store_commit(store *s, const snapshot *base, const snapshot *ours, query_env *env,
                                  fletch_error *err) {
    if (ours == base) return FLETCH_OK;
    lock_for_commit(s);
    snapshot *head = s->head, *next = shared_retain(head == base ? ours : head);
    fletch_status status = head == base ? FLETCH_OK : snapshot_rebase(&next, base, ours, env, err);
    if (status == FLETCH_OK) {
        process_lock();
        s->head = next;
        process_unlock();
    }
    pthread_mutex_unlock(&s->commit_lock);
    shared_release(status == FLETCH_OK ? head : next);
    return status;
}

catalogs catalogs_retain(catalogs c) { return (catalogs){shared_retain(c.stored), shared_retain(c.temporary)}; }

void catalogs_release(catalogs *c) {
    shared_release(c->stored);
    shared_release(c->temporary);
    *c = (catalogs){0};
}

void transaction_release(transaction *t) {
    catalogs_release(&t->base);
    catalogs_release(&t->current);
    t->is_open = false;
}

static void set_current(transaction *t, catalogs c) {
    catalogs held = catalogs_retain(c);
    catalogs_release(&t->current);
    t->current = held;
}

catalogs transaction_read(const transaction *t) {
    catalogs seen = catalogs_retain(t->current);
    if (!t->is_open) seen.stored = take_head(t->store);
    return seen;
}

fletch_status transaction_write(transaction *t, catalogs before, catalogs after, query_env *env, fletch_error *err) {
    /* A function or a stream of the host's can use the connection in the middle of a statement. */
    if (before.temporary != t->current.temporary || (t->is_open && before.stored != t->current.stored))
        return err_set(err, FLETCH_MISUSE, "the connection made another change while this statement ran");
    if (!t->is_open) TRY(store_commit(t->store, before.stored, after.stored, env, err));
    set_current(t, (catalogs){t->is_open ? after.stored : NULL, after.temporary});
    return FLETCH_OK;
}

void transaction_begin(transaction *t) {
    t->base = transaction_read(t);
    set_current(t, t->base);
    t->is_open = true;
}

static void end_with(transaction *t, snapshot *temporary) {
    set_current(t, (catalogs){NULL, temporary});
    catalogs_release(&t->base);
    t->is_open = false;
}

fletch_status transaction_commit(transaction *t, query_env *env, fletch_error *err) {
    fletch_status status = store_commit(t->store, t->base.stored, t->current.stored, env, err);
    end_with(t, status == FLETCH_OK ? t->current.temporary : t->base.temporary);
    return status;
}

void transaction_roll_back(transaction *t) { end_with(t, t->base.temporary); }

savepoint savepoint_begin(transaction *t) {
    t->savepoint_count++;
    if (t->is_open) return (savepoint){false, catalogs_retain(t->current)};
    transaction_begin(t);
    return (savepoint){true};
}

fletch_status savepoint_end(transaction *t, savepoint *point, fletch_status status, query_env *env, fletch_error *err) {
    t->savepoint_count--;
    if (t->is_open && point->has_begun_transaction) {
        if (status == FLETCH_OK) return transaction_commit(t, env, err);
        transaction_roll_back(t);
    } else if (t->is_open && status != FLETCH_OK) {
        set_current(t, point->kept);
    }
    catalogs_release(&point->kept);
    return status;
}
