"""The images of a block: which may be shown, and which a stated limit applies to."""

import pytest

from engine.context.errors import read_error
from engine.context.events import Event, Role
from engine.context.mends import Defect
from engine.wire.media import images_in
from engine.wire.mending import ImageLimit, RefusedRequest, past_limit, stated_limit
from engine.wire.parts import read_part
from tests.gateway.strict import photo


def image_block(url):
    return read_part("chat", Role.USER, {"type": "image_url", "image_url": {"url": url}})


def wide_images(count):
    block = image_block(f"data:image/png;base64,{photo(2400, 30).text}")
    return [Event(seq=seq, parent=seq - 1, block=block, tokens=1, time=0) for seq in range(1, count + 1)]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("data:image/png;base64,AAAA", [("image/png", "AAAA")]),
        ("data:image/svg+xml;base64,AAAA", []),
        ("data:text/html;base64,AAAA", []),
        ("https://example.com/a.png", []),
    ],
)
def test_only_raster_images_in_the_block_itself_are_shown(url, shown):
    assert images_in(image_block(url)) == shown


@pytest.mark.parametrize(
    ("case", "min_images"),
    [
        ("", 0),
        (" for many-image requests", 4),
        (" when a request has more than 2 images", 3),
        (" in tool results", None),
    ],
)
def test_a_limit_keeps_the_case_that_it_is_stated_for(case, min_images):
    error = read_error(f"At least one of the image dimensions exceed max allowed size{case}: 2000 pixels", 400)
    limit = stated_limit(Defect.WIDE_IMAGE, RefusedRequest(error, wide_images(4), {}, 1000))
    assert limit == (None if min_images is None else ImageLimit(Defect.WIDE_IMAGE, 2000, min_images))


def test_a_limit_for_many_images_leaves_fewer_alone():
    limit = ImageLimit(Defect.WIDE_IMAGE, 2000, min_images=3)
    assert [len(past_limit(limit, wide_images(count))) for count in (2, 3)] == [0, 3]
