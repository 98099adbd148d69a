#include "vision/decode/masks.h"

#include <string.h>

#include "base/arith.h"

static bool divides_span(int64_t divisor, const AxisPlacement *span, int64_t cells) {
    return span->input % divisor == 0 && span->resized % divisor == 0 && span->offset % divisor == 0 &&
           span->input / divisor >= cells;
}

/* The prototypes are enlarged only as far as it takes for the padding to be whole cells. */
static int64_t largest_reduction(const OutputMap *prototypes, const Placement *placement) {
    int64_t reduction = 1;
    while (divides_span(2 * reduction, &placement->y, prototypes->height) &&
           divides_span(2 * reduction, &placement->x, prototypes->width))
        reduction *= 2;
    return reduction;
}

Status mask_maker_init(MaskMaker *maker, const OutputMap *prototypes, const Placement *placement) {
    int64_t reduction = largest_reduction(prototypes, placement);
    maker->prototypes = *prototypes;
    maker->frame_height = placement->y.frame;
    maker->frame_width = placement->x.frame;
    TRY_ALLOC(maker->rows = upsample_taps_create(&placement->y, prototypes->height, reduction));
    TRY_ALLOC(maker->columns = upsample_taps_create(&placement->x, prototypes->width, reduction));
    TRY_ALLOC(maker->logits =
                  memory_alloc((size_t)((prototypes->height + 1) * prototypes->width), sizeof(float)));
    return INGOT_OK;
}

void mask_maker_free(MaskMaker *maker) {
    memory_free(maker->rows);
    memory_free(maker->columns);
    memory_free(maker->logits);
}

/* The cells that some pixels read. */
typedef struct CellRange {
    int64_t first, count;
} CellRange;

static CellRange cells_under(const UpsampleTaps *taps, int64_t start, int64_t count) {
    int64_t first = taps[start].cells[0];
    return (CellRange){first, taps[start + count - 1].cells[UPSAMPLE_TAPS - 1] - first + 1};
}

/* False if a logit is NaN. */
static bool combine_prototypes(const MaskMaker *maker, const OutputMatrix *weights, int64_t anchor,
                               CellRange rows, CellRange columns) {
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
        int64_t cell = row * maker->prototypes.width + columns.first;
        memset(maker->logits + cell, 0, (size_t)columns.count * sizeof(float));
        for (int64_t k = 0; k < weights->columns; k++)
            matrix_add_column(&maker->prototypes.matrix, cell, k, matrix_at(weights, anchor, k),
                              columns.count, maker->logits + cell);
        if (floats_have_nan(maker->logits + cell, columns.count)) return false;
    }
    return true;
}

static void fill_mask(const MaskMaker *maker, const ingot_mask *mask, CellRange columns,
                      uint8_t *restrict pixels) {
    int64_t width = maker->prototypes.width;
    float *line = maker->logits + maker->prototypes.height * width;
    for (int64_t y = 0; y < mask->height; y++) {
        UpsampleTaps row = maker->rows[mask->top + y];
        for (int64_t x = columns.first; x < columns.first + columns.count; x++)
            line[x] = upsample_read(&row, maker->logits + x, width);
        for (int64_t x = 0; x < mask->width; x++)
            pixels[y * mask->width + x] = upsample_read(&maker->columns[mask->left + x], line, 1) > 0;
    }
}

Status mask_make(const MaskMaker *maker, const OutputMatrix *weights, int64_t anchor, const float box[4],
                 Region *region, const ingot_mask **made) {
    ingot_mask mask = {.top = (int32_t)ceilf(box[1]), .left = (int32_t)ceilf(box[0])};
    mask.height = (int32_t)min64((int64_t)ceilf(box[3]), maker->frame_height) - mask.top;
    mask.width = (int32_t)min64((int64_t)ceilf(box[2]), maker->frame_width) - mask.left;
    *made = NULL;
    if (mask.height <= 0 || mask.width <= 0) return INGOT_OK;
    size_t area = (size_t)mask.height * (size_t)mask.width;
    uint8_t *pixels = region_alloc(region, area, 1);
    TRY_ALLOC(mask.pixels = pixels);
    CellRange columns = cells_under(maker->columns, mask.left, mask.width);
    if (!combine_prototypes(maker, weights, anchor, cells_under(maker->rows, mask.top, mask.height), columns))
        return fail_on_nan("a mask");
    fill_mask(maker, &mask, columns, pixels);
    if (memchr(pixels, 1, area)) TRY_ALLOC(*made = region_copy(region, &mask, 1, sizeof mask));
    return INGOT_OK;
}
