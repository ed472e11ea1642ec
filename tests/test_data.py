import pickle
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from growml import GrowmlError
from growml.data.augment import Augmentation, Subgrid, augmented, to_inputs
from growml.data.catalogue import Catalogue, stratified_holdout
from growml.data.images import Picture, Shape, choose_shape, decode, decode_chunks
from growml.data.sharing import shared, unshare
from growml.data.sources import list_for_testing
from growml.testing import SHAPES, shapes
from samples import contents, encoded, write_folders, write_parquet


def test_folders_parquet_and_arrays_give_the_same_images(tmp_path):
    images, labels = shapes(30, 9, 14)
    write_folders(tmp_path / "flat", images, labels)
    write_folders(tmp_path / "split/Train", images, labels)
    write_parquet(tmp_path / "one.parquet", images, labels, columns=("img", "Label"))
    for shard, part in enumerate((slice(0, 11), slice(11, None))):
        file = tmp_path / f"hub/data/train-{shard:05}-of-00002.parquet"
        write_parquet(file, images[part], labels[part], names=SHAPES[::-1])
    expected = sorted(zip(labels, (image.tobytes() for image in images), strict=True))
    for source in ("flat", "split", "one.parquet", "hub", (images, labels)):
        assert contents(source) == expected


def test_training_never_opens_the_test_split(tmp_path):
    write_parquet(tmp_path / "set/train.parquet", *shapes(12))
    (tmp_path / "set/test.parquet").write_text("not Parquet")
    assert len(contents("set")) == 12
    with pytest.raises(GrowmlError, match=r"test\.parquet as Parquet"):
        list_for_testing("set")


@pytest.mark.parametrize(("split", "read"), [("train", list_for_testing), ("test", Catalogue)])
def test_one_split_never_stands_in_for_the_other(tmp_path, split, read):
    write_folders(tmp_path / "folders" / split, *shapes(6))
    write_parquet(tmp_path / f"shards/{split}-00000-of-00001.parquet", *shapes(6))
    for source in ("folders", "shards"):
        with pytest.raises(GrowmlError, match=r"has no (test|train) split"):
            read(source)


def test_a_validation_folder_is_the_validation_split(tmp_path):
    write_folders(tmp_path / "set/train", *shapes(12))
    write_folders(tmp_path / "set/Valid", *(each[1:] for each in shapes(3)))
    data = Catalogue("set").load(seed=0)
    assert len(data.train) == 12
    assert [data.classes[label] for label in data.validation.labels] == ["box", "pole"]


def test_a_class_may_be_called_train(tmp_path):
    write_folders(tmp_path / "set", shapes(8)[0], ["bus", "train", "10", "9"] * 2)
    assert Catalogue("set").classes == ("9", "10", "bus", "train")


def test_litter_is_neither_image_nor_class(tmp_path):
    write_folders(tmp_path / "set", *shapes(9))
    clean = contents("set")
    shutil.copytree("set/bar", "set/.ipynb_checkpoints")
    shutil.copytree("set/bar", "set/__MACOSX")
    for name in ("bar/._0000.png", "bar/Thumbs.db", "notes.txt"):
        (tmp_path / "set" / name).write_text("litter")
    (tmp_path / "set/box/loop").symlink_to(tmp_path / "set/box")
    (tmp_path / "set/bar/0000.png").rename("set/bar/0000.JPG")
    assert contents("set") == clean


@pytest.mark.parametrize("keep", [0, 20, 200])
def test_a_broken_image_is_named(tmp_path, keep):
    write_folders(tmp_path / "set", *shapes(9))
    broken = tmp_path / "set/box/0004.png"
    broken.write_bytes(broken.read_bytes()[:keep])
    with pytest.raises(GrowmlError, match=r"box.0004\.png"):
        contents("set")


def test_bad_sources_name_their_cause(tmp_path):
    images, labels = shapes(6)
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").touch()
    write_folders(tmp_path / "one", images, ["bar"] * 6)
    write_parquet(tmp_path / "unlabelled.parquet", images, ["?"] * 6)
    pq.write_table(pa.table({"label": [0, 1]}), "no-images.parquet")
    causes = [
        ("missing", "does not exist"),
        ("empty", "no labelled images"),
        ("notes.txt", "needs a header"),
        (images, "from a ndarray"),
        ("one", "one class"),
        ("unlabelled.parquet", "Row 0 .* has no class"),
        ("no-images.parquet", "one image column"),
        ((images / 100 - 1, labels), "not been normalised"),
        ((images, labels[1:]), "as many labels"),
        ((images[:3], labels[:3]), "none to validate on"),
    ]
    for source, cause in causes:
        with pytest.raises(GrowmlError, match=cause):
            contents(source)


