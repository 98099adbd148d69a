#include "media/video/stream_history.h"

#include "base/hash.h"

void history_begin_connection(StreamHistory *history) {
    history->may_recover = false;
    history->repeats = history->new_packets = 0;
}

static bool is_known(const StreamHistory *history, uint64_t fingerprint) {
    for (size_t i = 0; i < history->count && i < REMEMBERED_PACKETS; i++)
        if (history->recent[i] == fingerprint) return true;
    return history->count > 0 && history->first == fingerprint;
}

/* Times alone would not tell, since an encoder that restarts uses them again. So a connection overlaps the
 * one before only if its first packet is known, and then until it passes the latest time. */
bool history_repeats(StreamHistory *history, const uint8_t *bytes, size_t size, int64_t time) {
    uint64_t fingerprint = hash_bytes(bytes, size, (uint64_t)time);
    if (history->new_packets == 0 &&
        (history->repeats ? time <= history->latest_time : is_known(history, fingerprint))) {
        history->repeats++;
        return true;
    }
    if (history->count == 0) history->first = fingerprint;
    history->recent[history->count++ % REMEMBERED_PACKETS] = fingerprint;
    history->latest_time = time;
    history->new_packets++;
    return false;
}
