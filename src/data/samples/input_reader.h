/* One input's share of the samples: its files, read as one tensor after another. */
#pragma once

#include "data/npy.h"
#include "media/source.h"
#include "runtime/file/engine_def.h"

typedef enum SampleForm {
    AS_MODEL_TAKES, /* the model's own tensors: pictures and frames go through the recipe */
    AS_CALLER_GIVES /* what an engine is called with, which may be frames */
} SampleForm;

/* How the elements of an array become the input's. */
typedef struct ArrayForm {
    Tensor item;     /* the type and shape of one item of a batch, as it is stored */
    int64_t items;   /* in the array */
    int64_t batch;   /* in one sample */
    bool transposed; /* it has its channels at the other end */
    bool to_last;    /* which is the first */
    bool is_frame;   /* pixels of this format, which go through the recipe */
    ingot_pixel_format format;
    bool holds_whole; /* it has the items of all parts of a split input in turn */
} ArrayForm;

/* Of an input that is one camera of a split one, so that the data for that can feed it. */
typedef struct SplitPart {
    const char *whole; /* NULL for any other input */
    int64_t index, count;
} SplitPart;

typedef struct InputReader {
    const EngineDef *def;
    size_t index; /* of the input */
    const Value *input;
    const InputSpec *spec;
    const char *flag; /* the option that names the data */
    SampleForm wanted_form;
    SplitPart part;
    Paths files;
    bool for_whole;    /* the user gave them for the input that this is a part of */
    bool has_pictures; /* the files are images and videos; otherwise arrays */
    bool aimed;        /* the user gave them for this input, so a lone array needs no key */
    bool quiet;        /* its notes and warnings have been given */
    bool has_pixels;   /* floats in its arrays are pixels, not prepared tensors */
    bool never_skips;  /* an unreadable picture is an error, and not a warning */

    Tensor sample;            /* the latest, which the reader owns */
    const ingot_frame *frame; /* or else this, where a caller gives a lone input a picture */
    const char *file;         /* that it came from */
    bool is_live;             /* and that has no end */
    bool prepared;            /* it did not go through the recipe */

    /* The place in the files. */
    bool repeats; /* they hold one sample, which goes with all of the other inputs' */
    size_t next_file, skipped_count;
    size_t known_left; /* samples, as far as can be told without reading on */
    SourceReader *pictures;
    ArrayStream *array;
    Blob *raw;
    ArrayForm form;
    int64_t next_item;
    Region title; /* of a live source */
    LIST(char) sample_bytes, item_bytes, frame_bytes, scratch;
} InputReader;

/* Reads the next sample; unless it is `wanted`, its elements may be left out.
 * `*found` is false at the end. */
Status input_reader_next(InputReader *reader, bool wanted, bool *found);

void input_reader_rewind(InputReader *reader);
void input_reader_free(InputReader *reader);

/* The input takes frames, and they are wanted as they are. */
static inline bool input_reader_keeps_frames(const InputReader *reader) {
    return reader->wanted_form == AS_CALLER_GIVES && reader->spec->takes_frames;
}

/* The lowest and highest values that a recipe can give. */
void recipe_extent(const Recipe *recipe, float *low, float *high);

/* ---- arrays.c ---- */

/* Going by the name: .npy or .npz; and those, .raw or .bin. */
bool is_numpy_file(const char *path);
bool is_array_file(const char *path);

/* The type and shape of what a raw file of `size` bytes holds for this port. */
Status raw_file_form(const ingot_port *port, size_t size, Tensor *tensor);

/* Opens the input's array in `reader->file`, and settles its form. */
Status input_reader_open_array(InputReader *reader);
