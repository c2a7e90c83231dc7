"""Reads the lists in which servers give the context size of the models that they serve."""

from collections.abc import Callable, Mapping
from enum import Enum, auto

from msgspec import Struct

from engine.wire.codec import Json

ANY_MODEL = ""


class Server(Enum):
    OLLAMA = auto()
    LLAMA_CPP = auto()
    LM_STUDIO = auto()
    VLLM = auto()
    OTHER = auto()


class Listing(Struct, frozen=True):
    """What a server says of its models. One that loads them on demand leaves out those that are not loaded."""

    server: Server = Server.OTHER
    sizes: Mapping[str, object] = {}  # by the model's name, as the server spelled them

    @property
    def is_local(self) -> bool:
        """Whether the server runs its models itself."""
        return self.server is not Server.OTHER

    def size_of(self, model: str) -> int:
        """Return the tokens that a model's prompt and reply may take together. 0 if that is not listed."""
        sizes = {name.lower(): size for name, size in self.sizes.items() if isinstance(size, int) and size > 0}
        return next((sizes[name] for name in (model.lower(), f"{model.lower()}:latest", ANY_MODEL) if name in sizes), 0)


def _models(body: Json) -> Listing | None:
    """Read the usual list of models. vLLM and SGLang add `max_model_len` to it, and OpenRouter `context_length`."""
    for server, field in ((Server.VLLM, "max_model_len"), (Server.OTHER, "context_length")):
        if sizes := {model["id"]: model[field] for model in body["data"] if model.get(field)}:
            return Listing(server, sizes)
    return None


def _ollama(body: Json) -> Listing:
    return Listing(Server.OLLAMA, {model["name"]: model.get("context_length") for model in body["models"]})


def _llama_cpp(body: Json) -> Listing:
    return Listing(Server.LLAMA_CPP, {ANY_MODEL: body["default_generation_settings"]["n_ctx"]})


def _lm_studio(body: Json) -> Listing:
    loaded = (model for model in body["data"] if model["state"] == "loaded")
    return Listing(Server.LM_STUDIO, {model["id"]: model.get("loaded_context_length") for model in loaded})


MODELS = "/v1/models"
# In the order in which they are tried. Each path is from the server's root.
READERS: dict[str, Callable[[Json], Listing | None]] = {
    "/api/ps": _ollama,
    "/props": _llama_cpp,
    "/api/v0/models": _lm_studio,
    MODELS: _models,
}


def read_listing(path: str, body: Json) -> Listing | None:
    """Read the answer to one of the paths in `READERS`. None if it is not of the shape that such a server gives."""
    try:
        return READERS[path](body)
    except (AttributeError, KeyError, TypeError):
        return None
