mod rules;
mod settings;
mod support;
