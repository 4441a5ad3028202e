/* IPv4 and IPv6 addresses and networks, to and from text. */
#pragma once

#include "base/slice.h"

typedef struct {
    u128 bits; /* An IPv4 address is in the lowest 32. */
    uint8_t width_bits, prefix_bits;
} ip_address;

#define IPV4_BITS 32
#define IPV6_BITS 128
#define IP_TEXT_BYTES 96
#define IP_PACKED_BYTES 18

/* An address with an optional /prefix. A part of an IPv4 address must have no leading zero, which some programs take
 * for octal. */
bool parse_ip_address(slice text, ip_address *out);
/* As RFC 5952 recommends; a prefix as long as the address is left out. Returns the end, with no NUL. */
char *format_ip_address(char *out, ip_address address);

/* The bytes of an INET, which sort by family, address and prefix. Returns the end. */
char *ip_pack(char out[IP_PACKED_BYTES], ip_address address);
ip_address ip_unpack(slice packed);

/* The bits after the prefix. */
ALWAYS_INLINE u128 ip_host_mask(ip_address address) {
    unsigned count = (unsigned)(address.width_bits - address.prefix_bits);
    return count ? ~(u128)0 >> (IPV6_BITS - count) : 0;
}

/* ::ffff:1.2.3.4, as a server that listens on IPv6 logs its IPv4 clients. */
ALWAYS_INLINE bool ip_is_mapped(ip_address address) { return address.bits >> IPV4_BITS == 0xFFFF; }
