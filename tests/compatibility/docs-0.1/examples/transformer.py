"""A transformer with two inputs, in a control loop: python transformer.py MODEL.onnx

The model takes `frames`, a clip of 1xTx3xHxW, and the `action_history`, and gives the `predicted_action`.
"""

import sys
from pathlib import Path

import numpy as np

import ingot

STEPS = 5


def main(model: Path) -> None:
    path = model.with_suffix(".ingot").name
    ingot.build(model, path, batch=1)
    camera = np.random.default_rng(0)  # noise stands for its pictures
    with ingot.load(path) as engine:
        inputs = {port.name: np.zeros(port.opt_shape or (), port.dtype) for port in engine.inputs}
        clip, history = inputs["frames"][0], inputs["action_history"][0]
        for step in range(STEPS):
            clip[:] = [*clip[1:], camera.random(clip.shape[1:])]
            outputs = engine.run(inputs)  # reads the arrays in place
            history[:] = [*history[1:], outputs["predicted_action"][0]]
            print(f"step {step}: {history[-1].round(3)} in {outputs.latency_ms:.2f} ms")

    # Samples for several inputs are an .npz file with a key for each. `calib=` takes the same for INT8.
    np.savez("sample.npz", frames=inputs["frames"], action_history=inputs["action_history"])
    for output in ingot.verify(path, model, data="sample.npz")["outputs"]:  # raises on a mismatch
        print(f"{output['name']} matches the model, to {output['error']:.1e} of its range")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
