/* A database's user-defined functions. A change makes a new set, which takes the place of the old one. */
#pragma once

#include "engine/connection.h"
#include "function/user/user_function.h"

/* The caller releases it. */
function_set *database_pin_functions(fletch_database *db);
/* One of `compute` and `callbacks` is given. The signature's context is taken over, even on failure. */
fletch_status database_create_function(fletch_database *db, const fletch_signature *signature, fletch_scalar compute,
                                       const fletch_aggregate *callbacks, fletch_error *err);
bool database_drop_function(fletch_database *db, slice name);
