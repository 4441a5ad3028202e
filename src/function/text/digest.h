/* MD5 (RFC 1321), SHA-1 and SHA-256 (FIPS 180-4). The first two are for checksums and keys, not for security. */
#pragma once

#include "base/slice.h"

#define MD5_BYTES 16
#define SHA1_BYTES 20
#define SHA256_BYTES 32

void md5_digest(slice bytes, char digest[MD5_BYTES]);
void sha1_digest(slice bytes, char digest[SHA1_BYTES]);
void sha256_digest(slice bytes, char digest[SHA256_BYTES]);
