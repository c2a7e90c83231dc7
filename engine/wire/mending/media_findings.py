"""Which images and files an error is about, and the least change that answers it."""

from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct

from engine.context.events import Event, Kind, Role
from engine.context.mends import Change, Defect, Fix, change_to
from engine.wire import media
from engine.wire.mending.refused import Attachment, RefusedRequest, attachments

# Where an error states no limit, those of the strictest large provider are tried.
USUAL_SIDE = 2000
USUAL_SIZE = 5_000_000
USUAL_PAGES = 100
TINY_SIDE = 28  # some models take no image smaller than one patch
SAFE_SIDE = 1000  # no provider is known to refuse this much, so a smaller image is not halved on a guess
SAFE_SIZE = 200_000
MARGIN = 0.9  # a megabyte may be 10^6 bytes, and a data URL's prefix may count
HEADROOM = 4  # past a known count of images, one in so many goes at once, so that the cache seldom breaks


class ImageLimit(Struct, frozen=True):
    """A limit on images that a provider has stated."""

    defect: Defect  # of a request that is past it
    most: int  # images, characters of base64 or pixels a side
    min_images: int = 0  # it holds only for a request with at least so many


def stated_limit(defect: Defect, refused: RefusedRequest) -> ImageLimit | None:
    """Return the limit that the error states for a defect. None if it holds in a case that Turnleaf cannot tell."""
    error, condition = refused.error, refused.error.condition
    if defect not in error.defects or (condition and condition.min_images is None):
        return None
    if defect is Defect.NO_IMAGES:
        return ImageLimit(defect, 0) if error.rules_out_images else None
    readers = {Defect.TOO_MANY_IMAGES: _stated_count, Defect.HEAVY_IMAGE: _stated_size, Defect.WIDE_IMAGE: _stated_side}
    if defect not in readers or not (most := readers[defect](refused)):
        return None
    return ImageLimit(defect, most, (condition.min_images or len(refused.images)) if condition else 0)


