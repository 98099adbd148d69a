"""The stock architectures that Ingot is checked and timed on, built without a download."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import timm.utils
import torch
import torchvision
from torch import Tensor, nn

from pictures import picture
from random_weights import randomize


class Outputs(nn.Module):
    """Turns the named fields of a model's answer into a tuple."""

    def __init__(self, model: nn.Module, *fields: str) -> None:
        super().__init__()
        self.model = model
        self.fields = fields

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        answer = self.model(images)
        return tuple(answer[field] for field in self.fields)


def _double_convolution(inputs: int, outputs: int) -> nn.Module:
    block = torchvision.ops.Conv2dNormActivation
    return nn.Sequential(block(inputs, outputs), block(outputs, outputs))


class UNetLevel(nn.Module):
    """One resolution of a U-Net, around all the lower ones."""

    def __init__(self, inputs: int, width: int, levels_below: int) -> None:
        super().__init__()
        wider = 2 * width
        self.encode = _double_convolution(inputs, width)
        self.below = nn.Sequential(
            nn.MaxPool2d(2),
            UNetLevel(width, wider, levels_below - 1)
            if levels_below > 1
            else _double_convolution(width, wider),
            nn.ConvTranspose2d(wider, width, 2, stride=2),
        )
        self.decode = _double_convolution(wider, width)

    def forward(self, images: Tensor) -> Tensor:
        skip = self.encode(images)
        return self.decode(torch.cat([skip, self.below(skip)], 1))


def _unet() -> nn.Module:
    return nn.Sequential(UNetLevel(3, 32, 4), nn.Conv2d(32, 2, 1))


def _deeplab() -> nn.Module:
    return Outputs(torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None), "out")


def _detr() -> nn.Module:
    import transformers

    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
    return Outputs(transformers.DetrForObjectDetection(config).requires_grad_(), "logits", "pred_boxes")


def _segformer() -> nn.Module:
    import transformers

    config = transformers.SegformerConfig(num_labels=150)  # the defaults are B0's
    return Outputs(transformers.SegformerForSemanticSegmentation(config), "logits")


def _ultralytics(name: str) -> nn.Module:
    import ultralytics

    return (ultralytics.RTDETR if name.startswith("rtdetr") else ultralytics.YOLO)(f"{name}.yaml").model


def _deploy_ultralytics(model: nn.Module) -> nn.Module:
    """What Ultralytics' own exporter does to a model before it hands it to PyTorch's."""
    from ultralytics.nn.modules import C2f

    head = model.model[-1]
    head.export, head.format = True, "onnx"
    if hasattr(head, "one2one_cv2"):
        head.end2end = True
    for layer in model.modules():
        if isinstance(layer, C2f):
            layer.forward = layer.forward_split
    return model.fuse(verbose=False)


class Architecture(NamedTuple):
    create: Callable[[], nn.Module]
    size: int = 224
    deploy: Callable[[nn.Module], nn.Module] = lambda model: model  # what its users do after training


def _from_timm(name: str, size: int = 224) -> Architecture:
    return Architecture(partial(timm.create_model, name), size)


def _from_torchvision(name: str) -> Architecture:
    return Architecture(partial(torchvision.models.get_model, name))


def _from_ultralytics(name: str, size: int = 640) -> Architecture:
    return Architecture(partial(_ultralytics, name), size, _deploy_ultralytics)


MODELS = {
    "resnet18": _from_torchvision("resnet18"),
    "resnext50": _from_torchvision("resnext50_32x4d"),
    "vgg11": _from_torchvision("vgg11"),
    "inception_v3": _from_timm("inception_v3", 299),
    "shufflenet_v2": _from_torchvision("shufflenet_v2_x1_0"),
    "mobilenet_v3_small": _from_torchvision("mobilenet_v3_small"),
    "mobilenet_v4": _from_timm("mobilenetv4_conv_small"),
    "efficientnet_v2_s": _from_timm("tf_efficientnetv2_s", 384),
    "ghostnet": _from_timm("ghostnet_100"),
    "repvgg_a0": _from_timm("repvgg_a0")._replace(deploy=timm.utils.reparameterize_model),
    "convnext_tiny": _from_timm("convnext_tiny"),
    "deit_small": _from_timm("deit_small_patch16_224"),
    "dinov2_small": _from_timm("vit_small_patch14_dinov2", 518),
    "swin_v2_tiny": _from_timm("swinv2_tiny_window8_256", 256),
    "efficientformer_l1": _from_timm("efficientformer_l1"),
    "segformer_b0": Architecture(_segformer, 512),
    "unet": Architecture(_unet, 256),
    "yolo11s": _from_ultralytics("yolo11s"),
    "yolov10n": _from_ultralytics("yolov10n"),
    "yolov8n_seg": _from_ultralytics("yolov8n-seg"),
    "yolov8n_pose": _from_ultralytics("yolov8n-pose"),
    "yolov8n_obb": _from_ultralytics("yolov8n-obb", 1024),
    "rtdetr_l": _from_ultralytics("rtdetr-l"),
    "detr": Architecture(_detr, 800),
    "deeplab_v3": Architecture(_deeplab, 520),
}


def prepare(name: str) -> tuple[nn.Module, Tensor]:
    """The model, ready to export and the same each time, and an input for it."""
    architecture = MODELS[name]
    torch.manual_seed(0)
    generator = np.random.default_rng(1)
    shape = (3, architecture.size, architecture.size)
    batch = torch.from_numpy(np.stack([picture(shape, generator) for _ in range(2)])).float()
    model = architecture.create()
    randomize(model, batch)
    return architecture.deploy(model).eval().requires_grad_(False), batch[:1]
