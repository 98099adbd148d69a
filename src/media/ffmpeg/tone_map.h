/* HDR and wide-gamut pictures as an ordinary screen shows them. */
#pragma once

#include "media/ffmpeg/filters.h"

#ifdef HAVE_FFMPEG
/* The frame is in PQ (HDR10) or HLG, or has BT.2020's primaries or a matrix such as YCgCo. */
bool needs_tone_map(const AVFrame *frame);

/* Gives `shown` the picture in 8-bit planar RGB and BT.709's colours. The frame states its matrix and range.
 */
Status tone_map(FilterChain *chain, AVFrame *frame, AVFrame *shown);
#endif
