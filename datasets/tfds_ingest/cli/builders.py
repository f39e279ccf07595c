"""Finds the builder that a command names: one of ours, or the one that a `.py` file defines."""

import difflib
import functools
import importlib.util
import inspect
import re
import sys
from pathlib import Path

import cloudpickle
import tensorflow_datasets as tfds

import tfds_ingest
from tfds_ingest.core.builder import IngestBuilder
from tfds_ingest.errors import IngestError


def _is_builder(value: object) -> bool:
    is_subclass = isinstance(value, type) and issubclass(value, IngestBuilder)
    return is_subclass and not inspect.isabstract(value)


BUILDERS: dict[str, type[IngestBuilder]] = {
    value.name: value for value in vars(tfds_ingest).values() if _is_builder(value)
}
_FILE_MODULE = "builder_file_"  # What the name of a file's module begins with.


def split(text: str) -> tuple[str, str]:
    """`builder/config:version` as the builder, or its file, and all that follows it."""
    found = re.fullmatch(r"(.*\.py)((?:[/:][^/]*)?)", text) or re.fullmatch(r"([^/:]*)(.*)", text)
    assert found
    return found[1], found[2]


def is_file(text: str) -> bool:
    """A config of one of our builders may have a name that ends in `.py` too."""
    name = split(text)[0]
    return name.endswith(".py") and (Path(name).is_file() or name.split("/")[0] not in BUILDERS)


def find(text: str) -> type[IngestBuilder]:
    if is_file(text):
        return _load(Path(split(text)[0]).expanduser().absolute())
    name = text.partition("/")[0]
    if name not in BUILDERS:
        close = difflib.get_close_matches(name, BUILDERS, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise IngestError(
            f"No builder is called {name}.{hint} Builders: {', '.join(BUILDERS)}, "
            "or the .py file of your own."
        )
    return BUILDERS[name]


def dataset_name(text: str) -> str:
    """With the builder's name in place of any file."""
    return find(text).name + split(text)[1] if is_file(text) else text


def config_name(text: str) -> str:
    """The CONFIG of BUILDER/CONFIG, or the builder's default one."""
    return dataset_name(text).partition("/")[2] or str(find(text).default_builder_config.name)


def file_of(module: str) -> str | None:
    """The name of the file that `find` made this module from, if it did."""
    return f"{module.removeprefix(_FILE_MODULE)}.py" if module.startswith(_FILE_MODULE) else None


@functools.cache
def _load(path: Path) -> type[IngestBuilder]:
    if not path.is_file():
        raise IngestError(f"The builder's file {path} does not exist.")
    spec = importlib.util.spec_from_file_location(_FILE_MODULE + path.stem.replace(".", "_"), path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # For the modules beside it.
    with tfds.core.registered.skip_registration():
        spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # No worker can import it by that name.
    found = {v for v in vars(module).values() if _is_builder(v) and v.__module__ == spec.name}
    if len(found) != 1:
        raise IngestError(
            f"{path} must define one subclass of tfds_ingest.IngestBuilder with `features`, `plan` "
            f"and `encode`, but has {', '.join(sorted(cls.__name__ for cls in found)) or 'none'}."
        )
    builder: type[IngestBuilder] = found.pop()
    if builder.name in BUILDERS:
        raise IngestError(
            f"The datasets of {builder.__name__} in {path} would be taken for those of the "
            f"built-in {builder.name}. Give the class another name."
        )
    builder._FILE = str(path)
    return builder