def test_image_modes_decode_to_the_same_pixels():
    grey = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    upright = Image.fromarray(grey)
    exif = Image.Exif()
    exif[0x0112] = 6
    see_through = np.dstack([0 * grey] * 3 + [255 - grey])
    files = [
        encoded(upright.convert("P")),
        encoded(upright.convert("CMYK"), "TIFF"),
        encoded(upright, "WEBP", lossless=True),
        encoded(Image.fromarray(grey.astype(np.uint16) * 257)),
        encoded(Image.fromarray(see_through)),
        encoded(upright.transpose(Image.Transpose.ROTATE_90), exif=exif),
    ]
    for content in files:
        picture = Picture("file", content)
        assert choose_shape([picture]) == (3, 4, 6)
        np.testing.assert_array_equal(decode(picture, Shape(3, 4, 6)), np.dstack([grey] * 3))


def test_large_photos_shrink_in_proportion_and_keep_their_order():
    noise = np.random.default_rng(0).integers(0, 40, (300, 400, 3), dtype=np.uint8)
    levels = [0, 150, 50, 200, 100]
    photos = [Picture("", encoded(Image.fromarray(noise + level), "JPEG")) for level in levels]
    assert choose_shape(photos) == (3, 48, 64)
    assert choose_shape(photos, 100) == (3, 75, 100)
    (pixels,) = decode_chunks(photos, Shape(3, 48, 64))
    assert (pixels.float().mean((1, 2, 3)) - 20).tolist() == pytest.approx(levels, abs=2)


def test_grey_stored_as_colour_has_one_channel_unless_any_image_has_colour():
    images, labels = shapes(300, channels=1)
    images = images.repeat(3, axis=3)
    assert Catalogue((images, labels)).load(0).shape.channels == 1
    images[-20:, 0, 0, 0] += 1
    assert Catalogue((images, labels)).load(0).shape.channels == 3


@given(counts=st.lists(st.integers(1, 300), min_size=1, max_size=6), seed=st.integers(0, 99))
def test_the_split_is_stratified_and_seeded(counts, seed):
    counts = torch.tensor([*counts, 200])
    labels = torch.arange(len(counts)).repeat_interleave(counts)
    held_out = stratified_holdout(labels, seed)
    taken = labels[held_out].bincount(minlength=len(counts))
    assert ((taken - 0.1 * counts).abs() < 1).all()
    assert (taken < counts).all()
    assert torch.equal(held_out, stratified_holdout(labels, seed))
    assert not torch.equal(held_out, stratified_holdout(labels, seed + 1))


@given(
    height=st.integers(4, 20),
    width=st.integers(4, 20),
    mirrored=st.booleans(),
    turned=st.booleans(),
)
def test_augmentation_is_a_crop_of_the_reflected_image(height, width, mirrored, turned):
    torch.manual_seed(0)
    pixels = torch.randint(256, (5, height, width, 2), dtype=torch.uint8)
    index, subgrid = torch.tensor([3, 0]), Subgrid(tuple(range(1, height)), (0, 2, 3))
    batch = augmented(
        pixels[index], subgrid, Augmentation(0.2), torch.tensor([[mirrored] * 2, [turned] * 2])
    )
    down, across = round(0.2 * height), round(0.2 * width)
    source = to_inputs(pixels[index].flip([1] * turned + [2] * mirrored))
    padded = F.pad(source, (across, across, down, down), "reflect")
    crops = torch.stack(
        [
            subgrid.cut(padded[..., y : y + height, x : x + width])
            for y in range(2 * down + 1)
            for x in range(2 * across + 1)
        ]
    )
    assert (crops == batch).flatten(2).all(2).any(0).all()


def test_the_bundled_sample():
    data = Catalogue(None).load(seed=0)
    assert data.shape == (1, 28, 28)
    assert data.train.labels.bincount().tolist() == [450] * 10
    assert len(list_for_testing(None).labels) == 1000


def test_data_shared_with_workers_is_whole_and_its_pickle_stays_small(tmp_path):
    data = Catalogue(shapes(3000)).load(seed=0)
    message = pickle.dumps(shared(data, tmp_path))
    assert len(message) < 2000
    train = pickle.loads(message)().train
    assert torch.equal(train.pixels, data.train.pixels)
    assert torch.equal(train.labels, data.train.labels)
    unshare(tmp_path)
    assert not list(tmp_path.iterdir())
