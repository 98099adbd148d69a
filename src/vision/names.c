#include "vision/names.h"

#include <stdio.h>
#include <string.h>

NAME_TABLE(pixel_format_names, "rgb", "bgr", "rgba", "gray", "nv12", "nv21", "i420", "yuyv", "yuv444");
NAME_TABLE(color_names, NULL, "bt601-limited", "bt601-full", "bt709-limited", "bt709-full");
NAME_TABLE(model_color_names, "rgb", "bgr", "gray");
NAME_TABLE(layout_names, "nchw", "nhwc");
NAME_TABLE(resize_names, "stretch", "letterbox", "crop");
NAME_TABLE(interpolation_names, "bilinear", "antialias", "bicubic", "nearest");
NAME_TABLE(pad_align_names, "center", "top-left");
NAME_TABLE(task_names, "none", "classify", "detect", "segment", "pose", "obb", "semantic");
NAME_TABLE(head_names, "auto", "scores", "yolov8", "yolov5", "yolox", "end-to-end", "yolov8-raw", "pixels");

const char *name_of(const NameTable *table, int value) {
    return value >= 0 && value < table->count && table->names[value] ? table->names[value] : "unknown";
}

Status name_find(const NameTable *table, const char *name, int *value) {
    char choices[256] = "";
    size_t length = 0;
    for (int i = 0; i < table->count; i++) {
        if (!table->names[i]) continue;
        if (strcmp(table->names[i], name) == 0) {
            *value = i;
            return INGOT_OK;
        }
        snprintf(choices + length, sizeof choices - length, "%s%s", length ? ", " : "", table->names[i]);
        length = strlen(choices);
    }
    return FAIL(INGOT_BAD_OPTION, "'%s' is not one of %s", name, choices);
}

Status name_from_json(const NameTable *table, const json_t *string, int *value) {
    if (!json_is_string(string))
        return FAIL(INGOT_BAD_OPTION, "expected a name, such as \"%s\"", table->names[table->count - 1]);
    return name_find(table, json_string_value(string), value);
}
