/* Images, and .npy and .npz files both whole and in parts. */
#include "base/arith.h"
#include "data/npy.h"
#include "media/image/codecs.h"
#include "mutate.h"

static void read_in_parts(const char *path, const char *name) {
    ArrayStream *stream = NULL;
    Tensor whole;
    bool more = went_well(npy_open(path, name, &stream, &whole));
    for (int64_t left = more ? shape_count(&whole.shape) : 0, count; more && left; left -= count) {
        count = min64(left, 50);
        more = went_well(npy_next(stream, &(Tensor){whole.type, {1, {count}}}));
    }
    npy_close(stream);
}

static void read_arrays(const char *path) {
    NamedTensors arrays = {0};
    went_well(npy_read(path, &fuzz_region, &arrays));
    LIST_FREE(&arrays);
    Texts names = {0};
    if (went_well(npy_list(path, &fuzz_region, &names)))
        read_in_parts(path, names.count ? names.items[0] : NULL);
    LIST_FREE(&names);
}

/* The codecs of video, which the other formats use, take too long and too much memory. */
static bool is_fuzzed(Bytes input) {
    const ImageSignature *signature = find_signature(input.start, input.size);
    const ImageCodec *codec = signature ? signature->codec : &ffmpeg_codec;
    return codec != &ffmpeg_codec && codec != &gif_codec && codec != &avif_codec && codec != &heic_codec;
}

void fuzz_one(Bytes input) {
    Image image;
    if (is_fuzzed(input) && went_well(image_decode(input.start, input.size, 0, &image))) image_free(&image);
    if (input.size > 1 && (input.start[1] == 'K' || input.start[1] == 'N'))
        read_arrays(scratch_file("arrays", input));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    return seed % 3 ? LLVMFuzzerMutate(data, size, capacity) : mutate_text(data, size, capacity, seed);
}
