/* Writing and drawing, and reading damaged files. The Python tests compare reading with Pillow. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/random.h"
#include "media/draw/draw.h"

static Painter painter;

static size_t bytes_of(const Image *image) {
    return (size_t)image->height * (size_t)image->width * 3;
}

static Image blank(int height, int width) {
    Image image;
    assert_ok(image_create(height, width, &image));
    memset(image.pixels, 128, bytes_of(&image));
    return image;
}

static int count_painted(const Image *image, Rectangle r) {
    int count = 0;
    for (int64_t y = r.top; y < r.bottom; y++)
        for (int64_t x = r.left; x < r.right; x++)
            count += memcmp(image->pixels + 3 * (y * image->width + x), "\x80\x80\x80", 3) != 0;
    return count;
}

/* A smooth picture, and its file. */
static Blob *write_gradient(const char *name, Image *image) {
    *image = blank(21, 34);
    for (size_t i = 0; i < bytes_of(image); i++)
        image->pixels[i] = (uint8_t)(i / 3 % 34 * 2 + i / 3 / 34 * 3 + i % 3 * 50);
    char folder[] = "/tmp/ingot-test-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/%s", folder, name);
    Blob *file;
    assert_ok(image_write(path, image));
    assert_ok(file_read(path, &file));
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(folder), 0);
    return file;
}

static Status decode_and_free(void *file) {
    Image image;
    Status status = image_decode(blob_data(file), blob_size(file), 0, &image);
    assert_true((status == INGOT_OK) == (image.pixels != NULL));
    image_free(&image);
    return status;
}

static void what_is_written_reads_back(void **state) {
    (void)state;
    for (int lossy = 0; lossy < 2; lossy++) {
        Image written, read;
        Blob *file = write_gradient(lossy ? "a.JPEG" : "a.png", &written);
        assert_ok(image_decode(blob_data(file), blob_size(file), 0, &read));
        assert_true(read.height == written.height && read.width == written.width);
        for (size_t i = 0; i < bytes_of(&read); i++)
            assert_in_range(abs(read.pixels[i] - written.pixels[i]), 0, lossy ? 3 : 0);
        assert_survives_failed_allocations(decode_and_free, file);
        assert_fails(image_write("a.gif", &written), INGOT_BAD_OPTION, "a.gif");
        image_free(&written);
        image_free(&read);
        blob_release(file);
    }
}

static Blob *blob_of(const void *bytes, size_t size) {
    Blob *blob = blob_create(size);
    memcpy(blob_data(blob), bytes, size);
    return blob;
}

static void damaged_files_neither_crash_nor_leak(void **state) {
    (void)state;
    static const char runs[] =
        "BM\0\0\0\0\0\0\0\0\x3e\0\0\0\x28\0\0\0\5\0\0\0\3\0\0\0\1\0\x08\0\1\0\0\0"
        "\0\0\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0abcdefgh\2\1\0\3\1\0\1\0\0\0\0\2\1\1\4\1\0\1";
    static const char plain[] = "BM\0\0\0\0\0\0\0\0\x1a\0\0\0\x0c\0\0\0\2\0\2\0\1\0\x18\0abcdefghijklmnop";
    static const char grey[] = "P5 3 2 300\n\0a\0b\0c\0d\0e\0f", text[] = "P3 1 2 9\n1 2 3 4 5 6\n";
    Image images[2];
    Blob *files[] = {write_gradient("a.jpg", &images[0]), write_gradient("a.png", &images[1]),
                     blob_of(runs, sizeof runs - 1),      blob_of(plain, sizeof plain - 1),
                     blob_of(grey, sizeof grey - 1),      blob_of(text, sizeof text - 1)};
    ingot_set_memory_limit(1 << 20); /* a damaged size would be slow to fill */
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_ok(decode_and_free(files[i]));
        size_t held = memory_in_use(), whole = blob_size(files[i]);
        for (int round = 0; round < 1000; round++) {
            size_t size = round % 4 ? whole : 1 + random_next(&seed) % whole;
            Blob *damaged = blob_of(blob_data(files[i]), size);
            for (int change = 0; change < round % 3; change++)
                ((uint8_t *)blob_data(damaged))[random_next(&seed) % size] =
                    (uint8_t)(random_next(&seed) >> (56 + round % 7));
            decode_and_free(damaged);
            blob_release(damaged);
        }
        assert_int_equal(memory_in_use(), held);
        blob_release(files[i]);
    }
    ingot_set_memory_limit(0);
    image_free(&images[0]);
    image_free(&images[1]);
}

