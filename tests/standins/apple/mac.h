/* What the stand-in for Apple's libraries shows. It exports one of these as `standin_mac`. */
#ifndef TESTS_STANDINS_APPLE_MAC_H
#define TESTS_STANDINS_APPLE_MAC_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MAC_MOST_CHANNELS = 24
};

typedef struct mac_channel {
    const char *name, *unit; /* either may be NULL */
    int64_t count;
} mac_channel;

typedef struct mac {
    mac_channel channels[MAC_MOST_CHANNELS];
    int channel_count;
    int64_t residency[3]; /* of the GPU: off, and at two speeds */
    int64_t memory_bytes;
    float gpu_celsius[2];
    long creations;       /* of objects so far */
    long failed_creation; /* the one of this number, counting from 1, gives NULL */
    bool fails_to_sample;
    long live; /* objects, services and connections that are not yet released */
} mac;

#endif
