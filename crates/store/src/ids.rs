use crate::key::random_id;

/// Makes ids that no other process makes.
pub trait Ids: Send + Sync {
    /// In the form of a UUID. Its first eight characters are used alone where a clash only costs another try.
    fn new_id(&self) -> String;
}

pub struct RandomIds;

impl Ids for RandomIds {
    fn new_id(&self) -> String {
        random_id()
    }
}
