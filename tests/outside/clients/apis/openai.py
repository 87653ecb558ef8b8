"""OpenAI's Responses API, with the free-form tools that Codex uses."""

from collections.abc import Iterator

from clients.apis.common import Entry, Json, Prompt, Reply, new_id, text_of


def read(body: Json) -> Prompt:
    has_tools = any(holder.get("tools") for holder in [body, *body["input"]])
    return Prompt([entry for item in body["input"] for entry in entries(item)], has_tools)


def entries(item: Json) -> Iterator[Entry]:
    kind = item.get("type", "message")
    if item.get("role") == "assistant" or kind.endswith("_call"):
        yield Entry("model")
    elif kind.endswith("_call_output"):
        yield Entry("result", text_of(item["output"]))
    elif kind == "message":
        yield Entry("message", text_of(item["content"]))


def stream(body: Json, reply: Reply, tokens: int) -> Iterator[Json]:
    response = {"id": new_id("resp"), "model": body["model"]}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items(reply)):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def items(reply: Reply) -> list[Json]:
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        return [{"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}]
    return [
        {"type": "custom_tool_call", "call_id": new_id("call"), "name": use.name, "input": use.arguments}
        for use in reply
    ]
