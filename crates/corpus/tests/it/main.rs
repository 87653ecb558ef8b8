mod loading;
mod reference_corpus;
