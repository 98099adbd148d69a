/* A chain of libavfilter's filters. That library is loaded at the first use, so ordinary video does without.
 */
#pragma once

#include "media/ffmpeg/ffmpeg.h"

#ifdef HAVE_FFMPEG
/* A zeroed FilterChain is empty. */
typedef struct FilterChain {
    char description[512];
    struct AVFilterGraph *graph;
    struct AVFilterContext *source, *sink;
} FilterChain;

/* Feeds a frame to `filters`, which are written as for `ffmpeg -vf`. The chain starts afresh when they
 * change, or the size or format of the frames. What comes out, if anything yet, replaces the contents of
 * `out`. */
Status filter_chain_run(FilterChain *chain, const char *filters, AVFrame *in, AVFrame *out);

void filter_chain_free(FilterChain *chain);

/* Fails, saying what to install, unless libavfilter loads. A chain's first run calls it. */
Status filters_load(void);
#endif
