"""PNG and JPEG files, compared with what Pillow makes of them, and IDX files."""

import gzip
import io
import json
import resource
import struct
import zlib

import numpy as np
import pytest
from conftest import Nnsim
from number_samples import assert_same_documents, get_top_labels, idx, run_check, write_idx
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(4)
CLASSES = np.arange(60) % 2
# Brighter at the top, or on the left.
PIXELS = RANDOM.integers(0, 90, (60, 8, 12), dtype=np.uint8)
PIXELS[0::2, :4] += 150
PIXELS[1::2, :, :6] += 150


def save_image(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, kind, **options
    )
    return file.getvalue()


def generate_noise(mode, size=(7, 5)):
    return Image.frombytes(mode, size, RANDOM.bytes(size[0] * size[1] * 4))


def blocks(mode):
    """Flat squares of 8 pixels, which a JPEG keeps exactly."""
    return generate_noise("L", (3, 2)).resize((24, 16), Image.NEAREST).convert(mode)


def decode_with_pillow(content, mode):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    white = Image.new("RGBA", image.size, "white")
    white.paste(image, mask=image)
    return np.asarray(white.convert(mode))


def assert_read_as(nnsim, content, expected):
    nnsim.write(
        "directory/0/a.png" if content.startswith(b"\x89") else "directory/0/a.JPG", content
    )
    assert_same_documents(nnsim, write_idx(nnsim, "a", [expected], [0]), "directory", 1)


def make_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


IMAGES = {
    **{mode: save_image(generate_noise(mode)) for mode in ["1", "L", "LA", "RGB", "RGBA"]},
    "palette": save_image(generate_noise("RGB").quantize(16), transparency=3),
    "colour key": save_image(Image.fromarray(PIXELS[0]), transparency=int(PIXELS[0, 0, 0])),
    "jpeg": save_image(blocks("RGB"), "JPEG", quality=100),
    "progressive": save_image(blocks("L"), "JPEG", quality=100, progressive=True),
    "subsampled": save_image(generate_noise("RGB", (24, 16)), "JPEG", subsampling=2),
    "cmyk": save_image(blocks("CMYK"), "JPEG", quality=100),
    "bytes after the end": save_image(blocks("L"), "JPEG", quality=100) + b"\xff\xda video",
    "turned jpeg": save_image(blocks("L"), "JPEG", quality=100, exif=make_exif(6)),
    **{f"turned {i}": save_image(generate_noise("RGB"), exif=make_exif(i)) for i in range(1, 9)},
}


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_has_the_pixels_that_pillow_shows(nnsim, name):
    assert_read_as(nnsim, IMAGES[name], decode_with_pillow(IMAGES[name], "RGB"))


def test_grey_from_colour_and_from_16_bits(nnsim):
    assert_read_as(nnsim, IMAGES["RGB"], decode_with_pillow(IMAGES["RGB"], "L"))
    assert_read_as(nnsim, save_image(PIXELS[0].astype(np.uint16) * 257), PIXELS[0])


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    nnsim = Nnsim(tmp_path_factory.mktemp("shapes"))
    nnsim("train", write_idx(nnsim, "a", PIXELS, CLASSES), "-o", "a.nnsim", "--layers", "dense:16")
    return nnsim.directory / "a.nnsim"


def test_a_model_of_idx_classifies_pictures_of_any_size(nnsim, shapes):
    for i in range(40):
        image = Image.fromarray(PIXELS[i]).resize(tuple(RANDOM.integers(4, 300, 2)))
        nnsim.write(f"flat/{i:02}.jpg", save_image(image.convert("RGB"), "JPEG"))
    output = nnsim("simulate", shapes, "flat", "--threads", 3)
    assert [line.split("\t")[:2] for line in output.splitlines()] == [
        [f"flat/{i:02}.jpg", str(i % 2)] for i in range(40)
    ]
    assert (
        nnsim("simulate", shapes, "flat/00.jpg", "flat/01.jpg").splitlines()
        == output.splitlines()[:2]
    )
    assert get_top_labels(nnsim("simulate", shapes, "-", stdin=nnsim.read("flat/01.jpg"))) == ["1"]
    large = gzip.compress(idx(PIXELS.repeat(3, 1).repeat(2, 2)))
    assert get_top_labels(nnsim("simulate", shapes, "-", stdin=large)) == [str(i) for i in CLASSES]


