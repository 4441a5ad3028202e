/* The public API's user-defined functions. */
#include "engine/user_functions.h"

static fletch_status create(fletch_database *db, const fletch_signature *signature, fletch_scalar function,
                            const fletch_aggregate *aggregate, fletch_error *err) {
    if (db && signature) return database_create_function(db, signature, function, aggregate, err);
    if (signature && signature->release) signature->release(signature->context);
    return err_set(err, FLETCH_MISUSE, "the %s is NULL", db ? "signature" : "database");
}

fletch_status fletch_create_function(fletch_database *db, const fletch_signature *signature, fletch_scalar function,
                                     fletch_error *err) {
    return create(db, signature, function, NULL, err);
}

fletch_status fletch_create_aggregate(fletch_database *db, const fletch_signature *signature,
                                      const fletch_aggregate *aggregate, fletch_error *err) {
    return create(db, signature, NULL, aggregate, err);
}

bool fletch_drop_function(fletch_database *db, const char *name) {
    return db && name && database_drop_function(db, slice_of(name));
}
