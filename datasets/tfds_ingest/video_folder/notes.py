"""What encoding notes about each video, and how the report sums that up."""

from typing import Any, Literal, TypedDict

from tfds_ingest.core.api.job import Job
from tfds_ingest.core.api.plan import Plan, Work, printable
from tfds_ingest.errors import some_of

# Each is counted in the report's `stats`, as `videos_` and its name.
Finding = Literal[
    "tone_mapped",
    "deinterlaced",
    "changing_size",
    "with_approximate_colors",
    "with_gaps",
    "before_key_frame",
    "without_sound",
    "with_lost_sound",
]
_REMARKS: dict[Finding, str] = {
    "tone_mapped": "are HDR, and were tone-mapped",
    "deinterlaced": "were deinterlaced",
    "changing_size": "change their frame size, and were fitted into the first",
    "with_approximate_colors": "have constant-luminance colours, which were read as BT.2020's",
    "with_gaps": "have gaps in their frame times, which `timestamps` shows",
    "before_key_frame": "start before a key frame, and count from the first frame that decodes",
    "without_sound": "have no sound",
    "with_lost_sound": "have sound that does not decode, where silence is stored",
}


class Note(TypedDict, total=False):
    frames: int
    found: list[Finding]
    video_end: float  # Only if the window goes on past it.
    damage: str  # Only if `on_damage` kept the video.
    short_tail: bool  # `drop_short_tail` dropped a clip.


def found(job: Job, finding: Finding) -> None:
    """Adds to the `Note` in `job.note`."""
    if finding not in job.note.setdefault("found", []):
        job.note["found"].append(finding)


def summarize(plan: Plan, notes: list[tuple[Work, Any]]) -> None:
    plan.stats["frames"] = sum(note["frames"] for _, note in notes)
    late = [
        f"{work.name} (to {work.args.window.end:g} s of {note['video_end']:.2f} s)"
        for work, note in notes
        if "video_end" in note
    ]
    if late:
        plan.stats["spans_past_end"] = len(late)
        plan.remarks.append(
            f"{len(late):,} span(s) pass the end of their video, and stop there: {some_of(late)}."
        )
    if damaged := {printable(w.name): note["damage"] for w, note in notes if "damage" in note}:
        plan.stats["damaged_but_kept"] = damaged
        plan.remarks.append(
            f"{len(damaged):,} damaged video(s) were kept as far as they decode: "
            f"{some_of(list(damaged))}. The report lists all under `damaged_but_kept`."
        )
    for finding, remark in _REMARKS.items():
        names = (printable(work.name) for work, note in notes if finding in note.get("found", ()))
        if distinct := list(dict.fromkeys(names)):
            plan.stats[f"videos_{finding}"] = len(distinct)
            plan.remarks.append(f"{len(distinct):,} video(s) {remark}: {some_of(distinct)}.")
    if tails := sum("short_tail" in note for _, note in notes):
        plan.stats["short_tails_dropped"] = tails
