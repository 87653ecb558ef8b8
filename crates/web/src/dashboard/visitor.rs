use axum::Extension;

/// Who is looking, as a request extension. Without one, they have no name and may answer.
#[derive(Debug, Clone)]
pub(crate) struct Visitor {
    pub(crate) name: Option<String>,
    pub(crate) may_answer: bool,
}

impl Visitor {
    pub(super) fn of(extension: Option<Extension<Self>>) -> Self {
        extension.map_or(Self { name: None, may_answer: true }, |Extension(visitor)| visitor)
    }
}
