/* MD5, as RFC 1321 defines it. For checksums and keys, not for security. */
#pragma once

#include "base/slice.h"

#define MD5_BYTES 16

void md5_digest(slice bytes, char digest[MD5_BYTES]);
