"""Pascal VOC: an XML file for each image, in Annotations/ or beside it."""

import functools
import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml
import defusedxml.ElementTree

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.errors import BadInput
from tfds_ingest.formats import text
from tfds_ingest.labels.names import class_name
from tfds_ingest.objects import geometry
from tfds_ingest.objects.annotations import Annotation, Annotations, DrawnBox, is_set, stated_size
from tfds_ingest.objects.inventory import Inventory, add
from tfds_ingest.objects.pairing import stem_of

_DECLARED = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_SAMPLE = 20


def read(files: Inventory) -> Annotations | None:
    names = files.chosen(files.ending_in(".xml"))
    # Other programs leave XML beside images too, and a million such files are not all opened.
    sample = [name for name in names if files.source.files[name].size > 0]
    sample = sample[:: len(sample) // _SAMPLE + 1]
    probe = functools.partial(parse, files.config.encoding)
    if not sample or not any(files.source.probe(probe, sample)):
        return None
    found = Annotations("voc", files.spelling("xyxy").across_first())
    for name, parsed in zip(names, files.source.probe(probe, names), strict=True):
        if parsed is None:
            continue
        found.files.append(name)
        row, images = Annotation(stem_of(name), name), files.partners(name)
        if isinstance(parsed, BadInput):
            row.fault = f"{name}: {parsed}"
        else:
            # Files are often renamed without their `filename`, so it only stands in.
            if not images and parsed["filename"]:
                images = files.named_by(parsed["filename"], name, files.split_of(name))
                images = [image for image in images if not _has_own(files, image, name)]
            row.size = stated_size(*parsed["size"])
            row.boxes = [
                DrawnBox(found.spelling.corners(values), *rest)
                for values, *rest in parsed["objects"]
            ]
            found.not_stored["polygons"] += parsed["polygons"]
        add(found, row, images)
    found.gather_classes()
    return found


def parse(encoding: str | None, work: Work, job: Job) -> dict[str, Any] | None:
    """What a file says, or None if it is XML of another kind. It runs in the workers."""
    data = job.read_bytes(work.name)
    if not data:
        raise BadInput("the file is empty")
    if not re.search(rb"<annotation[\s>/]", data.replace(b"\0", b"")):
        return None
    declared = _DECLARED.match(data)
    encoding = declared[1].decode() if declared and declared[1].lower() != b"utf-8" else encoding
    written = text.read_text(text.Loaded(work.name, data), encoding)
    try:
        root = defusedxml.ElementTree.fromstring(written.lstrip())
    except defusedxml.DefusedXmlException as error:
        raise BadInput("it declares XML entities, which are never expanded") from error
    except ParseError as error:
        raise BadInput(f"it is not valid XML ({error})") from error
    if root.tag != "annotation":
        return None
    objects = [own for own in root.findall("object") if not is_set(own.findtext("deleted"))]
    return {
        "filename": (root.findtext("filename") or "").strip(),
        "size": [root.findtext("size/height"), root.findtext("size/width")],
        "objects": [_object(own, number) for number, own in enumerate(objects, 1)],
        "polygons": sum(own.find("polygon") is not None for own in objects),
    }


def _object(element: Element, number: int) -> list[Any]:
    """Only its own children count: a `part`, such as a hand, has a name and a box too."""
    if not (label := class_name(element.findtext("name") or "")):
        raise BadInput(f"object {number} has no name")
    try:
        if element.find("bndbox") is None:
            leaves = [leaf for leaf in element.findall("polygon//*") if leaf.tag[0] in "xy"]
            top, left, bottom, right = geometry.around([leaf.text for leaf in leaves])
        else:
            sides = [element.findtext(f"bndbox/{tag}") for tag in ("ymin", "xmin", "ymax", "xmax")]
            top, left, bottom, right = geometry.Spelling("yxyx", False).corners(sides)
    except (TypeError, ValueError) as error:
        raise BadInput(f"object {number} ({label}) has no box of four numbers") from error
    flags = (is_set(element.findtext(tag)) for tag in ("iscrowd", "difficult"))
    return [[left, top, right, bottom], label, *flags]


def _has_own(files: Inventory, image: str, other: str) -> bool:
    return f"{other.rpartition('/')[0]}/{stem_of(image)}.xml".lstrip("/") in files.source.files
