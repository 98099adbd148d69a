/* From a frame to boxes: detect ENGINE IMAGE */
#include <stdio.h>

#include "ingot.h"
#include "ingot_tools.h" /* only to read the image; a camera's buffer goes straight into an ingot_frame */

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: detect ENGINE IMAGE\n");
        return 2;
    }
    ingot_engine *engine = NULL;
    ingot_frame *frame = NULL;
    ingot_result *result = NULL;
    ingot_predict_options options = INGOT_PREDICT_OPTIONS;
    options.confidence = 0.4f;

    ingot_status status = ingot_engine_load(argv[1], NULL, &engine);
    if (status == INGOT_OK) status = ingot_image_read(argv[2], &frame);
    if (status == INGOT_OK) status = ingot_predict(engine, frame, 1, &options, &result);
    if (status != INGOT_OK) fprintf(stderr, "%s\n", ingot_error_message());

    for (size_t i = 0; result && i < ingot_result_prediction_count(result); i++) {
        const ingot_prediction *p = ingot_result_prediction(result, i);
        printf("%s %.2f at %.0f %.0f %.0f %.0f\n", p->label, p->score, p->box[0], p->box[1], p->box[2],
               p->box[3]);
    }
    ingot_result_free(result);
    ingot_image_free(frame);
    ingot_engine_release(engine);
    return status == INGOT_OK ? 0 : 1;
}
