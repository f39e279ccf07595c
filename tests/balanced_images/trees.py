"""Small image trees, and plans of them made without worker processes."""

import collections
import functools
import io

from PIL import Image

from tests import sources
from tfds_ingest.balanced_images.options import BalancedImagesConfig
from tfds_ingest.balanced_images.selection import Chooser
from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Work
from tfds_ingest.core.api.source import Services, Source
from tfds_ingest.errors import BadInput
from tfds_ingest.files.scan import Rules
from tfds_ingest.images.encode import check_image


@functools.cache
def photo(number):
    """A JPEG that differs for each number. Many have the same size in bytes."""
    buffer = io.BytesIO()
    Image.new("RGB", (12, 8), (200, 90, 30)).save(buffer, "JPEG", comment=str(number))
    return buffer.getvalue()


def classes(prefix="", **sizes):
    """The files of classes with this many distinct photos each."""
    names = [f"{prefix}{label}/{i}.jpg" for label, size in sizes.items() for i in range(size)]
    return {name: photo(name) for name in names}


def write(root, files):
    return sources.write(root, files=files)


def plan_of(root, *, decoded=None, listing=sorted, **options):
    """Appends to `decoded` each file that the plan decodes."""
    config = BalancedImagesConfig(name="test", **options)

    def probe(source, function, names, head_only):
        source.record({name: source.signer.sign(name) for name in names})
        if decoded is not None and function is check_image:
            decoded.extend(names)
        results = []
        for name in names:
            try:
                results.append(function(Work(name), Job(config, source.location)))
            except BadInput as error:
                results.append(error)
        return results

    source = Source(root, Rules(lambda name: name.endswith(".jpg")), Services(prober=probe))
    source.files = dict(listing(source.files.items()))
    return source.planned_by(lambda source: Chooser(source, config).plan())


def counts(plan):
    """Split -> class -> the number of images."""
    found = collections.defaultdict(collections.Counter)
    for work in plan.work:
        found[work.split][plan.classes[work.label]] += 1
    return found
