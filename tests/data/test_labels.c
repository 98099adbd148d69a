/* The label readers fail cleanly whichever allocation fails, and take any damage. */
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/random.h"
#include "data/labels/labels.h"

static char folder[] = "/tmp/ingot-labels-XXXXXX";

typedef struct Format {
    ingot_task task;
    const char *path, *file, *text;
} Format;

static const Format formats[] = {
    {INGOT_TASK_CLASSIFY, NULL, "images/dog/a b.png", ""},
    {INGOT_TASK_CLASSIFY, "list.txt", "list.txt", "\"images/dog/a b.png\", dog\r\n"},
    {INGOT_TASK_CLASSIFY, "table.csv", "table.csv", "label;file\ndog;\"dog/a b.png\"\n"},
    {INGOT_TASK_DETECT, "yolo", "yolo/dog/a b.txt", "1 .5 .5 .2 .2\n0 0 0 1 0 1 1\n"},
    {INGOT_TASK_DETECT, "yolo", "yolo/classes.txt", "id,name\n0,Dog\n1,\"cat\"\n"},
    {INGOT_TASK_DETECT, "yolo", "yolo/a.names", "item { id: 1 name: 'dog' }\nitem { id: 2 name: 'cat' }"},
    {INGOT_TASK_DETECT, "coco.json", "coco.json",
     "{\"images\": [{\"id\": 7, \"file_name\": \"dog/a b.png\", \"height\": 2, \"width\": 2}],"
     " \"categories\": [{\"id\": 18, \"name\": \"dog\"}, {\"id\": 17, \"name\": \"cat\"}],"
     " \"annotations\": [{\"image_id\": 7, \"category_id\": 18, \"bbox\": [0, 0, 1, 1], \"iscrowd\": 1}]}"},
};

static Status read_format(void *context) {
    const Format *format = context;
    Decoder decoder = {format->task, .class_count = 2, .names = (const char *const[]){"cat", "dog"},
                       .name_count = 2};
    Labels labels = {0};
    Status status = labels_read("images", format->path, &(LabelMatching){0}, &decoder, &labels);
    for (size_t i = 0; status == INGOT_OK && i < labels.images.count; i++) {
        const LabelledImage *image = &labels.images.items[i];
        assert_in_range(image->class_id, 0, 1);
        for (size_t j = 0; j < image->box_count; j++)
            assert_in_range(image->boxes[j].class_id, 0, 1);
    }
    labels_free(&labels);
    return status;
}

static void readers_survive_failed_allocations(void **state) {
    (void)state;
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
        assert_ok(file_write_bytes(format->file, format->text, strlen(format->text)));
        assert_ok(read_format((void *)format));
        assert_survives_failed_allocations(read_format, (void *)format);
    }
}

static void readers_take_damage(void **state) {
    (void)state;
    static const char telling[] = "\\\"{}[],;:/.-0129e \n\xff";
    uint64_t seed = 1;
    for (const Format *format = formats + 1; format < formats + COUNT_OF(formats); format++) {
        int refused = 0, trials = 200;
        for (int trial = 0; trial < trials; trial++) {
            char text[512];
            size_t length = (size_t)snprintf(text, sizeof text, "%s", format->text);
            text[random_next(&seed) % length] = telling[random_next(&seed) % strlen(telling)];
            assert_ok(file_write_bytes(format->file, text, trial % 8 ? length : random_next(&seed) % length));
            refused += read_format((void *)format) != INGOT_OK;
        }
        assert_ok(file_write_bytes(format->file, format->text, strlen(format->text)));
        assert_in_range(refused, 1, trials - 1);
    }
}

static int set_up(void **state) {
    (void)state;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int tear_down(void **state) {
    (void)state;
    static const char *const folders[] = {"images/dog", "images", "yolo/dog", "yolo", folder};
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        failed |= remove(formats[i].file);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        failed |= remove(folders[i]);
    return failed;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_survive_failed_allocations),
        cmocka_unit_test(readers_take_damage),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
