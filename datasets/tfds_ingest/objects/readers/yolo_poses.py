"""Tells YOLO's poses from its polygons where no YAML does, as in Ultralytics' own downloads.

A pose is `cx cy w h` and then its keypoints, as `x y` or as `x y visibility`.
"""

from collections.abc import Sequence

# The points of a pose may lie this share of its box's size outside it.
_SLACK = 0.1
# A polygon's first corner is on its outline, and so further from the middle of the others.
_OFF_CENTRE = 0.25
# One polygon in fifty passes for a pose, so it takes several.
_FEWEST = 3


def keypoint_numbers(lines: Sequence[Sequence[float]]) -> int:
    """How many numbers follow each box, if these lines, without their classes, are poses."""
    long = {tuple(line) for line in lines if len(line) > 4}
    if len(sizes := set(map(len, long))) != 1 or (count := sizes.pop() - 4) < 3:
        return 0
    has_flags = count % 3 == 0 and all(set(line[6::3]) <= {0, 1, 2} for line in long)
    if has_flags and any(2 in line[6::3] for line in long):
        return count
    if len(long) < _FEWEST or not (has_flags or count % 2 == 0):
        return 0
    return count * (2 * sum(_is_centred(line, 2 + has_flags) for line in long) > len(long))


def _is_centred(line: Sequence[float], step: int) -> bool:
    """Whether the points lie in the box, and around its centre. One at 0, 0 is not marked."""
    points = [point for point in zip(line[4::step], line[5::step], strict=True) if any(point)]
    return bool(points) and all(
        max(abs(value - centre) for value in values) <= (0.5 + _SLACK) * size
        and abs((min(values) + max(values)) / 2 - centre)
        < _OFF_CENTRE * (max(values) - min(values))
        for values, centre, size in zip(zip(*points, strict=True), line, line[2:], strict=False)
    )
