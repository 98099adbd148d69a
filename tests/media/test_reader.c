/* The reader's thread and queue, and video out and in again. These also suit -DINGOT_SANITIZE=thread. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/report.h"
#include "media/draw/outline.h"
#include "media/source.h"
#include "media/video/video.h"
#include "media/video/video_writer.h"

enum {
    HEIGHT = 17,
    WIDTH = 35,
    FRAMES = 12,
    STEP = 20 /* in grey, from frame to frame */
};

static char folder[] = "/tmp/ingot-reader-XXXXXX";
static bool has_video;

static Status write_video(void *path) {
    Image image;
    TRY(image_create(HEIGHT, WIDTH, &image));
    VideoWriter *writer;
    Status status = video_writer_open(path, &(Picture){image_frame(&image), .rate = 25}, &writer);
    for (int i = 0; i < FRAMES && status == INGOT_OK; i++) {
        memset(image.pixels, i * STEP, (size_t)HEIGHT * WIDTH * 3);
        status = video_writer_add(writer, &image, 40 * i);
    }
    image_free(&image);
    return video_writer_finish(writer, status);
}

static int set_up(void **state) {
    (void)state;
    if (!mkdtemp(folder) || chdir(folder) != 0) return -1;
    assert_ok(image_write("p.png", &(Image){1, 1, (uint8_t[3]){7}}));
    has_video = video_check_support() == INGOT_OK;
    if (has_video) assert_ok(write_video("v.mp4"));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    remove("p.png");
    remove("v.mp4");
    return rmdir(folder);
}

static void failures_come_in_their_turn(void **state) {
    (void)state;
    const char *names[300];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i] = i % 7 == 3 ? "absent.png" : "p.png";
    Texts sources = {names, COUNT_OF(names)};
    SourceReader *reader;
    const Picture *picture;
    assert_ok(reader_open(&sources, NULL, &reader));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool absent = i % 7 == 3;
        check_status(reader_next(reader, &picture), absent ? INGOT_IO_ERROR : INGOT_OK,
                     absent ? "absent.png" : "", __FILE__, __LINE__);
        if (!absent) assert_true(picture->source == i && picture->frame.planes[0][0] == 7);
    }
    assert_ok(reader_next(reader, &picture));
    assert_null(picture);
    reader_close(reader);
}

static int always(void *context) {
    (void)context;
    return 1;
}

static void it_can_be_cancelled_and_closed_at_any_point(void **state) {
    (void)state;
    const char *names[] = {"p.png", "p.png", has_video ? "v.mp4" : "p.png", "p.png", "p.png", "p.png"};
    Texts sources = {names, COUNT_OF(names)};
    size_t in_use = memory_in_use();
    for (int taken = 0; taken < FRAMES + 8; taken++) {
        SourceReader *reader;
        const Picture *picture;
        assert_ok(reader_open(&sources, NULL, &reader));
        for (int i = 0; i < taken; i++)
            assert_ok(reader_next(reader, &picture));
        ingot_monitor monitor = {sizeof monitor, .cancelled = always};
        report_to(&monitor);
        assert_int_equal(reader_next(reader, &picture), INGOT_CANCELLED);
        report_to(NULL);
        reader_close(reader);
        assert_int_equal(memory_in_use(), in_use);
    }
}

static Status check_frame(SourceReader *reader, int number) {
    const Picture *picture;
    TRY(reader_next(reader, &picture));
    assert_non_null(picture);
    assert_int_equal(picture->frame.format, INGOT_PIXELS_I420);
    assert_int_equal(picture->number, number);
    assert_float_equal(picture->timestamp_ms, 40 * number, 0.01);
    Image image;
    TRY(picture_to_image(picture, &image));
    assert_true(abs(image.pixels[0] - number * STEP) <= 3);
    image_free(&image);
    return INGOT_OK;
}

static Status read_video(void *path) {
    Texts sources = {(const char *[]){path}, 1};
    SourceReader *reader;
    Status status = reader_open(&sources, NULL, &reader);
    for (int i = 0; i < FRAMES && status == INGOT_OK; i++)
        status = check_frame(reader, i);
    reader_close(reader);
    return status;
}

static void video_stays_yuv_and_survives_failed_allocations(void **state) {
    (void)state;
    if (!has_video) skip();
    assert_survives_failed_allocations(write_video, "v.mp4");
    assert_survives_failed_allocations(read_video, "v.mp4");
}

/* The shoelace formula gives the area within a polygon, whatever parts and holes it has. */
static Status check_outline(void *context) {
    Polygon polygon = {0};
    Status status = mask_outline(context, &polygon);
    float twice_area = 0;
    for (size_t i = 0; i < polygon.count; i++) {
        Point a = polygon.items[i], b = polygon.items[(i + 1) % polygon.count];
        twice_area += a.x * b.y - b.x * a.y;
    }
    if (status == INGOT_OK) assert_float_equal(twice_area, 2 * 10, 0);
    LIST_FREE(&polygon);
    return status;
}

static void an_outline_has_the_area_of_its_mask(void **state) {
    (void)state;
    static const uint8_t pixels[] = {1, 1, 1, 0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0, 1, 0};
    assert_survives_failed_allocations(check_outline, &(ingot_mask){3, 7, 4, 5, pixels});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_come_in_their_turn),
        cmocka_unit_test(it_can_be_cancelled_and_closed_at_any_point),
        cmocka_unit_test(video_stays_yuv_and_survives_failed_allocations),
        cmocka_unit_test(an_outline_has_the_area_of_its_mask),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
