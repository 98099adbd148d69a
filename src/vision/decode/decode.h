/* Postprocessing: from a model's outputs to classes, boxes, masks and keypoints. */
#pragma once

#include "base/list.h"
#include "base/region.h"
#include "vision/placement.h"

/* How the outputs are arranged. N is the number of anchors, C of classes, and E of extra values: mask
 * coefficients, keypoints or an angle. */
typedef enum HeadKind {
    HEAD_AUTO,       /* not chosen yet */
    HEAD_SCORES,     /* [C] logits or probabilities */
    HEAD_YOLOV8,     /* [4 + C + E, N] or its transpose: centre, size, scores; also YOLO11 */
    HEAD_YOLOV5,     /* [N, 5 + C + E]: centre, size, objectness, scores */
    HEAD_YOLOX,      /* the same, with centres and logarithms of sizes in cells of the anchor's grid */
    HEAD_END_TO_END, /* [N, 6 + E]: corners, score, class; needs no suppression */
    HEAD_YOLOV8_RAW, /* the last convolutions of each level: [64, H, W] distances, [C, H, W] logits */
    HEAD_PIXELS      /* [C, H, W] or [H, W, C] scores, or [H, W] classes */
} HeadKind;

/* How an engine's outputs are read. A zeroed Decoder decodes nothing. */
typedef struct Decoder {
    ingot_task task;
    HeadKind head;
    int class_count;
    int keypoint_count, keypoint_size; /* pose: each keypoint is x, y, and with a size of 3 a score */
    const char *const *names;          /* of the classes; may be absent */
    size_t name_count;
} Decoder;

/* Completes a decoder at build time from the outputs' types and shapes (their data is not read) for an input
 * of this height and width. The caller sets the task and what the model's metadata tells: the names,
 * `kpt_shape`, and HEAD_END_TO_END for `end2end` or an export with `nms`. A size that depends on the data may
 * be UNKNOWN. Outputs that fit no head of the task are INGOT_BAD_OPTION, with a message that shows both. */
Status decoder_choose_head(Decoder *decoder, const Tensor *outputs, size_t output_count, int64_t input_height,
                           int64_t input_width);

/* In JSON: task, head, class_count, keypoint_count, keypoint_size and names. NULL if memory runs out. */
json_t *decoder_to_json(const Decoder *decoder);

/* The names are copied into `region`. A wrong value is INGOT_BAD_OPTION. */
Status decoder_from_json(const json_t *object, Region *region, Decoder *decoder);

/* Outputs to decode, of which the first sample of the batch is read. */
typedef struct DecodeJob {
    const Decoder *decoder;
    const Tensor *outputs;
    const ingot_quantization *quantization; /* one for each output, or NULL */
    size_t output_count;
    Placement placement;
    ingot_predict_options options; /* from decode_resolve_options */
} DecodeJob;

/* A zeroed Decoded is empty. */
typedef struct Decoded {
    LIST(ingot_prediction) predictions;
    Tensor class_map; /* its data is NULL unless the task is semantic */
    Region region;    /* for all that the two point to */
} Decoded;

/* Checks a caller's options, which may be NULL or of another release's size, and fills in the rest. */
Status decode_resolve_options(const Decoder *decoder, const ingot_predict_options *given,
                              ingot_predict_options *options);

/* The outputs are checked against the head again, since neither need be trusted. Values that are not finite
 * give no prediction. Free `decoded` whether or not this succeeds. */
Status decode(const DecodeJob *job, Decoded *decoded);
void decoded_free(Decoded *decoded);

/* decoder_choose_head for the outputs of a job, whose decoder is this one. */
Status decoder_fit(Decoder *decoder, const DecodeJob *job);
