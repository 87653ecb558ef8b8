/// Which tools a server offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolSet {
    Classic,
    Guided,
    All,
}

impl ToolSet {
    pub fn has_classic(self) -> bool {
        self != Self::Guided
    }

    pub fn has_guided(self) -> bool {
        self != Self::Classic
    }
}
