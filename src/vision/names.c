#include "vision/names.h"

NAME_TABLE(pixel_format_names, "rgb", "bgr", "rgba", "gray", "nv12", "nv21", "i420", "yuyv", "yuv444");
NAME_TABLE(color_names, NULL, "bt601-limited", "bt601-full", "bt709-limited", "bt709-full");
NAME_TABLE(model_color_names, "rgb", "bgr", "gray");
NAME_TABLE(layout_names, "nchw", "nhwc");
NAME_TABLE(resize_names, "stretch", "letterbox", "crop", "squash", "fit");
NAME_TABLE(rounding_names, "nearest", "down", "up");
NAME_TABLE(interpolation_names, "bilinear", "antialias", "bicubic", "nearest", "nearest-exact");
NAME_TABLE(pad_align_names, "center", "top-left");
NAME_TABLE(task_names, "none", "classify", "detect", "segment", "pose", "obb", "semantic");
