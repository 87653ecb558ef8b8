use rmcp::model::CallToolResponse;
use serde::de::DeserializeOwned;
use serde_json::Value;
use workflow_engine::Reply;

pub(crate) fn tool_result(reply: Reply, is_error: bool) -> CallToolResponse {
    let content: Vec<_> = reply.blocks.into_iter().map(rmcp::model::ContentBlock::text).collect();
    let mut result = if is_error {
        rmcp::model::CallToolResult::error(content)
    } else {
        rmcp::model::CallToolResult::success(content)
    };
    result.meta = (!reply.meta.is_empty()).then(|| reply.meta.into());
    result.into()
}

/// A protocol type from its wire form, which is shorter to write than its builders and is what the specification shows.
pub(crate) fn wire<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the server's own messages follow the protocol")
}
