"""Writes a small log in the shape of a MovieLens folder: python dummy_data/make_rating_sequences.py

Each of 40 users watches a run of consecutive films, so the next film can be learnt.
"""

import random
from pathlib import Path

USERS, FILMS = 40, 30


def main() -> None:
    folder = Path(__file__).with_name("rating_sequences")
    folder.mkdir(exist_ok=True)
    rng = random.Random(0)
    rows = []
    for user in range(1, USERS + 1):
        first, time = rng.randrange(FILMS), 1_500_000_000 + rng.randrange(10**6)
        for step in range(rng.randint(5, 12)):
            time += rng.randint(1, 10**5)
            rows.append((user, 10 * ((first + step) % FILMS + 1), rng.randint(1, 10) / 2, time))
    lines = [",".join(map(str, row)) for row in sorted(rows)]  # By user and film, not by time.
    films = [f"{10 * film},Film {film},Drama" for film in range(1, FILMS + 1)]
    for name, header, body in [
        ("ratings.csv", "userId,movieId,rating,timestamp", lines),
        ("movies.csv", "movieId,title,genres", films),
    ]:
        (folder / name).write_text("\n".join([header, *body, ""]), newline="\n")


if __name__ == "__main__":
    main()