def test_a_folder_gives_the_model_of_its_pixels_at_any_thread_count(nnsim):
    order = np.argsort(CLASSES, kind="stable")
    for i in order:
        nnsim.write(f"directory/{CLASSES[i]}/{i:02}.png", save_image(PIXELS[i]))
        nnsim.write(f"directory/{CLASSES[i]}/{i:02}.xml", "<box/>")
    flags = ["--layers", "dense:8", "--epochs", 2]
    expected = nnsim.train_model(write_idx(nnsim, "a", PIXELS[order], CLASSES[order]), *flags)
    for threads in (1, 3):
        assert nnsim.train_model("directory", *flags, "--threads", threads) == expected
        assert "60 files ignored" in nnsim.stderr


@pytest.mark.parametrize(
    ("images", "flags", "shape"),
    [
        ([("L", (64, 9)), ("LA", (64, 9))], [], (64, 9, 1)),
        ([("L", (65, 9)), ("L", (65, 9))], [], (50, 50, 1)),
        ([("L", (8, 9)), ("RGB", (9, 9))], [], (50, 50, 3)),
        ([("RGB", (8, 9))], ["--image-size", "20"], (20, 20, 3)),
        ([("RGB", (8, 9))], ["--image-size", "20x10x1"], (20, 10, 1)),
    ],
)
def test_the_size_of_a_new_model(nnsim, images, flags, shape):
    for i, image in enumerate(images):
        nnsim.write(f"directory/{i}/a.png", save_image(generate_noise(*image)))
    assert tuple(run_check(nnsim, "directory", *flags)["inputs"][0]["shape"].values()) == shape


def set_png_size(png, width, height):
    chunk = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]


