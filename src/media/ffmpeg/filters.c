#include "media/ffmpeg/filters.h"

#ifdef HAVE_FFMPEG
#include <libavfilter/avfilter.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
#include <pthread.h>

#include "base/arith.h"

/* clang-format off */
#define AVFILTER_FUNCTIONS(X) \
    X(av_buffersink_get_frame) X(av_buffersrc_add_frame_flags) X(avfilter_graph_alloc) X(avfilter_graph_config) \
    X(avfilter_graph_free) X(avfilter_graph_parse_ptr)
/* clang-format on */

static struct { AVFILTER_FUNCTIONS(POINTER_TO) } avfilter;
static Library library;

static void load(void) {
#define AVFILTER_SYMBOL(function) SYMBOL_IN(avfilter, function)
    static const Symbol symbols[] = {AVFILTER_FUNCTIONS(AVFILTER_SYMBOL)};
    library_load(&library, (const char *[]){"libavfilter.so." AV_STRINGIFY(LIBAVFILTER_VERSION_MAJOR), NULL},
                 symbols, COUNT_OF(symbols));
}

Status filters_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (library.handle) return INGOT_OK;
    return FAIL(
        INGOT_UNSUPPORTED,
        "libavfilter, which HDR and interlaced video need, did not load (%s); install the package ffmpeg",
        library.error);
}

void filter_chain_free(FilterChain *chain) {
    if (chain->graph) avfilter.avfilter_graph_free(&chain->graph);
    *chain = (FilterChain){0};
}

static Status build(FilterChain *chain, const char *description) {
    TRY(filters_load());
    filter_chain_free(chain);
    AVFilterGraph *graph = chain->graph = avfilter.avfilter_graph_alloc();
    TRY_FOREIGN_ALLOC(graph);
    graph->nb_threads = 1; /* the cores are the engine's */
    TRY_FFMPEG(avfilter.avfilter_graph_parse_ptr(graph, description, NULL, NULL, NULL), INGOT_UNSUPPORTED);
    chain->source = graph->filters[0];
    chain->sink = graph->filters[graph->nb_filters - 1];
    TRY_FFMPEG(avfilter.avfilter_graph_config(graph, NULL), INGOT_UNSUPPORTED);
    memcpy(chain->description, description, strlen(description) + 1);
    return INGOT_OK;
}

Status filter_chain_run(FilterChain *chain, const char *filters, AVFrame *in, AVFrame *out) {
    char description[sizeof chain->description];
    snprintf(description, sizeof description, "buffer=video_size=%dx%d:pix_fmt=%d:time_base=1,%s,buffersink",
             in->width, in->height, in->format, filters);
    if (strcmp(description, chain->description) != 0) TRY(build(chain, description));
    TRY_FFMPEG(avfilter.av_buffersrc_add_frame_flags(chain->source, in, AV_BUFFERSRC_FLAG_KEEP_REF),
               INGOT_UNSUPPORTED);
    ffmpeg.av_frame_unref(out);
    int code = avfilter.av_buffersink_get_frame(chain->sink, out);
    return code >= 0 || code == AVERROR(EAGAIN) ? INGOT_OK : ffmpeg_failure(code, INGOT_UNSUPPORTED);
}
#endif
