"""A real provider with a 4k window and a strict chat template. Its counts, calls and refusals are its own."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from openai import BadRequestError, OpenAI

from tests.rig import ANCHOR, fetch, filler, free_port, until

INSTALLED = Path(__file__).parents[2] / ".tools" / "llama"
WINDOW = 4096


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    if not (INSTALLED / "model.gguf").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama-server is missing. Run `make llama`.")
    port, home = free_port(), tmp_path_factory.mktemp("llama")
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} --ctx-size {WINDOW} --parallel 1 --threads 1 --offline --verbosity 10"
    command = [INSTALLED / "bin" / "llama-server", "--model", INSTALLED / "model.gguf", *options.split()]
    command += ["--chat-template-file", Path(__file__).with_name("strict.jinja")]

    def is_ready():
        assert process.poll() is None, (home / "log").read_text()
        with suppress(ConnectionError):
            return fetch("GET", f"{url}/health").status == 200

    env = {"HOME": home, "MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # more would spin while other tests run
    with (home / "log").open("wb") as log, subprocess.Popen(command, env=env, stderr=log) as process:
        try:
            until(is_ready)
            yield url
        finally:
            process.kill()


def ask(url, history, question):
    history.append({"role": "user", "content": question})
    with OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:
        options = {"temperature": 0, "max_tokens": 8, "extra_headers": {"x-session-id": "stuck"}}
        options["stream_options"] = {"include_usage": True}  # as agents do; else the meter has only its estimate
        chunks = client.chat.completions.create(model="small", messages=history, stream=True, **options)
        answer = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    history.append({"role": "assistant", "content": answer})
    return answer


def test_a_history_several_times_too_large_gets_an_answer_and_goes_on_through_a_rollover(llama, start_server):
    server = start_server(args=["--upstream", f"llama={llama}"])
    through = f"{server.url}/to/llama"
    history = [{"role": "system", "content": "You are a helpful assistant. Answer in one sentence."}]
    for n in range(25):
        history.append({"role": "user", "content": f"Here is build log {n}.\n{filler(f'log{n}', 600)}"})
        history.append({"role": "assistant", "content": f"I have read build log {n}."})
    with pytest.raises(BadRequestError) as refusal:
        ask(llama, list(history), "What is the capital of France?")
    assert refusal.value.body["n_prompt_tokens"] > 3 * WINDOW

    assert ask(through, history, "What is the capital of France?").strip()
    state = server.state("stuck")
    assert (state["windowNo"], state["windowTokens"]) == (2, WINDOW)
    assert not refusals_in(server, "stuck")

    for n in range(25, 35):
        assert ask(through, history, f"Here is build log {n}.\n{filler(f'log{n}', 400)}")
        if server.state("stuck")["windowNo"] > 2:
            break
    assert server.api("GET", "/engine")["lastRolloverTrigger"] == "pressure"
    assert ask(through, history, "What is the capital of Japan?").strip()
    assert {message["content"] for message in history[1:]} <= {event["text"] for event in server.events("stuck")}


def test_a_long_session_keeps_within_the_window_that_the_server_lists(llama, start_server):
    server = start_server(args=["--upstream", f"llama={llama}"])
    history = [{"role": "system", "content": "You are a helpful assistant."}, {"role": "user", "content": "Build it."}]
    for n in range(12):
        history += used("bash", n, filler(f"log{n}", 450))
        assert "Build it." in step(f"{server.url}/to/llama", history)[1]
    state = server.state("strict")
    assert state["windowTokens"] == WINDOW and state["windowNo"] > 2 and not refusals_in(server, "strict")


def refusals_in(server, session):
    return server.api("GET", f"/sessions/{session}/refusals")["items"]


BASH = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}
QUESTION = {"role": "user", "content": "How much room is left?"}
EXAMPLES = [
    f'{{"used": {n}00, "window": 9000, "remaining": {90 - n}00, "band": "quiet", "windowNo": 1}}' for n in (5, 6, 7)
]


def used(tool, n, result):
    made = {"id": f"call_{n:020}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": made["id"], "content": result},
    ]


def step(url, history, max_tokens=2):
    """The reply's message, and the prompt as the chat template made it, which a verbose server tells."""
    with OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:
        options = {"temperature": 0, "extra_headers": {"x-session-id": "strict"}}
        reply = client.chat.completions.create(
            model="small", messages=history, tools=[BASH], max_tokens=max_tokens, **options
        )
    return reply.choices[0].message, reply.model_extra["__verbose"]["prompt"]


def test_the_template_refuses_a_user_message_after_a_result(llama):
    with pytest.raises(BadRequestError, match="after role 'tool'"):
        step(llama, [QUESTION, *used("bash", 0, "ok"), QUESTION])


def test_a_hidden_round_reminders_and_a_rollover_pass_a_strict_template(llama, start_server):
    settings = "[rollover]\nreminder_tiers = [0.5]\n[windows]\nsmall = 2600\n"  # none yet at the first question
    server = start_server(settings, args=["--upstream", f"llama={llama}"])
    through, history = f"{server.url}/to/llama", [{"role": "system", "content": "You are a helpful assistant."}]
    for n, result in enumerate(EXAMPLES):  # the model is too small to choose a tool, but it follows examples
        history += [QUESTION, *used("get_context_remaining", n, result), {"role": "assistant", "content": "Plenty."}]
    reply, prompt = step(through, [*history, QUESTION], max_tokens=40)
    assert not reply.tool_calls and '"window":2600' in prompt.rpartition("<|im_start|>tool")[2]

    history += [QUESTION, {"role": "assistant", "content": reply.content}, {"role": "user", "content": "Build it."}]
    prompts = []
    while len(prompts) < 12 and not any(ANCHOR in prompt for prompt in prompts[:-1]):
        history += used("bash", 10 + len(prompts), filler(f"log{len(prompts)}", 250))
        prompts.append(step(through, history)[1])
    turns = [turn for prompt in prompts for turn in prompt.split("<|im_start|>")]
    assert any(turn.startswith("tool") and "[smart-compact reminder]" in turn for turn in turns)
    assert '"window":2600' in prompts[0] and ANCHOR in prompts[-1] and "Build it." in prompts[-1]
    assert all("ctx_history" in prompt for prompt in prompts) and not server.faults()
