"""System prompts and tool lists, stored once for each user."""

from engine.archive import models
from engine.archive.compression import pack, pack_bytes
from engine.wire.prompt import Prompt


def keep(user_id: int, prompt: Prompt) -> None:
    bodies = {prompt.system_hash: pack(prompt.system), prompt.tools_hash: pack_bytes(prompt.tools_json)}
    new = [models.Prompt(user_id=user_id, hash=known_as, body=body) for known_as, body in bodies.items()]
    models.Prompt.objects.bulk_create(new, ignore_conflicts=True)
