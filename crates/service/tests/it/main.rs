mod failures;
mod listing;
mod reading_back;
mod versions;
mod workshop;
