"""Masks that no convention finds must not become a class."""

import pytest

from tests.objects.sources import advised, masks, plan, stop, stripes


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("PNGImages/Ped{split}{n}.png", "PedMasks/Ped{split}{n}_mask.png"),
        ("Task_{split}_Input/ISIC_{n}.jpg", "Task_{split}_Answer/ISIC_{n}_segmentation.png"),
        ("{split}/image_2/{n}_10.png", "{split}/semantic/{n}_10.png"),
        ("{split}/{n}.jpg", "{split}/{n}.png"),
        ("{split}/{n}.png", "{split}/{n}_lab.png"),
    ],
)
def test_masks_of_any_name_stop_and_the_advice_pairs_them(tmp_path, image, mask):
    places = [{"split": split, "n": n} for split in ("train", "val") for n in (1, 2)]
    expected = {image.format(**own): mask.format(**own) for own in places}
    message = stop(tmp_path, " ".join(expected), dict.fromkeys(expected.values(), stripes(0, 1)))
    choice, none = advised(message, "masks")
    assert masks(plan(tmp_path, masks=choice)) == expected and none == ""


def test_classes_of_drawings_or_of_another_size_stay_classes(tmp_path):
    digits = {f"{digit}/{n}.png": stripes(0, 255) for digit in "ab" for n in range(3)}
    assert list(plan(tmp_path / "a", "", digits).classes) == ["a", "b"]
    icons = {f"icon/{n}.png": stripes(0, 255, width=9) for n in range(3)}
    made = plan(tmp_path / "b", "cat/0.png cat/1.png cat/2.png", icons)
    assert list(made.classes) == ["cat", "icon"]
