/* What one connection to a stream leaves for the next: what kind of stream it is, and which packets it gave.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REMEMBERED_PACKETS = 4096 /* three segments of 20 s, at 60 frames a second */
};

/* A zeroed one is for a stream that has yet to be opened. */
typedef struct StreamHistory {
    bool live;
    bool buffered;    /* the server keeps what it sends, so frames come in bursts and may come again */
    bool segmented;   /* HLS or DASH */
    bool may_recover; /* another try could go better than the latest */
    bool finished;    /* it passed for live, but all of it has now been read */

    /* Fingerprints: the first packet's, and a ring of the latest. */
    uint64_t first, recent[REMEMBERED_PACKETS];
    size_t count;
    int64_t latest_time;

    /* Of the present connection. */
    size_t repeats, new_packets;
} StreamHistory;

void history_begin_connection(StreamHistory *history);

/* Notes a video packet, and tells whether an earlier connection gave it too. `time` is its decoding time. */
bool history_repeats(StreamHistory *history, const uint8_t *bytes, size_t size, int64_t time);
