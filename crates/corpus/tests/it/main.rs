mod reference_corpus;
