"""Google's Gemini API."""

from collections.abc import Iterator

from clients.apis.common import Entry, Json, Prompt, Reply


def read(body: Json) -> Prompt:
    return Prompt([entry for content in body["contents"] for entry in entries(content)], bool(body.get("tools")))


def entries(content: Json) -> Iterator[Entry]:
    for part in content["parts"]:
        if content["role"] == "model":
            yield Entry("model")
        elif "functionResponse" in part:
            # The text is under `output` or `error`.
            yield Entry("result", "\n".join(map(str, part["functionResponse"]["response"].values())))
        elif "text" in part:
            yield Entry("message", part["text"])


def stream(body: Json, reply: Reply, tokens: int) -> Iterator[Json]:
    parts: list[Json]
    if isinstance(reply, str):
        parts = [{"text": reply}]
    else:
        parts = [{"functionCall": {"name": use.name, "args": use.arguments}} for use in reply]
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1},
    }
