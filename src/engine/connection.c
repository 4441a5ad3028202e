#include "engine/connection.h"

#include "base/cpu.h"
#include "base/pool.h"
#include "engine/settings.h"

fletch_status database_open(fletch_database **out, fletch_error *err) {
    TRY(cpu_check_setting(err));
    mem_budget *budget = mem_budget_new();
    fletch_database *db = *out = budget ? mem_alloc_zeroed(budget, sizeof *db) : NULL;
    if (!db) {
        mem_budget_close(budget);
        return err_nomem(err);
    }
    db->budget = budget;
    db->settings = settings_default();
    pthread_mutex_init(&db->lock, NULL);
    return FLETCH_OK;
}

fletch_status database_set(fletch_database *db, slice name, slice value, fletch_error *err) {
    pthread_mutex_lock(&db->lock);
    fletch_status status = db->connection_count
                               ? err_set(err, FLETCH_MISUSE, "cannot change a setting while connections are open")
                               : settings_change(&db->settings, db->budget, name, value, err);
    if (status == FLETCH_OK) {
        pool_free(db->pool);
        db->pool = NULL;
    }
    pthread_mutex_unlock(&db->lock);
    return status;
}

void database_close(fletch_database *db) {
    mem_budget *budget = db->budget;
    pool_free(db->pool);
    pthread_mutex_destroy(&db->lock);
    mem_free(db);
    mem_budget_close(budget);
}

fletch_status connection_open(fletch_database *db, fletch_connection **out, fletch_error *err) {
    pthread_mutex_lock(&db->lock);
    if (!db->pool) db->pool = pool_new(db->budget, db->settings.thread_count);
    fletch_connection *conn = *out = db->pool ? mem_alloc_zeroed(db->budget, sizeof *conn) : NULL;
    if (conn) {
        *conn = (fletch_connection){db, {db->budget, db->pool, &conn->notices, db->settings}};
        notices_init(&conn->notices, db->budget);
        db->connection_count++;
    }
    pthread_mutex_unlock(&db->lock);
    return conn ? FLETCH_OK : err_nomem(err);
}

void connection_close(fletch_connection *conn) {
    fletch_database *db = conn->db;
    source_cache_release(&conn->sources);
    notices_release(&conn->notices);
    mem_free(conn);
    pthread_mutex_lock(&db->lock);
    db->connection_count--;
    pthread_mutex_unlock(&db->lock);
}
