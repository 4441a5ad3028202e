/* The settings' names, defaults and limits. */
#pragma once

#include "base/env.h"

settings settings_default(void);
/* Makes a setting what it is in `defaults`. */
fletch_status settings_reset(settings *s, const settings *defaults, mem_budget *budget, slice name, fletch_error *err);
/* The memory limit is the budget's. */
fletch_status settings_change(settings *s, mem_budget *budget, slice name, slice value, fletch_error *err);
