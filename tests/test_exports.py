"""`mstrack` exports every type of its own that a public signature names."""

import annotationlib
import dataclasses
import inspect
import typing
from functools import cached_property

import mstrack
from mstrack.segmentation.result import Oversegmentation
from tests.synthetic import ROOT

PUBLIC_NAMES = [*mstrack.__all__, "MeanShift"]
INTERNAL_PREFIXES = (
    "Project.merge_file.",  # a step of annotate_video
    "Video.planar_format.",  # this and the next are for render_video
    "Video.read_planar_frames.",
    "Segmentation.__init__.",  # instances come from `segment` and `cut`
)
INTERNAL_TYPES = {
    ("Tracker.__init__.frame", "FrameContext"),  # for MultiTracker; users pass an Image
    ("MultiTracker.update.detections", "DetectionSet"),  # for the pipelines, which have checked them already
}


def is_mstrack_object(value):
    return getattr(value, "__module__", "").partition(".")[0] == "mstrack"


def is_internal(path):
    return path.startswith(INTERNAL_PREFIXES) or "_in_context." in path  # the latter methods are for MultiTracker


def is_public(name):
    return not name.startswith("_") or (name.endswith("__") and not name.startswith("__annotate"))


def iterate_annotations(path, value):
    """Yield (path, annotation) for a function, an alias, or the public fields and methods of a class."""
    if isinstance(value, typing.TypeAliasType):
        yield path, value.__value__
    elif isinstance(value, property):
        yield from iterate_annotations(path, value.fget)
    elif isinstance(value, cached_property):
        yield from iterate_annotations(path, value.func)
    elif isinstance(value, classmethod | staticmethod):
        yield from iterate_annotations(path, value.__func__)
    elif inspect.isfunction(value):
        yield from ((f"{path}.{name}", hint) for name, hint in annotationlib.get_annotations(value).items())
    elif isinstance(value, type):
        for base in filter(is_mstrack_object, value.__mro__):
            fields = annotationlib.get_annotations(base)
            yield from ((f"{path}.{name}", hint) for name, hint in fields.items() if is_public(name))
            for name, member in vars(base).items():
                if is_public(name) and not isinstance(member, type):
                    yield from iterate_annotations(f"{path}.{name}", member)


def iterate_types(annotation):
    """Yield the mstrack classes and aliases in `annotation`, at any depth."""
    if isinstance(annotation, list | tuple):
        for item in annotation:
            yield from iterate_types(item)
    elif origin := typing.get_origin(annotation):
        yield from iterate_types([origin, *typing.get_args(annotation)])
    elif isinstance(annotation, type | typing.TypeAliasType) and is_mstrack_object(annotation):
        yield annotation


def is_exported(used_type):
    if used_type.__name__ not in PUBLIC_NAMES:
        return False
    exported = getattr(mstrack, used_type.__name__)
    if isinstance(used_type, typing.TypeAliasType):  # aliases of one value are interchangeable
        return used_type.__value__ == getattr(exported, "__value__", None)
    return used_type is exported


def find_unexported_types(name, value):
    return {
        (path, used_type.__name__)
        for path, annotation in iterate_annotations(name, value)
        for used_type in iterate_types(annotation)
        if not is_exported(used_type)
    }


def test_public_signatures_use_only_exported_types():
    # Parameter groups are set by name, with TrackerParameters.replace_values.
    group_types = {
        (f"TrackerParameters.{prefix}{name}", type(group).__name__)
        for name, group in vars(mstrack.TrackerParameters()).items()
        if dataclasses.is_dataclass(group) or name == "coefficients"
        for prefix in ("", "__init__.")
    }
    unexported = {usage for name in PUBLIC_NAMES for usage in find_unexported_types(name, getattr(mstrack, name))}
    unexpected = unexported - INTERNAL_TYPES - group_types
    assert not {(path, type_name) for path, type_name in unexpected if not is_internal(path)}


def test_a_nested_unexported_type_is_detected():
    def get_results(box: mstrack.Box) -> dict[int, list[Oversegmentation] | None]: ...

    assert find_unexported_types("get_results", get_results) == {("get_results.return", "Oversegmentation")}


def test_every_public_name_is_documented():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in PUBLIC_NAMES if f"`{name}`" not in page] == []
