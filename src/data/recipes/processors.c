#include "data/recipes/processors.h"

#include <stdio.h>
#include <string.h>

static const PixelStatistics clip_statistics = {{0.48145466f, 0.4578275f, 0.40821073f},
                                                {0.26862954f, 0.26130258f, 0.27577711f}};

static const ImageProcessor processors[] = {
    {" ViT DepthPro ", SIZE_IS_SQUARE, "bilinear", &signed_statistics},
    {" Segformer Pvt DINOv3ViT ", SIZE_IS_SQUARE, "bilinear", &imagenet_statistics},
    {" Siglip DPT PromptDepthAnything ", SIZE_IS_SQUARE, "bicubic", &signed_statistics},
    {" Blip OwlViT ", SIZE_IS_SQUARE, "bicubic", &clip_statistics},
    {" Beit DeiT ", SIZE_IS_SQUARE | CROPS, "bicubic", &signed_statistics},
    {" EfficientNet ", SIZE_IS_SQUARE | DIVIDES_TWICE, "nearest", &signed_statistics},
    {" CLIP ChineseCLIP Bit ViTHybrid ", SIZE_IS_SHORTER | CROPS, "bicubic", &clip_statistics},
    {" MobileNetV1 MobileNetV2 VideoMAE ", SIZE_IS_SHORTER | CROPS, "bilinear", &signed_statistics},
    {" MobileViT ", SIZE_IS_SHORTER | CROPS | FLIPS_CHANNELS | SKIPS_NORMALIZING, "bilinear"},
    {" ConvNext ", SIZE_IS_SHORTER | CROPS_SMALL_SIZES, "bilinear", &signed_statistics, .crop_share = 0.875},
    {" PoolFormer ", SIZE_IS_SHORTER | CROPS, "bicubic", &imagenet_statistics, .crop_share = 0.9},
    {" Levit ", SIZE_IS_SHORTER | CROPS, "bicubic", &imagenet_statistics, .crop_share = 0.875},
    {" Detr ConditionalDetr DeformableDetr Deta GroundingDino ", SIZE_IS_SHORTER | PADS | PADS_TO_BATCH,
     "bilinear", &imagenet_statistics, .longer_side = 1333},
    {" Yolos ", SIZE_IS_SHORTER | PADS | PADS_TO_BATCH | ROUNDS_DOWN, "bilinear", &imagenet_statistics, 16,
     1333},
    {" RTDetr ", SIZE_IS_SHORTER | PADS_TO_BATCH | SKIPS_NORMALIZING, "bilinear", &imagenet_statistics},
    {" MaskFormer Mask2Former ", SIZE_IS_SHORTER | PADS | PADS_TO_BATCH, "bilinear", &imagenet_statistics, 32,
     1333},
    {" OneFormer ", SIZE_IS_SHORTER | PADS_TO_BATCH, "bilinear", &imagenet_statistics, .longer_side = 1333},
    {" TextNet ", SIZE_IS_SHORTER, "bilinear", &imagenet_statistics, 32},
    {" Sam ", PADS, "bilinear", &imagenet_statistics},
    {" GLPN ", KEEPS_OWN_SIZE | ROUNDS_DOWN | SKIPS_NORMALIZING, "bilinear", NULL, 32},
    {" SuperPoint SuperGlue LightGlue EfficientLoFTR ", SKIPS_NORMALIZING, "bilinear"},
    {" Swin2SR ", PADS | KEEPS_OWN_SIZE | SKIPS_NORMALIZING, "bilinear"},
    {" Owlv2 Perceiver Vilt BridgeTower ZoeDepth Donut Nougat VitPose VitMatte Eomt ", HAS_OWN_GEOMETRY,
     "bilinear"},
};

const ImageProcessor *image_processor_find(const char *class_name) {
    static const ImageProcessor common = {"", 0, "bilinear"};
    const char *end = strstr(class_name, "ImageProcessor");
    if (!end) end = strstr(class_name, "FeatureExtractor");
    char word[64];
    snprintf(word, sizeof word, " %.*s ", end && end - class_name < 60 ? (int)(end - class_name) : 0,
             class_name);
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (strstr(processors[i].names, word)) return &processors[i];
    return &common;
}
