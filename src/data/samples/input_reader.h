/* Reads one input's files as one tensor after another. A sample is what one call takes, which may be a
 * batch; an item is one entry of that batch. */
#pragma once

#include "data/npy.h"
#include "data/raw.h"
#include "media/source.h"
#include "runtime/file/engine_def.h"

typedef enum SampleForm {
    AS_MODEL_TAKES,  /* the model's own tensors: pictures and frames go through the recipe */
    AS_CALLER_GIVES, /* what an engine is called with, which may be frames */
    AS_ONE_CALL      /* the same from one array for each input, whose first axis is then the call's batch */
} SampleForm;

/* How the elements of an array become the input's. */
typedef struct ArrayLayout {
    Tensor item;          /* the type and shape of one item of a batch, as it is stored */
    int64_t items;        /* in the array */
    int64_t batch;        /* in one sample */
    bool transposed;      /* it has its channels at the other end */
    bool to_last;         /* they move from first to last, and not the reverse */
    bool fits_either_way; /* a colour picture, as it is and transposed */
    bool is_frame;        /* pixels of this format, which go through the recipe */
    ingot_pixel_format format;
    bool lacks_batch_axis; /* it is a single frame */
} ArrayLayout;

/* Where an input that --split made lies in the original one, whose data can then feed it. */
typedef struct SplitPart {
    const char *whole; /* NULL for any other input */
    int axis;
    int64_t index, count;
} SplitPart;

typedef struct InputReader {
    const EngineDef *def;
    size_t index; /* of the input */
    const Value *input;
    const InputSpec *spec;
    const char *flag; /* the option that names the data */
    SampleForm form;
    RawType raw_type;
    SplitPart part;
    Texts files;
    bool for_whole;    /* the user gave them for the input that this is a part of */
    bool has_pictures; /* the files are images and videos; otherwise arrays */
    bool aimed;        /* the user gave them for this input, so a lone array needs no key */
    bool listed;       /* they come from an input list */
    bool quiet;        /* its notes and warnings have been given */
    bool has_pixels;   /* floats in its arrays are pixels, not prepared tensors */
    bool never_skips;  /* an unreadable picture is an error, and not a warning */

    Tensor sample;            /* the latest, which the reader owns */
    const ingot_frame *frame; /* or else this, where a caller gives a lone input a picture */
    const char *file;         /* that it came from */
    bool is_live;             /* that file is a live source */
    bool prepared;            /* it did not go through the recipe */

    /* The place in the files. */
    bool repeats; /* they hold one sample, which goes with all of the other inputs' */
    size_t next_file, skipped_count;
    size_t known_left; /* samples, as far as can be told without reading on */
    SourceReader *pictures;
    ArrayStream *array;
    bool is_raw;
    int64_t
        stride; /* in items: the number of parts if the array holds a whole split input, and otherwise 1 */
    ArrayLayout layout;
    int64_t next_item;
    unsigned notes_given;
    Region item_region; /* for what is made of the latest item, or the title of a live source */
    LIST(char) sample_bytes, scratch;
} InputReader;

/* Reads the next sample; unless it is `wanted`, its elements may be left out.
 * `*found` is false at the end. */
Status input_reader_next(InputReader *reader, bool wanted, bool *found);

/* For AS_ONE_CALL: reads the whole of the one file. */
Status input_reader_read_all(InputReader *reader);

void input_reader_rewind(InputReader *reader);
void input_reader_free(InputReader *reader);

/* The input takes frames, and they are wanted as they are. */
static inline bool input_reader_keeps_frames(const InputReader *reader) {
    return reader->form != AS_MODEL_TAKES && reader->spec->takes_frames;
}

/* ---- raw_shape.c ---- */

/* Settles the type and shape of the raw file whose bytes these are, or asks. */
Status input_reader_fit_raw(const InputReader *reader, const Tensor *bytes, Tensor *whole);

/* ---- arrays.c ---- */

/* Opens the input's array in its next file, and settles its layout. */
Status input_reader_open_array(InputReader *reader);
