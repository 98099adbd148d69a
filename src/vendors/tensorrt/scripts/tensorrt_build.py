"""Builds an engine with the Python package of TensorRT 8, 10 or 11, or of TensorRT-RTX."""

import argparse
import json
from importlib import import_module
from pathlib import Path
from typing import Any


class Build:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.trt: Any = import_module(settings["module"])
        self.is_rtx = settings["module"] == "tensorrt_rtx"
        self.logger = self.trt.Logger(self.trt.Logger.INFO)
        self.builder = self.trt.Builder(self.logger)
        self.config = self.builder.create_builder_config()
        self.dropped: list[str] = []

    def member(self, kind: str, name: str) -> Any:
        """None, and a note, if this release lacks it."""
        found = getattr(getattr(self.trt, kind, None), name, None)
        if found is None:
            self.dropped.append(f"{kind}.{name}")
        return found

    def parse(self) -> Any:
        is_old = not self.is_rtx and int(self.trt.__version__.split(".")[0]) < 10
        flags = 1 << int(self.trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if is_old else 0
        network = self.builder.create_network(flags)
        self.parser = self.trt.OnnxParser(network, self.logger)  # it owns the weights
        if not self.parser.parse_from_file(self.settings["model"]):
            raise SystemExit("\n".join(str(self.parser.get_error(i)) for i in range(self.parser.num_errors)))
        return network

    def set_switches(self) -> None:
        for name, on in self.settings["flags"].items():
            if (flag := self.member("BuilderFlag", name)) is not None:
                (self.config.set_flag if on else self.config.clear_flag)(flag)
        for name, on in self.settings["previews"].items():
            if (feature := self.member("PreviewFeature", name)) is not None:
                self.config.set_preview_feature(feature, on)
        for name, on in self.settings["tactics"].items():
            if (source := self.member("TacticSource", name)) is not None:
                # The call replaces the whole mask, so the defaults must be put back into it.
                mask, bit = self.config.get_tactic_sources(), 1 << int(source)
                self.config.set_tactic_sources(mask | bit if on else mask & ~bit)

    def set_resources(self) -> None:
        settings, config = self.settings, self.config
        config.profiling_verbosity = self.trt.ProfilingVerbosity.DETAILED
        if settings["level"] >= 0:
            config.builder_optimization_level = settings["level"]
        if hasattr(self.builder, "max_threads"):
            self.builder.max_threads = settings["threads"]
        if settings["workspace_mib"] and hasattr(config, "set_memory_pool_limit"):
            config.set_memory_pool_limit(self.trt.MemoryPoolType.WORKSPACE, settings["workspace_mib"] << 20)
        elif settings["workspace_mib"]:
            config.max_workspace_size = settings["workspace_mib"] << 20
        if settings["dla_core"] >= 0:
            config.default_device_type = self.trt.DeviceType.DLA
            config.DLA_core = settings["dla_core"]
        if settings["card"]:
            config.num_compute_capabilities = 1
            if not config.set_compute_capability(
                getattr(self.trt.ComputeCapability, settings["card"].upper()), 0
            ):
                raise SystemExit(f"this release cannot build for {settings['card']}")

    def set_profile(self) -> None:
        if not self.settings["profile"]:
            return
        profile = self.builder.create_optimization_profile()
        for name, shapes in self.settings["profile"].items():
            profile.set_shape(name, *shapes)
        self.config.add_optimization_profile(profile)

    def build_with_cache(self, network: Any) -> Any:
        cache = self.settings["timing_cache"] and Path(self.settings["timing_cache"])
        if cache and self.is_rtx:  # it times nothing until it is on the user's card
            self.dropped.append("timing cache")
            cache = None
        if cache:
            timings = self.config.create_timing_cache(cache.read_bytes() if cache.exists() else b"")
            if timings is None or not self.config.set_timing_cache(timings, False):
                raise SystemExit(f"{cache} is no timing cache for this release and GPU")
        plan = self.builder.build_serialized_network(network, self.config)
        if plan is None:
            raise SystemExit("the engine could not be built")
        if cache:
            partial = cache.with_name(cache.name + ".partial")
            partial.write_bytes(bytes(self.config.get_timing_cache().serialize()))
            partial.replace(cache)
        return plan

    def list_layers(self, plan: Any) -> None:
        """Needs a GPU, which TensorRT-RTX builds without."""
        runtime = self.trt.Runtime(self.logger)
        if self.settings["dla_core"] >= 0:
            runtime.DLA_core = self.settings["dla_core"]
        engine = runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise SystemExit("the engine was built, but does not load")
        layers = engine.create_engine_inspector().get_engine_information(self.trt.LayerInformationFormat.JSON)
        Path(self.settings["layers"]).write_text(layers)

    def run(self) -> None:
        network = self.parse()
        self.set_switches()
        self.set_resources()
        self.set_profile()
        plan = self.build_with_cache(network)
        Path(self.settings["plan"]).write_bytes(bytes(plan))
        if not self.is_rtx:
            self.list_layers(plan)
        built = {
            "inputs": [describe(network.get_input(i)) for i in range(network.num_inputs)],
            "outputs": [describe(network.get_output(i)) for i in range(network.num_outputs)],
            "dropped": self.dropped,
        }
        Path("built.json").write_text(json.dumps(built))


def describe(tensor: Any) -> dict[str, Any]:
    return {"name": tensor.name, "shape": list(tensor.shape)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path)
    parser.add_argument("--flag", action="append", default=[], help="a BuilderFlag to set, such as REFIT")
    arguments = parser.parse_args()
    settings = json.loads(arguments.settings.read_text())
    settings["flags"].update(dict.fromkeys(arguments.flag, True))
    Build(settings).run()


if __name__ == "__main__":
    main()