static void a_box_is_an_outline_with_its_tag_above(void **state) {
    (void)state;
    Image image = blank(300, 400);
    assert_ok(draw_predictions(&painter, &image, INGOT_TASK_DETECT,
                               &(ingot_prediction){3, "dog", 0.9f, {100, 100, 300, 200}}, 1));
    assert_int_equal(count_painted(&image, (Rectangle){100, 199, 300, 201}), 400);
    assert_int_equal(count_painted(&image, (Rectangle){101, 101, 299, 199}), 0);
    assert_int_equal(count_painted(&image, (Rectangle){100, 90, 130, 100}), 300);
    image_free(&image);
}

static void a_tag_stays_whole_in_the_corner(void **state) {
    (void)state;
    int painted[2];
    for (int corner = 0; corner < 2; corner++) {
        Image image = blank(300, 400);
        float x = corner ? 400 : 100, y = corner ? 0 : 100;
        assert_ok(draw_predictions(&painter, &image, INGOT_TASK_DETECT,
                                   &(ingot_prediction){0, "giraffe", 0.5f, {x - 1, y, x, y + 1}}, 1));
        painted[corner] = count_painted(&image, (Rectangle){0, 0, 400, 300});
        image_free(&image);
    }
    assert_in_range(painted[1], painted[0] - 12, painted[0]);
}

static void drawing_stays_inside_any_picture(void **state) {
    (void)state;
    static const float places[] = {0, 3, 40, -7, 1e30f, -1e30f, INFINITY, NAN};
    static const char *const labels[] = {
        "",     "cr\xc3\xaape", "\xe7\x8c\xab",
        "\xc3", NULL,           "a label that is a good deal longer than any picture here is wide"};
    static const uint8_t pixels[] = {1, 1, 0, 1};
    uint64_t seed = 1;
    for (size_t round = 0; round < 400; round++) {
        Image image = blank(1 + (int)(random_next(&seed) % 50), 1 + (int)(random_next(&seed) % 50));
        ingot_keypoint points[17];
        for (size_t i = 0; i < COUNT_OF(points); i++)
            points[i] = (ingot_keypoint){places[random_next(&seed) % 8], places[random_next(&seed) % 8], 1};
        ingot_prediction prediction = {(int32_t)random_next(&seed),
                                       labels[round % COUNT_OF(labels)],
                                       points[0].x,
                                       {points[1].x, points[1].y, points[2].x, points[2].y},
                                       points[3].x,
                                       points,
                                       COUNT_OF(points),
                                       &(ingot_mask){-1, -1, 2, 2, pixels}};
        assert_ok(draw_predictions(&painter, &image, (ingot_task)(1 + round % 5), &prediction, 1));
        assert_int_equal(count_painted(&image, (Rectangle){0, 0, 1, 1}), 1);
        image_free(&image);
    }
}

static void text_stays_in_its_area(void **state) {
    (void)state;
    static const char *const texts[] = {"giraffe", "Ёж", "γάτα", "قطة", "猫", "wider than the area by far"};
    const Rectangle area = {10, 12, 110, 44};
    Font *font;
    assert_ok(font_open(&font));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Image image = blank(60, 200);
        assert_true(font_width(font, texts[i], 24) > 12);
        assert_ok(font_paint(font, &image, texts[i], 24, area, (Color){{0}}));
        assert_true(count_painted(&image, area) > 100);
        assert_int_equal(count_painted(&image, area), count_painted(&image, (Rectangle){0, 0, 200, 60}));
        image_free(&image);
    }
    font_close(font);
}

static void arabic_letters_join(void **state) {
    (void)state;
    Font *font;
    assert_ok(font_open(&font));
    assert_true(font_width(font, "بببببب", 24) < 4 * font_width(font, "ب", 24));
    font_close(font);
}

static Status draw_with_a_new_painter(void *image) {
    Painter fresh = {0};
    Status status = draw_predictions(&fresh, image, INGOT_TASK_DETECT,
                                     &(ingot_prediction){3, "dog", 0.9f, {9, 30, 50, 50}}, 1);
    painter_free(&fresh);
    return status;
}

static void drawing_survives_failed_allocations(void **state) {
    (void)state;
    Image image = blank(60, 100);
    assert_survives_failed_allocations(draw_with_a_new_painter, &image);
    image_free(&image);
}

static int free_painter(void **state) {
    (void)state;
    painter_free(&painter);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_written_reads_back),
                                       cmocka_unit_test(damaged_files_neither_crash_nor_leak),
                                       cmocka_unit_test(a_box_is_an_outline_with_its_tag_above),
                                       cmocka_unit_test(a_tag_stays_whole_in_the_corner),
                                       cmocka_unit_test(drawing_stays_inside_any_picture),
                                       cmocka_unit_test(text_stays_in_its_area),
                                       cmocka_unit_test(arabic_letters_join),
                                       cmocka_unit_test(drawing_survives_failed_allocations)};
    return cmocka_run_group_tests(tests, NULL, free_painter);
}
