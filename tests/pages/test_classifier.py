import pytest

from engine.context.options import RescueOptions

TOO_MANY = {"text": "Too many images in request. Max is 10."}
OVERFLOW = {"text": "prompt is too long: 213462 tokens > 200000 maximum"}


@pytest.mark.parametrize(
    ("error", "rescue", "said"),
    [
        (TOO_MANY, {}, ["Too many images", "would mend"]),
        (TOO_MANY, {"mode": "diagnose"}, ["Too many images", "settings rule out", "mend nothing"]),
        (OVERFLOW, {"enabled": False}, ["Context overflow", "settings rule out", "as it is"]),
        ({"text": "No."}, {}, ["look through the request"]),
        ({"text": "No.", "status": 503}, {}, ["as it is"]),
    ],
)
def test_the_classifier_says_what_would_be_done_under_the_settings(client, settings, error, rescue, said):
    settings.OPTIONS = settings.OPTIONS.model_copy(update={"rescue": RescueOptions(**rescue)})
    verdict = client.post("/pages/classify/", error).text
    assert [words for words in said if words not in verdict] == []
