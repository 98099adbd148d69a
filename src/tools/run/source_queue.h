/* Pictures from several readers at once, through all of an engine's streams. A lane is a list of sources that
 * are read one after another. Each lane keeps its order, and none waits for another's source. */
#pragma once

#include "media/source.h"
#include "runtime/engine.h"

enum {
    LANES_OF_FILES_AT_ONCE = 8 /* a lane that starts with a URL never waits for its turn */
};

/* One thread uses it. */
typedef struct Lanes Lanes;

/* `sources` has a list for each lane, none empty. It and `decoding` are borrowed until the lanes are closed,
 * which they must be whether or not this succeeds. */
Status lanes_open(Engine *engine, const Paths *sources, size_t count, const SourceReaderOptions *reading,
                  const ingot_predict_options *decoding, Lanes **lanes);

typedef enum LaneNews {
    LANE_ANSWER,
    LANE_UNREADABLE, /* a source has failed, with this thread's message; its lane goes on */
    LANE_ENDED,
    ALL_LANES_ENDED
} LaneNews;

typedef struct LaneEvent {
    LaneNews news;
    size_t lane;
    const Picture *picture;
    const ingot_result *result; /* NULL if the engine failed, with this thread's message */
    Status status;
} LaneEvent;

/* Waits for the next event, which is valid until the next call. */
Status lanes_next(Lanes *lanes, LaneEvent *event);

/* Closes the engine too, cancelling what it has yet to start. NULL is ignored. */
void lanes_close(Lanes *lanes);
