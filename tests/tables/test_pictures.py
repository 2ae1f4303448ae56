import numpy as np
import pandas as pd
import pytest
from PIL import Image

import prudent
from prudent.tables import Column, Schema, pictures
from prudent.tables.pictures import PictureError, open_picture, white_level

PHOTO = Schema((Column("photo", "text", picture=True),))


@pytest.mark.parametrize(
    ("picture", "name", "colour"),
    [
        (Image.new("L", (9, 9), 100), "grey.png", (100, 100, 100)),
        (Image.fromarray(np.full((9, 9), 100 * 257, np.uint16)), "deep.png", (100, 100, 100)),
        (Image.new("RGBA", (9, 9), (9, 9, 9, 0)), "clear.png", (255, 255, 255)),
        (Image.new("CMYK", (9, 9), (0, 255, 255, 0)), "print.tiff", (255, 0, 0)),
    ],
)
def test_any_mode_opens_in_colour(picture, name, colour, tmp_path):
    picture.save(tmp_path / name)
    assert open_picture(str(tmp_path / name), 4).getpixel((1, 1)) == colour


def test_deep_pictures_share_one_scale(tmp_path):
    paths = np.array([str(tmp_path / f"{name}.png") for name in ("lit", "hot", "dim")], object)
    grey = np.full((3, 64, 64), 4000, np.uint16)
    grey[1, 0, 0], grey[2] = 4096, 160
    for path, values in zip(paths, grey, strict=True):
        Image.fromarray(values).save(path)
    white = white_level(paths)
    assert [open_picture(p, 64, white=white).getpixel((9, 9))[0] for p in paths] == [249, 249, 10]
    assert open_picture(paths[1], 64).getpixel((9, 9))[0] == 249


def test_avif_is_read(tmp_path):
    Image.new("RGB", (16, 16), "white").save(tmp_path / "a.avif")
    assert min(open_picture(str(tmp_path / "a.avif"), 4).getpixel((1, 1))) > 250


def test_a_photo_taken_sideways_is_turned_upright(tmp_path):
    stored, exif = Image.new("RGB", (40, 20)), Image.Exif()
    stored.paste("white", (0, 0, 20, 20))
    exif[0x0112] = 6  # the stored left side is the top
    stored.save(tmp_path / "photo.jpg", exif=exif)
    upright = open_picture(str(tmp_path / "photo.jpg"), 40)
    assert upright.size == (20, 40)
    assert upright.getpixel((10, 5))[0] > 240 > 20 > upright.getpixel((10, 35))[0]


def test_each_fault_has_its_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 10_000)
    Image.effect_noise((64, 64), 50).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:900])
    Image.new("1", (200, 200)).save(tmp_path / "vast.png")
    for name, reason in {"gone": "missing", "cut": "unreadable", "vast": "oversized"}.items():
        with pytest.raises(PictureError, match=reason):
            open_picture(str(tmp_path / f"{name}.png"), 8)


@pytest.mark.parametrize("schema", [None, PHOTO])
def test_paths_start_from_the_tables_folder_and_keep_their_spelling(schema, tmp_path):
    (tmp_path / "parts.csv").write_text("photo,n\nA  b.JPG,1\na  b.jpg,2\nsub\\c.png,3\n,4\n")
    paths = PHOTO.arrays(prudent.read_table(tmp_path / "parts.csv", schema))["photo"]
    assert paths.tolist() == [
        *(str(tmp_path / n) for n in ("A  b.JPG", "a  b.jpg", "sub/c.png")),
        "",
    ]


def test_a_folder_with_a_subfolder_for_each_class_is_a_table(tmp_path):
    for name in "good/1.png", "bad/day 2/1.JPG", "new.png", "good/._1.png", "good/notes.txt":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    table = prudent.read_table(tmp_path)
    assert table["picture"].tolist() == ["bad/day 2/1.JPG", "good/1.png", "new.png"]
    assert table["label"].fillna("").tolist() == ["bad", "good", ""]


def test_the_words_of_a_path_are_no_evidence():
    y = np.arange(60) % 2
    X = pd.DataFrame(
        {"photo": [f"all the {['good', 'bad'][k]} parts/{n}.png" for n, k in enumerate(y)]}
    )
    model = prudent.Classifier(["linear"]).fit(X, y)
    assert model.summary_.score > 0.6
    assert any("left unopened" in note and "--encode photo" in note for note in model.notes_)
