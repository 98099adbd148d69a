"""Whole models on real photographs, against ONNX Runtime. matching.py says what a match is."""

import functools

import onnx
import pytest
import skimage.data

import ingot
import resnet50
from tests.oracle.reference import Reference
from tests.support.real_models import (
    IMAGENET,
    MAIN_MODELS,
    MODELS,
    PHOTOGRAPHS,
    make_inputs,
)


class Trial:
    """A model, its test inputs and the reference's answers."""

    def __init__(self, path, case):
        graph = onnx.load(path, load_external_data=False).graph
        self.path = path
        self.inputs = [make_inputs(graph, case, index) for index in range(len(PHOTOGRAPHS) + 1)]
        self.shapes = {name: array.shape for name, array in self.inputs[0].items()}
        self.reference = Reference(path, self.inputs)

    def check(self, engine):
        outputs = [engine.run(inputs) for inputs in self.inputs]
        assert self.reference.mismatches(outputs) == []
        assert self.reference.mismatches(outputs[1:] + outputs[:1]), "another input's outputs pass too"


@pytest.fixture(scope="module")
def trials(request, tmp_path_factory):
    def write_resnet50(name):
        try:
            weights = resnet50.random_weights() if name.endswith("random") else resnet50.trained_weights()
        except resnet50.HubError as error:
            return error
        path = tmp_path_factory.mktemp(name) / "model.onnx"
        onnx.save(resnet50.make_model(weights), path)
        return path

    @functools.cache
    def trial_or_error(name):
        if name.startswith("resnet50"):
            path = write_resnet50(name)
        else:
            path = request.getfixturevalue("data") / f"models/{name}.onnx"
        return path if isinstance(path, Exception) else Trial(path, MODELS[name])

    def trial(name):
        found = trial_or_error(name)
        if isinstance(found, Exception):
            pytest.skip(str(found))
        return found

    return trial


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_untuned_model_matches(trials, name, isa):
    trial = trials(name)
    with ingot.load(trial.path, shape=trial.shapes) as engine:
        trial.check(engine)


def test_a_whole_model_matches_on_the_best_instruction_set(trials):
    trial = trials("resnet50_random")
    with ingot.load(trial.path, shape=trial.shapes) as engine:
        trial.check(engine)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in MAIN_MODELS if name != "resnet50_random"])
def test_tuned_model_matches(trials, name, tmp_path):
    trial = trials(name)
    ingot.build(trial.path, tmp_path / "model.ingot", shape=trial.shapes)
    with ingot.load(tmp_path / "model.ingot") as engine:
        trial.check(engine)


def test_every_model_of_the_test_data_is_covered(data):
    assert {path.stem for path in (data / "models").glob("*.onnx")} <= set(MODELS)


@pytest.mark.slow
def test_resnet50_knows_a_cat_and_a_coffee(trials, tmp_path):
    names = tmp_path / "names.txt"
    model = trials("resnet50").path
    names.write_text("\n".join(resnet50.class_names()))
    with ingot.load(
        model, task="classify", names=names, resize="crop", crop_ratio=0.875, **IMAGENET
    ) as engine:
        assert engine.predict(skimage.data.chelsea()).classes[0].label in (
            "tabby",
            "tiger cat",
            "Egyptian cat",
        )
        assert engine.predict(skimage.data.coffee()).classes[0].label in ("espresso", "cup")
