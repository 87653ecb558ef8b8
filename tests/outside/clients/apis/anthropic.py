"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from clients.apis.common import Entry, Json, Prompt, Reply, new_id, text_of


def read(body: Json) -> Prompt:
    return Prompt([entry for message in body["messages"] for entry in entries(message)], bool(body.get("tools")))


def entries(message: Json) -> Iterator[Entry]:
    if message["role"] == "assistant":
        yield Entry("model")
    elif isinstance(message["content"], str):
        yield Entry("message", message["content"])
    else:
        for block in message["content"]:
            if block["type"] == "tool_result":
                yield Entry("result", text_of(block.get("content", "")))
            elif block["type"] == "text":
                yield Entry("message", block["text"])


def stream(body: Json, reply: Reply, tokens: int) -> Iterator[Json]:
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    for index, (start, delta) in enumerate(blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(reply, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def blocks(reply: Reply) -> Iterator[tuple[Json, Json]]:
    """Each block as it starts, and the one delta that completes it."""
    if isinstance(reply, str):
        yield {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
        return
    for use in reply:
        start = {"type": "tool_use", "id": new_id("toolu"), "name": use.name, "input": {}}
        yield start, {"type": "input_json_delta", "partial_json": json.dumps(use.arguments)}
