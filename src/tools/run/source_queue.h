/* Pictures from several readers at once, through all of an engine's streams. A source queue holds sources
 * that are read one after another. Each keeps its order, and none waits for another's source. */
#pragma once

#include "media/source.h"
#include "runtime/engine.h"

enum {
    FILE_QUEUES_AT_ONCE = 8 /* a queue that starts with a URL never waits for its turn */
};

/* One thread uses it. */
typedef struct SourceScheduler SourceScheduler;

/* `sources` has a list for each queue, none empty. It and `decoding` are borrowed until the scheduler is
 * closed. */
Status scheduler_open(Engine *engine, const Texts *sources, size_t count, const SourceReaderOptions *reading,
                      const ingot_predict_options *decoding, SourceScheduler **scheduler);

typedef enum QueueEventKind {
    QUEUE_RESULT,
    QUEUE_UNREADABLE, /* a source has failed, with this thread's message; its queue goes on */
    QUEUE_ENDED,
    ALL_QUEUES_ENDED
} QueueEventKind;

typedef struct QueueEvent {
    QueueEventKind kind;
    size_t queue;
    const Picture *picture;
    const ingot_result *result; /* NULL if the engine failed, with this thread's message */
    Status status;
} QueueEvent;

/* Waits for the next event, which is valid until the next call. */
Status scheduler_next(SourceScheduler *scheduler, QueueEvent *event);

/* Closes the engine too, cancelling what it has yet to start. This thread's message stays as it is. */
void scheduler_close(SourceScheduler *scheduler);
RELEASES(SourceScheduler, scheduler_close)