PHOTO = save_image(generate_noise("RGB", (64, 64)), "JPEG")
BROKEN = {
    "cut jpeg": (PHOTO[: len(PHOTO) // 2], "truncated"),
    "jpeg with a gap": (PHOTO[:1000] + PHOTO[2000:], "cannot be decoded"),
    "cut png": (IMAGES["RGB"][:-20], "truncated"),
    "flipped bit": (
        IMAGES["RGB"][:60] + bytes([IMAGES["RGB"][60] ^ 1]) + IMAGES["RGB"][61:],
        "checksum",
    ),
    "too few pixels": (set_png_size(IMAGES["RGB"], 70, 50), "cannot be decoded"),
    "huge": (set_png_size(IMAGES["L"], 8193, 8192), "8193x8192 pixels, above the limit"),
    "web page": (b"<html>404</html>", "neither PNG nor JPEG"),
    "empty": (b"", "empty"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_image_is_an_error_or_keeps_its_place(nnsim, shapes, name):
    content, expected_stderr = BROKEN[name]
    for path, image in [("a", save_image(PIXELS[0])), ("b", content), ("c", save_image(PIXELS[1]))]:
        nnsim.write(f"directory/x/{path}.png", image)
    nnsim.assert_fails(
        "train", "directory", expected_stderr=["directory/x/b.png", expected_stderr, "--skip-bad"]
    )
    assert get_top_labels(nnsim("simulate", shapes, "directory", "--skip-bad")) == ["0", "", "1"]


def build_png(side, surplus_bytes=0, extra_chunk=(b"teSt", b"")):
    """Returns a transparent RGBA image, whose zlib stream has surplus_bytes after the last row."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0)),
        extra_chunk,
        (b"IDAT", zlib.compress(bytes(side * (4 * side + 1) + surplus_bytes), 1)),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


def test_memory_follows_the_pixels(nnsim, shapes):
    arguments = ["simulate", shapes, "a.png", "--threads", 1, "--skip-bad"]
    limits = [(resource.RLIMIT_AS, 64 << 20)]
    nnsim.write("a.png", build_png(8))
    expected = nnsim(*arguments, limits=limits)
    text_chunk = (b"zTXt", b"key\0\0" + zlib.compress(bytes(64 << 20), 1))
    nnsim.write("a.png", build_png(8, 64 << 20, text_chunk))
    assert nnsim(*arguments, limits=limits) == expected
    # A progressive decoder holds two bytes for each pixel, which libjpeg allocates itself.
    for image in (
        build_png(4096),
        save_image(Image.new("L", (5000, 5000)), "JPEG", progressive=True),
    ):
        nnsim.write("a.png", image)
        nnsim.assert_fails(*arguments, limits=limits, expected_stderr=["out of memory"])


@pytest.mark.parametrize("size", [(3, 2), (12, 40), (100, 8), (301, 97)])
def test_resizing_is_bicubic_with_repeated_edges(nnsim, size):
    source = np.asarray(generate_noise("L", size), np.float32)
    padded = Image.fromarray(np.pad(source, 200, "edge"))
    box = (200, 200, 200 + size[0], 200 + size[1])
    expected = np.asarray(padded.resize((12, 8), Image.BICUBIC, box)).clip(0, 255)
    assert_read_as(
        nnsim, save_image(source.astype(np.uint8)), np.floor(expected + 0.5).astype(np.uint8)
    )


def test_a_model_of_text_says_so(nnsim, model, shapes):
    nnsim.write("directory/x/a.png", IMAGES["L"])
    for path in [
        "directory",
        "directory/x",
        "directory/x/a.png",
        nnsim.write("items", idx(PIXELS)),
    ]:
        nnsim.assert_fails(
            "simulate", model, path, expected_stderr=["holds images", "the model reads text"]
        )
    nnsim.assert_fails(
        "simulate", shapes, "-", stdin="Hello\n", expected_stderr=["holds text", "reads images"]
    )
    nnsim.write("directory/x/b.txt", "Cheap pills")
    assert len(nnsim("simulate", model, "directory", "--skip-bad").splitlines()) == 2


@pytest.mark.parametrize("kind", ["u1", "i1", "i2", "i4", "f4"])
@pytest.mark.parametrize("shape", [(24,), (4, 6), (4, 3, 2)])
def test_idx_of_every_type_and_rank(nnsim, kind, shape):
    items = np.frombuffer(RANDOM.bytes(9 * 24 * 4), "i4").astype(kind).reshape(9, *shape)
    first = write_idx(nnsim, "a", items, range(9), "f8")
    second = write_idx(nnsim, "b", items, range(9), kind)
    nnsim.write("b-labels-idx1-ubyte", idx(range(9), kind))
    assert_same_documents(nnsim, first, second, 9)


def test_where_labels_are_found(nnsim, shapes):
    nnsim.write("t-labels-idx1-ubyte.gz", gzip.compress(idx(CLASSES)))
    valid = nnsim.write("t-images-idx3-ubyte", idx(PIXELS))
    labels = nnsim.write("y", idx(CLASSES[:40]))
    nnsim(
        "train",
        "-",
        "--labels",
        labels,
        "--valid",
        valid,
        "-o",
        "b.nnsim",
        "--layers",
        "dense:16",
        stdin=idx(PIXELS[:40]),
    )
    assert json.loads(nnsim("info", "b.nnsim", "--json"))["validation"]["documents"] == 60
    nnsim.assert_fails(
        "verify", shapes, nnsim.write("x", idx(PIXELS)), expected_stderr=["--labels"]
    )


HUGE = b"\0\0\x08\x03" + struct.pack(">3I", 60, 2**32 - 1, 2**32 - 1)


@pytest.mark.parametrize(
    ("items", "labels", "expected_stderr"),
    [
        (idx(PIXELS), idx(CLASSES[:59]), ["60 items", "59 labels"]),
        (idx(PIXELS)[:-1], idx(CLASSES), ["x: ", "truncated", "59 of the 60"]),
        (gzip.compress(idx(PIXELS))[:-3], idx(CLASSES), ["x: ", "truncated"]),
        (idx(PIXELS)[:9], idx(CLASSES), ["truncated"]),
        (idx(PIXELS), idx(CLASSES)[:-2], ["y: ", "58 of the 60"]),
        (idx(PIXELS) * 2, idx(CLASSES), ["more bytes follow"]),
        (HUGE, idx(CLASSES), ["above the limit"]),
        (idx(PIXELS[:, :0]), idx(CLASSES), ["size of 0"]),
        (idx(CLASSES), idx(CLASSES), ["holds labels"]),
        (idx(PIXELS), idx(PIXELS), ["y: ", "one dimension"]),
        (idx(PIXELS), b"0\n1\n0\n", ["y: ", "not an IDX file"]),
        (idx([[1, 2], [3, np.inf]], "f4"), idx([0, 1]), ["x:2:", "finite"]),
    ],
    ids=range(12),
)
def test_idx_errors(nnsim, items, labels, expected_stderr):
    nnsim.assert_fails(
        "train",
        nnsim.write("x", items),
        "--labels",
        nnsim.write("y", labels),
        expected_stderr=expected_stderr,
    )
