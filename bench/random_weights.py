"""Random weights that make a PyTorch model worth comparing.

A freshly initialized network hides faults. Its norms are the identity, its layer scales and last norms are
zero, which switches whole branches off, and its activations fade until every input gets the same answer.
"""

import torch
from torch import Tensor, nn

NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.LayerNorm, nn.GroupNorm)
PRODUCTS = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear)
ENOUGH_SAMPLES = 64  # for a channel's mean and variance
# For a layer that starts at zero and is meant to make small corrections. RT-DETR samples noisy maps where its
# last correction points, six times over: at 0.1, that turns rounding errors into other boxes.
QUIET_GAIN = 0.01


def _has_statistics(layer: nn.Module) -> bool:
    """A batch norm, or one of the frozen ones that detectors define for themselves."""
    return getattr(layer, "running_var", None) is not None


def _randomize_constants(layer: nn.Module) -> None:
    if isinstance(layer, NORMS) or _has_statistics(layer):
        # Centred activations make a deep random network chaotic: rounding errors grow with each layer.
        layer.weight.uniform_(0.5, 1.0)
        layer.bias.uniform_(*((0.0, 1.0) if _has_statistics(layer) else (-0.2, 0.2)))
        return
    for name, values in layer.named_parameters(recurse=False):
        if values.min() == values.max():
            if "bias" in name:
                values.normal_(0.0, 0.1)
            elif values.ndim == 1:  # a layer scale
                values.uniform_(0.2, 0.6)
            else:
                values.add_(torch.randn_like(values), alpha=0.02)


def _moments(values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Each channel's mean, and its variance with a floor. Too few samples are measured about zero."""
    channels = values.movedim(axis, 0).flatten(1)
    variance, mean = torch.var_mean(channels, 1, correction=0)
    power = (variance + mean.square()).mean() + 1e-12
    if channels.shape[1] < ENOUGH_SAMPLES:
        return torch.zeros_like(mean), power.expand_as(mean)
    return mean, variance + 0.01 * power


def _take_statistics(layer: nn.Module, arguments: tuple[Tensor]) -> None:
    mean, variance = _moments(arguments[0], 1)
    layer.running_mean.copy_(mean)
    layer.running_var.copy_(variance)


def _standardize(layer: nn.Module, output: Tensor, gain: float) -> Tensor:
    """Changes a convolution or linear layer so that `output` would have had the deviation `gain`."""
    axis = -1 if isinstance(layer, nn.Linear) else 1
    mean, variance = _moments(output, axis)
    if layer.bias is None:
        mean, variance = torch.zeros_like(mean), variance + mean.square()
    scale = gain / variance.mean().sqrt()
    layer.weight.mul_(scale)
    if layer.bias is not None:
        layer.bias.sub_(mean).mul_(scale)
    return ((output.movedim(axis, -1) - mean) * scale).movedim(-1, axis).contiguous()


def randomize(model: nn.Module, batch: Tensor) -> None:
    """Randomizes what starts out constant, then fits each layer's scale to one pass over `batch`."""
    products = [m for m in model.modules() if isinstance(m, PRODUCTS) and m.weight.requires_grad]
    gains = {layer: 1.0 if layer.weight.any() else QUIET_GAIN for layer in products}
    hooks = [
        m.register_forward_hook(lambda m, _, output: _standardize(m, output, gains[m])) for m in products
    ]
    hooks += [m.register_forward_pre_hook(_take_statistics) for m in model.modules() if _has_statistics(m)]
    with torch.no_grad():
        for layer in model.modules():
            _randomize_constants(layer)
        model.eval()(batch)
    for hook in hooks:
        hook.remove()
