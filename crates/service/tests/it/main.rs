mod failures;
mod listing;
mod mirroring;
mod reading_back;
mod versions;
mod workshop;
