/* The engine is given only as many pictures as it can run at once. The rest wait in their readers, where a
 * live source can still replace them with newer ones. */
#include "tools/run/source_queue.h"

#include <stdio.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report.h"

enum {
    CANCEL_POLL_MS = 50
};

/* A picture from its submission until it has been answered, or a source's failure waiting for its turn. */
typedef struct Flight {
    struct Flight *next;
    Lanes *lanes;
    Picture picture;
    LaneNews news;
    atomic_bool landed; /* the rest is set */
    Status status;
    ingot_result *result;
    char message[MESSAGE_CAPACITY];
} Flight;

typedef struct Lane {
    SourceReader *reader; /* NULL unless the lane is open */
    bool read_all;
    Flight *oldest, *newest;
    int flights;
} Lane;

struct Lanes {
    Engine *engine;
    const Paths *sources;
    SourceReaderOptions reading;
    const ingot_predict_options *decoding;
    int capacity; /* of the engine, and of each lane */

    Lane *lanes;
    size_t count, next_to_open;
    LIST(size_t) open;
    int open_files;
    size_t next_to_feed, next_to_answer; /* places in `open`, which go round */
    Flight *answered;

    atomic_int running;
    pthread_mutex_t lock;
    pthread_cond_t rung;
    bool has_news;
};

/* ---- On other threads ---- */

static void ring(void *context) {
    Lanes *lanes = context;
    pthread_mutex_lock(&lanes->lock);
    lanes->has_news = true;
    pthread_cond_signal(&lanes->rung);
    pthread_mutex_unlock(&lanes->lock);
}

static void land(void *context, Status status, ingot_result *result) {
    Flight *flight = context;
    Lanes *lanes = flight->lanes;
    flight->status = status;
    flight->result = result;
    if (status != INGOT_OK) snprintf(flight->message, sizeof flight->message, "%s", ingot_error_message());
    lanes->running--;
    flight->landed = true; /* from here on it may be freed */
    ring(lanes);
}

/* ---- Feeding ---- */

static bool is_url(const Lanes *lanes, size_t lane) {
    return source_kind(lanes->sources[lane].items[0]) == SOURCE_LIVE;
}

static Status open_lane(Lanes *lanes, size_t lane) {
    TRY(reader_open(&lanes->sources[lane], &lanes->reading, &lanes->lanes[lane].reader));
    lanes->open_files += !is_url(lanes, lane);
    return LIST_PUSH(&lanes->open, lane);
}

static Status open_more_files(Lanes *lanes) {
    for (; lanes->next_to_open < lanes->count && lanes->open_files < LANES_OF_FILES_AT_ONCE;
         lanes->next_to_open++)
        if (!is_url(lanes, lanes->next_to_open)) TRY(open_lane(lanes, lanes->next_to_open));
    return INGOT_OK;
}

static void flight_free(Flight *flight) {
    if (!flight) return;
    picture_free(&flight->picture);
    ingot_result_free(flight->result);
    memory_free(flight);
}

/* Sends off the lane's next picture, if its reader has one. */
static Status feed_lane(Lanes *lanes, Lane *lane, bool *fed) {
    *fed = false;
    if (lane->read_all || lane->flights == lanes->capacity) return INGOT_OK;
    Picture picture;
    Status status = reader_poll(lane->reader, &picture, &lane->read_all);
    if (status == INGOT_OK && !picture.frame.planes[0]) return INGOT_OK;
    Flight *flight = memory_alloc_zeroed(1, sizeof *flight);
    if (!flight) picture_free(&picture);
    TRY_ALLOC(flight);
    flight->lanes = lanes;
    flight->picture = picture;
    flight->news = status == INGOT_OK ? LANE_ANSWER : LANE_UNREADABLE;
    *(lane->oldest ? &lane->newest->next : &lane->oldest) = flight;
    lane->newest = flight;
    lane->flights++;
    lanes->running++;
    ingot_request request = {sizeof request, NULL, &flight->picture.frame, 1, lanes->decoding};
    if (status == INGOT_OK) status = ingot_submit(lanes->engine, &request, land, flight);
    if (status != INGOT_OK) land(flight, status, NULL);
    *fed = true;
    return INGOT_OK;
}

