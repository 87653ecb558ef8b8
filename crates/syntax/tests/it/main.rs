mod conditions;
mod templates;
mod yaml;
