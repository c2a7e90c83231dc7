"""System prompts and tool lists, stored once for each user."""

from engine.archive import models
from engine.archive.compression import pack, pack_bytes
from engine.wire.prompt import Prompt


def keep(user_id: int, prompt: Prompt) -> None:
    bodies = {prompt.system_hash: pack(prompt.system), prompt.tools_hash: pack_bytes(prompt.tools_json)}
    new = [models.Prompt(user_id=user_id, hash=known_as, body=body) for known_as, body in bodies.items()]
    models.Prompt.objects.bulk_create(new, ignore_conflicts=True)


def note_use(session: models.Session, prompt: Prompt) -> None:
    """Record that a session has sent a prompt, so that forgetting another session leaves it."""
    uses = [models.PromptUse(session_id=session.pk, hash=each) for each in (prompt.system_hash, prompt.tools_hash)]
    models.PromptUse.objects.bulk_create(uses, ignore_conflicts=True)


def delete_unused(user_id: int) -> None:
    """Delete the prompts that none of a user's sessions has sent. An imported one is named by usage records alone."""
    usage_records = models.UsageRecord.calls.filter(session__user_id=user_id)
    uses = models.PromptUse.objects.filter(session__user_id=user_id)
    unused = models.Prompt.objects.filter(user_id=user_id).exclude(hash__in=uses.values("hash"))
    unused.exclude(hash__in=usage_records.values("system_hash")).exclude(
        hash__in=usage_records.values("tools_hash")
    ).delete()


def missing(session: models.Session) -> set[int]:
    """Return the hashes of the prompts that a session has sent, and that are not stored."""
    named = {*session.prompt_uses.values_list("hash", flat=True)}
    named |= {
        each for pair in session.usage_records.values_list("system_hash", "tools_hash").distinct() for each in pair
    }
    return named - {0, *models.Prompt.objects.filter(user_id=session.user_id).values_list("hash", flat=True)}