def past_limit(limit: ImageLimit, events: Iterable[Event]) -> list[Change]:
    """List the changes that would bring some events within a known limit."""
    pictures = [each for each in attachments(events) if each.is_image]
    if len(pictures) < limit.min_images:
        changes = []
    elif limit.defect is Defect.WIDE_IMAGE:
        changes = _wider_than(pictures, limit.most)
    elif limit.defect is Defect.HEAVY_IMAGE:
        changes = _heavier_than(pictures, limit.most)
    else:
        changes = _oldest(pictures, keeping=limit.most - limit.most // HEADROOM) if len(pictures) > limit.most else []
    return [change for change in changes if change.seq]


def too_many_images(refused: RefusedRequest) -> list[Change]:
    pictures = refused.images
    limit = _stated_count(refused)
    return _oldest(pictures, keeping=len(pictures) // 2 if limit is None else limit) if len(pictures) > 1 else []


def _stated_count(refused: RefusedRequest) -> int | None:
    if refused.error.mentions(r"\b(?:one|a single) image"):
        return 1
    return refused.error.limit(1, len(refused.images) - 1)


def _stated_size(refused: RefusedRequest) -> int | None:
    return refused.error.limit(10_000, 1 << 30)


def _stated_side(refused: RefusedRequest) -> int | None:
    limit = refused.error.limit(200, 1 << 30)
    return limit if limit and limit <= 30_000 and not refused.error.mentions("total pixels") else None


def heavy_image(refused: RefusedRequest) -> list[Change]:
    pictures = refused.images
    if changes := _heavier_than(pictures, _stated_size(refused) or USUAL_SIZE):
        return changes
    heaviest = max((len(each.payload.data) for each in refused.located_among(pictures) or pictures), default=0)
    return _heavier_than(pictures, heaviest // 2) if heaviest > SAFE_SIZE else []


def wide_image(refused: RefusedRequest) -> list[Change]:
    measured = [(each, picture) for each in refused.images if (picture := media.measure(each.payload.data))]
    if refused.error.mentions(r"too small|at least \d|minimum|must be (?:larger|greater)"):
        return _pointers(each for each, picture in measured if min(picture.width, picture.height) < TINY_SIDE)
    if area := refused.error.limit(100_000, 1 << 30):
        large = [(each, p) for each, p in measured if p.width * p.height > area]
        side = min((max(p.width, p.height) * (area / (p.width * p.height)) ** 0.5 for _, p in large), default=0)
        return _shrunk((each for each, _ in large), side=int(side * MARGIN))
    widest = max((max(picture.width, picture.height) for _, picture in measured), default=0)
    return _wider_than(refused.images, _stated_side(refused) or USUAL_SIDE) or (
        _wider_than(refused.images, widest // 2) if widest > SAFE_SIDE else []
    )


def bad_image(refused: RefusedRequest) -> list[Change]:
    """Encode anew what is mislabelled or in a rare format, and point to what cannot be read or fetched."""
    read = [(each, media.measure(each.payload.data, decode=True)) for each in refused.images if each.payload.data]
    broken = [each for each, picture in read if not picture or min(picture.width, picture.height) < 2]
    mislabelled = [each for each, picture in read if picture and picture.media_type != each.payload.media_type]
    rare = [each for each, _ in read if each.payload.media_type not in ("image/png", "image/jpeg")]
    links = [each for each in refused.images if not each.payload.data]
    if refused.error.mentions("download|fetch|retriev|access") and links:
        return _pointers(refused.located_among(links) or links)
    return _pointers(broken) or _shrunk(mislabelled) or _shrunk(rare) or _pointers(_likely_bad(refused))


def _likely_bad(refused: RefusedRequest) -> list[Attachment]:
    """List the images at the error's place. Failing that, those since the last reply, if others came before it."""
    replied = max((event.seq for event in refused.events if event.block.role is Role.ASSISTANT), default=0)
    new = [each for each in refused.images if each.event.seq > replied]
    is_likelier = len(new) < len(refused.images) and Defect.BAD_IMAGE in refused.error.defects
    return refused.located_among(refused.images) or (new if is_likelier else [])


def no_images(refused: RefusedRequest) -> list[Change]:
    return _pointers(refused.images)


def image_in_result(refused: RefusedRequest) -> list[Change]:
    return _pointers(each for each in refused.images if each.event.block.kind is Kind.RESULT)


def long_file(refused: RefusedRequest) -> list[Change]:
    """Point to each file that is too long by itself. Where only their sum is, to the oldest."""
    limit = refused.error.limit(1, 100_000) or USUAL_PAGES
    pages = [each.payload.pages for each in refused.files]
    if alone := [each for each, count in zip(refused.files, pages, strict=True) if count > limit]:
        return _pointers(alone)
    if sum(pages) > limit:
        return _pointers(each for i, each in enumerate(refused.files) if sum(pages[i:]) > limit)
    return bad_file(refused)


def bad_file(refused: RefusedRequest) -> list[Change]:
    files = refused.files
    if refused.error.mentions(r"support|unknown variant"):
        return _pointers(files)
    pdfs = [(each, each.payload.content) for each in files if each.payload.media_type == "application/pdf"]
    broken = [each for each, content in pdfs if b"%PDF-" not in content[:1024] or b"/Encrypt" in content]
    return _pointers(
        refused.located_among(files) or broken or sorted(files, key=lambda each: len(each.payload.data))[-1:]
    )


def _oldest(pictures: list[Attachment], *, keeping: int) -> list[Change]:
    return _pointers(pictures[: max(0, len(pictures) - keeping)])


def _heavier_than(pictures: list[Attachment], size: int) -> list[Change]:
    return _shrunk((each for each in pictures if len(each.payload.data) > size), size=int(size * MARGIN))


def _wider_than(pictures: list[Attachment], side: int) -> list[Change]:
    wide = (each for each in pictures if (p := media.measure(each.payload.data)) and max(p.width, p.height) > side)
    return _shrunk(wide, side=side)


def _pointers(chosen: Iterable[Attachment]) -> list[Change]:
    return _changes(chosen, Fix.POINTER)


def _shrunk(chosen: Iterable[Attachment], *, side: int = 0, size: int = 0) -> list[Change]:
    pictures = list(chosen)
    hopeless = [each for each in pictures if not media.shrink(each.payload.data, side, size)]
    shrinkable = {each.event.seq for each in pictures if each not in hopeless}
    changes = _changes((each for each in pictures if each.event.seq in shrinkable), Fix.SHRINK, side=side, size=size)
    return changes + _pointers(each for each in hopeless if each.event.seq not in shrinkable)


def _changes(chosen: Iterable[Attachment], fix: Fix, *, side: int = 0, size: int = 0) -> list[Change]:
    by_event = groupby(chosen, lambda each: each.event)
    return [change_to(e, fix, parts=tuple(a.position for a in its), side=side, size=size) for e, its in by_event]
