#ifndef WR_BASE_HASH_H
#define WR_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* FNV-1a, folded so that the low bits depend on every byte. For tables, not for identity. */
static inline uint64_t wr_hash(const void *bytes, size_t length)
{
    uint64_t hash = 0xCBF29CE484222325U;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U;
    return hash ^ hash >> 32;
}

#endif
