"""Which images and files a error is about, and the least change that answers it."""

from collections.abc import Iterable
from itertools import groupby

from engine.context.events import Kind, Role
from engine.context.mends import Change, Defect, Fix, change_to
from engine.wire.mending import images
from engine.wire.mending.attachments import Attachment
from engine.wire.mending.evidence import Evidence

# Where an error states no limit, those of the strictest large provider are tried.
USUAL_SIDE = 2000
USUAL_SIZE = 5_000_000
USUAL_PAGES = 100
TINY_SIDE = 28  # some models take no image smaller than one patch
SAFE_SIDE = 1000  # no provider is known to refuse this much, so a smaller image is not halved on a guess
SAFE_SIZE = 200_000
MARGIN = 0.9  # a megabyte may be 10^6 bytes, and a data URL's prefix may count


def too_many_images(evidence: Evidence) -> list[Change]:
    pictures = evidence.images
    limit = stated_count(evidence)
    return oldest(pictures, keeping=len(pictures) // 2 if limit is None else limit) if len(pictures) > 1 else []


def stated_count(evidence: Evidence) -> int | None:
    if evidence.error.mentions(r"\b(?:one|a single) image"):
        return 1
    return evidence.error.limit(1, len(evidence.images) - 1)


def stated_size(evidence: Evidence) -> int | None:
    return evidence.error.limit(10_000, 1 << 30)


def stated_side(evidence: Evidence) -> int | None:
    limit = evidence.error.limit(200, 1 << 30)
    return limit if limit and limit <= 30_000 and not evidence.error.mentions("total pixels") else None


def heavy_image(evidence: Evidence) -> list[Change]:
    pictures = evidence.images
    if changes := heavier_than(pictures, stated_size(evidence) or USUAL_SIZE):
        return changes
    heaviest = max((len(each.data) for each in evidence.placed_among(pictures) or pictures), default=0)
    return heavier_than(pictures, heaviest // 2) if heaviest > SAFE_SIZE else []


def wide_image(evidence: Evidence) -> list[Change]:
    measured = [(each, picture) for each in evidence.images if (picture := images.measure(each.data))]
    if evidence.error.mentions(r"too small|at least \d|minimum|must be (?:larger|greater)"):
        return pointers(each for each, picture in measured if min(picture.width, picture.height) < TINY_SIDE)
    if area := evidence.error.limit(100_000, 1 << 30):
        large = [(each, p) for each, p in measured if p.width * p.height > area]
        side = min((max(p.width, p.height) * (area / (p.width * p.height)) ** 0.5 for _, p in large), default=0)
        return _shrunk((each for each, _ in large), side=int(side * MARGIN))
    widest = max((max(picture.width, picture.height) for _, picture in measured), default=0)
    return wider_than(evidence.images, stated_side(evidence) or USUAL_SIDE) or (
        wider_than(evidence.images, widest // 2) if widest > SAFE_SIDE else []
    )


def bad_image(evidence: Evidence) -> list[Change]:
    """Encode anew what is mislabelled or in a rare format, and point to what cannot be read or fetched."""
    read = [(each, images.measure(each.data, decode=True)) for each in evidence.images if each.data]
    broken = [each for each, picture in read if not picture or min(picture.width, picture.height) < 2]
    mislabelled = [each for each, picture in read if picture and picture.media_type != each.media_type]
    rare = [each for each, _ in read if each.media_type not in ("image/png", "image/jpeg")]
    links = [each for each in evidence.images if not each.data]
    if evidence.error.mentions("download|fetch|retriev|access") and links:
        return pointers(evidence.placed_among(links) or links)
    return pointers(broken) or _shrunk(mislabelled) or _shrunk(rare) or pointers(_suspects(evidence))


def _suspects(evidence: Evidence) -> list[Attachment]:
    """List the images at the error's place. Failing that, those since the last reply, if others came before it."""
    replied = max((event.seq for event in evidence.events if event.block.role is Role.ASSISTANT), default=0)
    new = [each for each in evidence.images if each.event.seq > replied]
    is_likelier = len(new) < len(evidence.images) and Defect.BAD_IMAGE in evidence.error.defects
    return evidence.placed_among(evidence.images) or (new if is_likelier else [])


def no_images(evidence: Evidence) -> list[Change]:
    return pointers(evidence.images)


def image_in_result(evidence: Evidence) -> list[Change]:
    return pointers(each for each in evidence.images if each.event.block.kind is Kind.RESULT)


def long_file(evidence: Evidence) -> list[Change]:
    """Point to each file that is too long by itself. Where only their sum is, to the oldest."""
    limit = evidence.error.limit(1, 100_000) or USUAL_PAGES
    pages = [each.pages for each in evidence.files]
    if alone := [each for each, count in zip(evidence.files, pages, strict=True) if count > limit]:
        return pointers(alone)
    if sum(pages) > limit:
        return pointers(each for i, each in enumerate(evidence.files) if sum(pages[i:]) > limit)
    return bad_file(evidence)


def bad_file(evidence: Evidence) -> list[Change]:
    files = evidence.files
    if evidence.error.mentions(r"support|unknown variant"):
        return pointers(files)
    pdfs = [(each, each.content) for each in files if each.media_type == "application/pdf"]
    broken = [each for each, content in pdfs if b"%PDF-" not in content[:1024] or b"/Encrypt" in content]
    return pointers(evidence.placed_among(files) or broken or sorted(files, key=lambda each: len(each.data))[-1:])


def oldest(pictures: list[Attachment], *, keeping: int) -> list[Change]:
    return pointers(pictures[: max(0, len(pictures) - keeping)])


def heavier_than(pictures: list[Attachment], size: int) -> list[Change]:
    return _shrunk((each for each in pictures if len(each.data) > size), size=int(size * MARGIN))


def wider_than(pictures: list[Attachment], side: int) -> list[Change]:
    wide = (each for each in pictures if (p := images.measure(each.data)) and max(p.width, p.height) > side)
    return _shrunk(wide, side=side)


def pointers(chosen: Iterable[Attachment]) -> list[Change]:
    return _changes(chosen, Fix.POINTER)


def _shrunk(chosen: Iterable[Attachment], *, side: int = 0, size: int = 0) -> list[Change]:
    pictures = list(chosen)
    hopeless = [each for each in pictures if not images.shrink(each.data, side, size)]
    shrinkable = {each.event.seq for each in pictures if each not in hopeless}
    changes = _changes((each for each in pictures if each.event.seq in shrinkable), Fix.SHRINK, side=side, size=size)
    return changes + pointers(each for each in hopeless if each.event.seq not in shrinkable)


def _changes(chosen: Iterable[Attachment], fix: Fix, *, side: int = 0, size: int = 0) -> list[Change]:
    by_event = groupby(chosen, lambda each: each.event)
    return [change_to(e, fix, parts=tuple(a.position for a in its), side=side, size=size) for e, its in by_event]
