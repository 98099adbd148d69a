/* What the user asks of the quantizer, and the form of QDQ that a target wants. */
#pragma once

#include "data/labels/labels.h"
#include "data/samples/samples.h"
#include "quant/ranges.h"

typedef struct QuantConfig {
    DataSource calib;
    int threads; /* 0: one for each core */

    const char *origin; /* for messages: the first of the options below that is given, or NULL */
    RangeMethod method;
    Texts keep_float;            /* patterns of node names */
    const char *labels, *images; /* either may be NULL */
    LabelMatching label_matching;
    const double *max_loss, *min_snr; /* NULL: the default, which depends on what can be measured */
} QuantConfig;

/* Which values get a QuantizeLinear and a DequantizeLinear. The tail, which is all that follows the last
 * integer layers (such as the decoding of boxes), stays float. */
typedef enum Coverage {
    /* What integer layers read, and the views, pools and concatenations that lead there from another. */
    COVER_CHAINS,
    /* Only what integer layers read, and the other operand of a residual Add. */
    COVER_LAYER_INPUTS,
    /* Every value, except between a layer and its Relu or Clip. */
    COVER_EVERYTHING
} Coverage;

typedef struct QuantPolicy {
    Type activations; /* INGOT_UINT8 or INGOT_UINT16 with a zero point, or INGOT_INT8 without */
    Coverage coverage;
    bool wide_fallback; /* a sensitive layer gets 16-bit activations rather than float */
    bool wide_tail;     /* with COVER_EVERYTHING: the tail gets 16 bits rather than float */
} QuantPolicy;

#define POLICY_INGOT ((QuantPolicy){INGOT_UINT8, COVER_CHAINS})
