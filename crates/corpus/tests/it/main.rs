mod definitions;
mod loading;
mod reference_corpus;
