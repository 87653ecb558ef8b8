mod definitions;
mod exits;
mod loading;
mod profile;
mod reference_corpus;
