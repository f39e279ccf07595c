"""Sources of stub media and real tables. Plans open no video, and image_folder's no image."""

import io
import math
import re
import tarfile

from tests import helpers
from tests.sources import write
from tfds_ingest import ImageFolder, VideoFolder


def videos(root, media="", tables=None, /, **options):
    return helpers.plan(VideoFolder, write(root, media, tables), **options)


def images(root, media="", tables=None, /, **options):
    return helpers.plan(ImageFolder, write(root, media, tables), **options)


def label_of(plan, work):
    """A class's name, a list of them, a number, or None."""
    label = work.fields["label"] if work.label is None else work.label
    if isinstance(label, float):
        return None if math.isnan(label) else label
    if isinstance(label, list):
        return [plan.classes[number] for number in label]
    return plan.classes[label] if label >= 0 else None


def placed(plan):
    """Name -> (split, label), for plans with one example of each medium."""
    found = {work.name: (work.split, label_of(plan, work)) for work in plan.work}
    assert len(found) == len(plan.work)
    return found


def labels(plan):
    return {name: label for name, (_, label) in placed(plan).items()}


def meta(plan):
    return {work.name: work.fields["meta"] for work in plan.work}


def spans(plan):
    return [(w.name, w.split, label_of(plan, w), *w.args.window[:2]) for w in plan.work]


def remarked(plan, *words):
    lines = [*plan.remarks, *plan.warnings]
    return any(all(word in line for word in words) for line in lines)


def advice(error):
    """Each "set `option` to value" of a message, as options."""
    found = re.findall(r"""set\s+`(\w+)` to (?:'([^']*)'|"([^"]*)"|(\d+))""", str(error))
    return [{name: int(number) if number else one or other} for name, one, other, number in found]


def pack(files):
    """A tar of text or bytes by name."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, contents in files.items():
            data = contents if isinstance(contents, bytes) else contents.encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
