mod commands;
mod definitions;
mod exits;
mod loading;
mod profile;
mod reference_corpus;
mod schemas;