/* Lanes take turns, so that a fast file cannot crowd out a camera. */
static Status feed(Lanes *lanes) {
    for (size_t passed = 0; passed < lanes->open.count && lanes->running < lanes->capacity;) {
        size_t place = lanes->next_to_feed++ % lanes->open.count;
        bool fed;
        TRY(feed_lane(lanes, &lanes->lanes[lanes->open.items[place]], &fed));
        passed = fed ? 0 : passed + 1;
    }
    return INGOT_OK;
}

/* ---- Answering ---- */

static void end_lane(Lanes *lanes, size_t place) {
    size_t lane = lanes->open.items[place];
    reader_close(lanes->lanes[lane].reader);
    lanes->lanes[lane].reader = NULL;
    lanes->open_files -= !is_url(lanes, lane);
    lanes->open.items[place] = lanes->open.items[--lanes->open.count];
}

static bool take_event(Lanes *lanes, size_t place, LaneEvent *event) {
    *event = (LaneEvent){LANE_ENDED, lanes->open.items[place]};
    Lane *lane = &lanes->lanes[event->lane];
    Flight *flight = lane->oldest;
    if (!flight && lane->read_all) end_lane(lanes, place);
    if (!flight) return lane->read_all;
    if (!flight->landed) return false;
    lane->oldest = flight->next;
    lane->flights--;
    lanes->answered = flight;
    *event = (LaneEvent){flight->news, event->lane, &flight->picture, flight->result, flight->status};
    return true;
}

static bool find_event(Lanes *lanes, LaneEvent *event) {
    for (size_t i = 0; i < lanes->open.count; i++)
        if (take_event(lanes, lanes->next_to_answer++ % lanes->open.count, event)) return true;
    *event = (LaneEvent){ALL_LANES_ENDED};
    return lanes->open.count == 0;
}

static void wait_for_news(Lanes *lanes) {
    pthread_mutex_lock(&lanes->lock);
    if (!lanes->has_news) condition_wait_until(&lanes->rung, &lanes->lock, clock_ms() + CANCEL_POLL_MS);
    lanes->has_news = false;
    pthread_mutex_unlock(&lanes->lock);
}

Status lanes_next(Lanes *lanes, LaneEvent *event) {
    flight_free(lanes->answered);
    lanes->answered = NULL;
    for (;; wait_for_news(lanes)) {
        TRY(check_cancelled());
        TRY(open_more_files(lanes));
        TRY(feed(lanes));
        if (find_event(lanes, event)) break;
    }
    TRY(feed(lanes)); /* the engine works on while the caller answers */
    if (event->status != INGOT_OK) set_message("%s", lanes->answered->message);
    return INGOT_OK;
}

/* ---- Opening and closing ---- */

static Status open_urls(Lanes *lanes) {
    for (size_t i = 0; i < lanes->count; i++)
        if (is_url(lanes, i)) TRY(open_lane(lanes, i));
    return INGOT_OK;
}

Status lanes_open(Engine *engine, const Paths *sources, size_t count, const SourceReaderOptions *reading,
                  const ingot_predict_options *decoding, Lanes **lanes) {
    Lanes *made = *lanes = memory_alloc(1, sizeof *made);
    TRY_ALLOC(made);
    *made = (Lanes){engine, sources, *reading, decoding, engine_capacity(engine)};
    made->reading.notify = ring;
    made->reading.context = made;
    pthread_mutex_init(&made->lock, NULL);
    condition_init(&made->rung);
    TRY_ALLOC(made->lanes = memory_alloc_zeroed(count, sizeof(Lane)));
    made->count = count;
    return open_urls(made);
}

void lanes_close(Lanes *lanes) {
    if (!lanes) return;
    char message[MESSAGE_CAPACITY]; /* cancelling sets one */
    snprintf(message, sizeof message, "%s", ingot_error_message());
    ingot_engine_close(lanes->engine, INGOT_CLOSE_CANCEL);
    set_message("%s", message);
    for (size_t i = 0; i < lanes->count; i++) {
        reader_close(lanes->lanes[i].reader);
        for (Flight *flight = lanes->lanes[i].oldest, *next; flight; flight = next) {
            next = flight->next;
            flight_free(flight);
        }
    }
    flight_free(lanes->answered);
    pthread_cond_destroy(&lanes->rung);
    pthread_mutex_destroy(&lanes->lock);
    LIST_FREE(&lanes->open);
    memory_free(lanes->lanes);
    memory_free(lanes);
}
