/* Giving an engine's definition its decoder: at build time, and when a version 1 file is read. */
#pragma once

#include "runtime/file/engine_def.h"

/* decoder_identify for the model at its opt shapes, at which the picture has this height and width. */
Status engine_def_identify_decoder(EngineDef *def, int64_t height, int64_t width);

/* Version 1 chose a head by the outputs' shapes, and left the rest to each call's values. Such a decoder is
 * replaced wherever the graph or the metadata tells, and otherwise stays unsettled. */
Status engine_def_migrate_decoder(EngineDef *def);
